system: >-
  Write one DuckDB query that gives just what the goal asks. Use only the tables, columns and values shown. Join only
  when a column is in another table. Reply in JSON.
turns:
  - user: |-
      boats(boat_id, name, kind 'yacht'|'dinghy', length, skipper_id)
      skippers(skipper_id, name, town)
      Joins: boats.skipper_id = skippers.skipper_id
      Goal: How many dinghies are longer than 4 metres?
    reply: {action: sql, params: {query: "SELECT COUNT(*) FROM boats WHERE kind = 'dinghy' AND length > 4"}, final: true}
  - user: |-
      trips(trip_id, boat_id, day DATE, hours)
      boats(boat_id, name, length)
      Joins: trips.boat_id = boats.boat_id
      Goal: Which boat sailed the most hours in June 2019?
    reply:
      action: sql
      params:
        query: >-
          SELECT boats.name, SUM(trips.hours) AS hours FROM trips JOIN boats ON trips.boat_id = boats.boat_id WHERE
          year(trips.day) = 2019 AND month(trips.day) = 6 GROUP BY boats.name ORDER BY hours DESC LIMIT 1
      final: true
  - user: |-
      boats(boat_id, name, pier, value)
      Matching cells: boats.name = 'Sea Wren'
      Known: Which boat is the oldest? Sea Wren
      Goal: What is that boat worth?
    reply: {action: sql, params: {query: "SELECT value FROM boats WHERE name = 'Sea Wren'"}, final: true}
  - user: |-
      trips(trip_id, purpose 'rescue'|'race', hours)
      Goal: 救援占全部航次的百分之几？
    reply:
      action: sql
      params: {query: "SELECT 100.0 * COUNT(*) FILTER (purpose = 'rescue') / COUNT(*) AS percent FROM trips"}
      final: true
