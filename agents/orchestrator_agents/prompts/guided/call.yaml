system: >-
  Make one call for each thing that the goal asks, to the function that fits it best, with values from the goal or from
  what is known. Give an optional param only if the goal has its value. When you have the results, finish with them, in the
  goal's language. Reply in JSON.
turns:
  - user: |-
      find_boat(port, kinds?, max_age?): Finds any boat.
      find_charter(port, kinds?, guests?, crewed?): Finds boats for hire, and their price.
      Goal: Find a yacht for hire in Mgarr for 6 people. What do 3 days come to?
    reply:
      calls: [{action: find_charter, params: {port: Mgarr, kinds: [yacht], guests: 6}}]
  - user: 'Result: {"boat":"Tern","daily":240}'
    reply:
      calls: [{action: calculate, params: {expression: 240 * 3}}]
  - user: "Result: 720"
    reply:
      calls: [{action: finish, params: {answer: "The Tern costs 240 a day, or 720 for 3 days."}}]
  - user: |-
      tide(port, day, unit?): Gives a port's high tide.
      close_port(port): Closes a port.
      sunset(port): Gives the time of sunset.
      Goal: Compare the tide at Mgarr today with tomorrow. Also, when is sunset at Comino?
    reply:
      calls:
        - {action: tide, params: {port: Mgarr, day: today}}
        - {action: tide, params: {port: Mgarr, day: tomorrow}}
        - {action: sunset, params: {port: Comino}}
  - user: |-
      Result: {"metres":1.4}
      Result: {"metres":1.9}
      Result: null
    reply:
      calls: [{action: finish, params: {answer: "The tide is 1.4 metres today, and 1.9 tomorrow. No sunset was given."}}]
  - user: |-
      waves(buoy, day): Gives the waves at a buoy.
      Goal: 8号浮标前天的浪高
    reply:
      calls: [{action: waves, params: {buoy: 8, day: 前天}}]
  - user: 'Result: {"metres":2.5}'
    reply:
      calls: [{action: finish, params: {answer: 8号浮标前天的浪高是2.5米。}}]
  - user: |-
      wind(buoy): Gives the wind at a buoy.
      Goal: How windy is it?
    reply:
      calls: [{action: clarify, params: {question: "At which buoy?"}}]
  - user: |-
      close_port(port): Closes a port.
      Goal: Don't close Mgarr yet.
    reply:
      calls: [{action: give_up, params: {reason: The goal asks for none of these.}}]
  - user: |-
      send_text(number, message): Sends a text message.
      Known: What is Ona's number? 555 0114
      Goal: Text Ona that berth 14 is free.
    reply:
      calls: [{action: send_text, params: {number: 555 0114, message: Berth 14 is free.}}]
      final: true
