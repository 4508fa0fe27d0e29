system: >-
  Call the functions that the goal needs, with values from the goal or from what is known. Leave out optional params
  that it does not give. When you have the results, finish with them, in the goal's language. Reply in JSON.
turns:
  - user: |-
      tide(port, day, unit?): Gives a port's high tide.
      close_port(port): Closes a port.
      Goal: Compare the tide at Mgarr today with tomorrow.
    reply:
      calls:
        - {action: tide, params: {port: Mgarr, day: today}}
        - {action: tide, params: {port: Mgarr, day: tomorrow}}
  - user: |-
      Result: {"day":"2019-05-03","metres":1.4}
      Result: {"day":"2019-05-04","metres":1.9}
    reply:
      calls: [{action: finish, params: {answer: "The tide at Mgarr is 1.4 metres today, and higher tomorrow, at 1.9."}}]
  - user: |-
      waves(buoy, day): Gives the waves at a buoy.
      Goal: 8号浮标前天的浪高
    reply:
      calls: [{action: waves, params: {buoy: 8, day: 前天}}]
  - user: 'Result: {"metres":2.5}'
    reply:
      calls: [{action: finish, params: {answer: 8号浮标前天的浪高是2.5米。}}]
  - user: |-
      send_text(number, message): Sends a text message.
      Known: What is Ona's number? 555 0114
      Goal: Text Ona that berth 14 is free.
    reply:
      calls: [{action: send_text, params: {number: 555 0114, message: Berth 14 is free.}}]
      final: true
  - user: |-
      close_port(port): Closes a port.
      Goal: Don't close Mgarr yet.
    reply:
      calls: [{action: give_up, params: {reason: The goal asks for none of these.}}]
  - user: |-
      wind(buoy): Gives the wind at a buoy.
      Goal: 风有多大？
    reply:
      calls: [{action: clarify, params: {question: 哪个浮标？}}]
