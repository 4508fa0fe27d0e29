system: >-
  Say what the goal asks for, and write the simplest query that gives it, in DuckDB unless another SQL is named. Use only
  the tables, columns and values shown. Join only when a column is in another table. Reply in JSON.
turns:
  - user: |-
      boats(boat_id, name, kind 'yacht'|'dinghy', length)
      Only if needed: trips(boat_id, miles)
      Goal: Which dinghy is the longest?
    reply:
      thought: one row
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
    reply:
      {thought: one number, action: sql, params: {query: "SELECT rent FROM boats WHERE name = 'Sea Wren'"}, final: true}
  - user: |-
      race(boat, skipper, note)
      Matching cells: race.boat = 'Petrel'
      Goal: who is listed after petrel?
    reply:
      thought: one row
      action: sql
      params: {query: "SELECT LEAD(boat) OVER () FROM race QUALIFY boat = 'Petrel'"}
      final: true
  - user: |-
      stores(item, shed, held)
      Matching cells: stores.item = 'Rope, 10 m'
      Goal: How many ropes do we have?
    reply:
      thought: one number
      action: sql
      params: {query: "SELECT SUM(held) FROM stores WHERE item ILIKE '%rope%'"}
      final: true
  - user: |-
      trips(boat_id, day DATE, hours, state 'done'|'planned')
      boats(boat_id, name)
      Joins: trips.boat_id = boats.boat_id
      Goal: Which boat sailed the most hours in June 2019?
    reply:
      thought: one row
      action: sql
      params:
        query: >-
          SELECT boats.name, SUM(hours) FROM trips JOIN boats ON trips.boat_id = boats.boat_id WHERE year(day) = 2019 AND
          month(day) = 6 GROUP BY boats.name ORDER BY 2 DESC LIMIT 1
      final: true
  - user: |-
      race(boat, skipper, note)
      Goal: what is the last boat on the list?
    reply: {thought: one row, action: sql, params: {query: "SELECT LAST(boat) FROM race"}, final: true}
  - user: |-
      boats(name, port, crew)
      Matching cells: boats.name = 'Tern'
      Goal: How many other boats have the same crew as Tern?
    reply:
      thought: one number
      action: sql
      params:
        query: SELECT COUNT(*) FROM boats WHERE crew = (SELECT crew FROM boats WHERE name = 'Tern') AND name <> 'Tern'
      final: true
  - user: |-
      boats(name, port, crew, kind 'yacht'|'dinghy')
      Goal: What is the average crew in each port?
    reply: {thought: rows, action: sql, params: {query: "SELECT port, AVG(crew) FROM boats GROUP BY port"}, final: true}
  - user: |-
      trips(boat_id, purpose 'rescue'|'race')
      Goal: 救援占全部航次的百分之几？
    reply:
      thought: one number
      action: sql
      params: {query: "SELECT 100.0 * COUNT(*) FILTER (purpose = 'rescue') / COUNT(*) FROM trips"}
      final: true
