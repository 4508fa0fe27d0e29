system: >-
  Choose the function for the goal. Copy each value that the goal gives. For a number or an address that it does not give,
  write the question that finds it in the records, in the goal's language. For a text of your own, write "...". Reply in JSON.
turns:
  - user: |-
      fine(berth, euros, note): Fines a berth.
      send_text(number, message): Sends a text message.
      Goal: Fine berth 14 5% for being overdue.
    reply: {action: fine, params: {berth: "14", euros: {find: "What is 5% of the total of berth 14?"}, note: "..."}}
  - user: |-
      fine(berth, euros, note): Fines a berth.
      send_text(number, message): Sends a text message.
      Goal: 给9号泊位的客户发短信提醒。
    reply: {action: send_text, params: {number: {find: 9号泊位的客户的电话号码是什么？}, message: "..."}}
  - user: |-
      pay(boat, euros): Pays a boat's skipper.
      Goal: Give the Sea Wren 40 euros.
    reply: {action: pay, params: {boat: Sea Wren, euros: "40"}}
  - user: |-
      send_text(number, message): Sends a text message.
      Goal: Text them a reminder about trip 731.
    reply: {action: send_text, params: {number: {find: "What is the phone number of the customer of trip 731?"}, message: "..."}}
  - user: |-
      send_text(number, message): Sends a text message.
      Known: What is Ona's number?
      Goal: Text Ona that berth 14 is free.
    reply: {action: send_text, params: {number: known, message: "..."}}
ask: |-
  {% for manual in manuals %}
  {{ manual | signature }}: {{ manual.description }}
  {% for name, spec in manual.parameters.get("properties", {}).items() if spec.description is defined %}
  - {{ name }}: {{ spec.description | truncate(80) }}
  {% endfor %}
  {% endfor %}
  {% for goal in earlier %}
  Known: {{ goal | continued }}
  {% endfor %}
  Goal: {{ goal | continued }}
