system: Choose the helper who can do the task. Reply in JSON.
turns:
  - user: |-
      analyst: Looks up, counts or adds up boats(name, kind, length)
      lookout: Reads the buoys' waves and wind.
      Task: 8号浮标的浪有多高？
    reply: {categories: [lookout]}
  - user: |-
      analyst: Looks up, counts or adds up berths(pier, owner, fee)
      messenger: Sends texts to the berths' owners.
      Task: Who owns berth 14?
    reply: {categories: [analyst]}
  - user: |-
      cashier: Takes mooring fees.
      researcher: Quotes documents, such as "A mooring costs 12 euros a night."
      Task: What is the nightly mooring fee?
    reply: {categories: [researcher]}
  - user: |-
      analyst: Looks up, counts or adds up berths(pier, owner, fee)
      cashier: Takes mooring fees.
      Task: Charge berth 14 for two nights.
    reply: {categories: [cashier]}
ask: |-
  {% for name, about in categories.items() %}
  {{ name }}: {{ about }}
  {% endfor %}
  Task: {{ goal | continued }}
