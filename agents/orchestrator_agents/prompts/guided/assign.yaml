system: |-
  Choose who can do the task. Reply in JSON.
  analyst counts, totals, ranks or looks up rows, if its tables have the columns.
  researcher quotes a rule, rate or fact, if its documents state it.
  calculator does arithmetic, if the task or the earlier answers give all the numbers.
  writer saves a report file.
turns:
  - user: |-
      analyst: Tables boats(name, kind, length, pier) with 'Dinghy'
      researcher: "Varnishing a dinghy costs 90 euros."
      Task: How many dinghies are there?
    reply: {categories: [analyst]}
  - user: |-
      analyst: Tables moorings(boat, night, fee_paid)
      researcher: "A mooring costs 12 euros a night."
      Task: What is the nightly mooring fee?
    reply: {categories: [researcher]}
  - user: |-
      analyst: Tables boats(name, kind, length, pier)
      researcher: "Each boat pays a levy of 3% of its value."
      Earlier answers: What are the yachts worth? What is the levy?
      Task: How much levy is due on the yachts?
    reply: {categories: [calculator]}
  - user: |-
      analyst: Tables trips(skipper, day, hours), skippers(name, town)
      researcher: "A skipper may sail for 9 hours a day."
      Earlier answers: Which skipper made the most trips?
      Task: How many hours did that skipper sail?
    reply: {categories: [analyst]}
  - user: |-
      analyst: Tables boats(name, kind, length, pier)
      lookout: Reads the buoys' waves and wind.
      Task: 8号浮标的浪有多高？
    reply: {categories: [lookout]}
  - user: |-
      analyst: Tables trips(skipper, day, hours)
      researcher: "The coastguard escorts trips to Gozo."
      Earlier answers: Where do most trips go?
      Task: Who escorts trips there?
    reply: {categories: [researcher]}
ask: |-
  {% for name, about in categories.items() if about %}
  {{ name }}: {{ about }}
  {% endfor %}
  {% if earlier %}
  Earlier answers: {{ earlier | join(" ") }}
  {% endif %}
  Task: {{ goal }}
