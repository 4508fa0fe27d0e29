system: >-
  Write the simplest query that gives what the goal asks, in DuckDB unless another SQL is named. Use only the tables,
  columns and values shown. Join only when a column is in another table. Reply in JSON.
turns:
  - user: |-
      boats(boat_id, name, kind 'yacht'|'dinghy', length)
      Only if needed: trips(boat_id, miles)
      Goal: Which dinghy is the longest?
    reply:
      action: sql
      params: {query: "SELECT name, length FROM boats WHERE kind = 'dinghy' ORDER BY length DESC LIMIT 1"}
      final: true
  - user: |-
      boats(boat_id, name, rent)
      Only if needed: trips(boat_id, takings)
      Joins: trips.boat_id = boats.boat_id
      Matching cells: boats.name = 'Sea Wren'
      Known: Which boat is the oldest? Sea Wren
      Goal: What does that boat cost to hire?
    reply: {action: sql, params: {query: "SELECT rent FROM boats WHERE name = 'Sea Wren'"}, final: true}
  - user: |-
      trips(boat_id, day DATE, hours)
      boats(boat_id, name)
      Joins: trips.boat_id = boats.boat_id
      Goal: Which boat sailed the most hours in June 2019?
    reply:
      action: sql
      params:
        query: >-
          SELECT boats.name, SUM(hours) FROM trips JOIN boats ON trips.boat_id = boats.boat_id WHERE year(day) = 2019 AND
          month(day) = 6 GROUP BY boats.name ORDER BY 2 DESC LIMIT 1
      final: true
  - user: |-
      trips(boat_id, purpose 'rescue'|'race')
      Goal: 救援占全部航次的百分之几？
    reply:
      action: sql
      params: {query: "SELECT 100.0 * COUNT(*) FILTER (purpose = 'rescue') / COUNT(*) FROM trips"}
      final: true
