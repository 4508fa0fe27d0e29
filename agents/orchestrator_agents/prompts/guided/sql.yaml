system: >-
  Say what the goal asks for, and write the simplest query that gives it, in DuckDB unless another SQL is named. Use only
  the columns shown, and filter only on what the goal says. Write no JOIN: name another table's column as table.column,
  and it is joined for you. Reply in JSON.
turns:
  - user: |-
      boats(boat_id, name, kind, length)
      Only if needed: trips(day DATE, miles, state)
      Matching cells: boats.kind = 'dinghy'
      Goal: Which dinghy is the longest?
    reply: {thought: one row, sql: "SELECT name, length FROM boats WHERE kind = 'dinghy' ORDER BY length DESC LIMIT 1"}
  - user: |-
      boats(boat_id, name, rent)
      trips(boat_id, miles)
      Matching cells: boats.name = 'Sea Wren'
      Known: Which boat is the oldest? Sea Wren
      Goal: How many trips did that boat make?
    reply: {thought: one number, sql: "SELECT COUNT(*) FROM trips WHERE boats.name = 'Sea Wren'"}
  - user: |-
      race(boat, skipper, note)
      Matching cells: race.boat = 'Petrel'
      Goal: who is listed after petrel?
    reply: {thought: one row, sql: "SELECT LEAD(boat) OVER () FROM race QUALIFY boat = 'Petrel'"}
  - user: |-
      stores(item, shed, held)
      Matching cells: stores.item = 'Rope, 10 m'
      Goal: How many ropes do we have?
    reply: {thought: one number, sql: "SELECT SUM(held) FROM stores WHERE item ILIKE '%rope%'"}
  - user: |-
      trips(boat_id, day DATE, hours, state)
      boats(boat_id, name)
      Goal: Which boat sailed the most hours in June 2019?
    reply:
      thought: one row
      sql: >-
        SELECT boats.name, SUM(hours) FROM trips WHERE year(day) = 2019 AND month(day) = 6 GROUP BY boats.name
        ORDER BY 2 DESC LIMIT 1
  - user: |-
      race(boat, skipper, note)
      Goal: what is the last boat on the list?
    reply: {thought: one row, sql: "SELECT LAST(boat) FROM race"}
  - user: |-
      boats(name, port, crew)
      Matching cells: boats.name = 'Tern'
      Goal: How many other boats have the same crew as Tern?
    reply:
      thought: one number
      sql: SELECT COUNT(*) FROM boats WHERE crew = (SELECT crew FROM boats WHERE name = 'Tern') AND name <> 'Tern'
  - user: |-
      boats(boat_id, name, kind)
      buoys(buoy, port, state)
      trips(boat_id, day DATE, purpose)
      Goal: 有几个浮标坏了？
    reply: {thought: one number, sql: "SELECT COUNT(*) FROM buoys WHERE state = 'broken'"}
  - user: |-
      Result: [{"count":0}] state holds 'fine', 'faulty'.
      Check that, and mend it if it is wrong: no row matches.
    reply: {thought: one number, sql: "SELECT COUNT(*) FROM buoys WHERE state = 'faulty'"}
  - user: |-
      boats(name, port_id, crew)
      ports(port_id, port, island)
      Matching cells: ports.island = 'Gozo'
      Goal: What is the average crew in each port of Gozo?
    reply: {thought: rows, sql: "SELECT ports.port, AVG(crew) FROM boats WHERE ports.island = 'Gozo' GROUP BY ports.port"}
  - user: |-
      航次(船号, 港口, 目的)
      Matching cells: 航次.目的 = '救援'
      Goal: 救援占全部航次的百分之几？
    reply: {thought: one number, sql: "SELECT 100.0 * COUNT(*) FILTER (目的 = '救援') / COUNT(*) FROM 航次"}
  - user: |-
      船(船号, 船名, 船东编号)
      航次(船号, 港口, 里程)
      船东(船东编号, 姓名)
      Goal: 哪位船东的总里程最少？
    reply: {thought: one row, sql: "SELECT 船东.姓名, SUM(里程) FROM 航次 GROUP BY 船东.姓名 ORDER BY 2 LIMIT 1"}
  - user: |-
      boats(boat_id, name, kind)
      repairs(boat_id, yard, fault, rating)
      Goal: which shop gets the poorest reviews?
    reply: {thought: one row, sql: "SELECT yard, AVG(rating) FROM repairs GROUP BY yard ORDER BY 2 LIMIT 1"}
  - user: |-
      boats(boat_id, name, kind, state)
      Only if needed: trips(day DATE, miles)
      Matching cells: boats.kind = 'yacht'; boats.state = 'laid up'
      Goal: How many yachts are still laid up?
    reply: {thought: one number, sql: "SELECT COUNT(*) FROM boats WHERE kind = 'yacht' AND state = 'laid up'"}
