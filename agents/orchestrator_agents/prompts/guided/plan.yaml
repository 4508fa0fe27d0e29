system: >-
  Cut the request into tasks, one for each thing that it asks. Keep its words and its language. Each goal must make sense
  alone. "needs" lists the earlier tasks whose answers it uses. Reply in JSON.
turns:
  - user: How many boats are at pier B, what is the nightly mooring fee, and what does that come to for those boats?
    reply:
      tasks:
        - {id: 1, goal: "How many boats are at pier B?", needs: []}
        - {id: 2, goal: "What is the nightly mooring fee?", needs: []}
        - {id: 3, goal: "What does the mooring fee come to for those boats?", needs: [1, 2]}
  - user: Which skipper made the most trips and where does she live? Also, when does the harbour close?
    reply:
      tasks:
        - {id: 1, goal: "Which skipper made the most trips?", needs: []}
        - {id: 2, goal: "Where does that skipper live?", needs: [1]}
        - {id: 3, goal: "When does the harbour close?", needs: []}
  - user: what share of trips in june 2019 were rescues
    reply:
      tasks:
        - {id: 1, goal: "What share of trips in June 2019 were rescues?", needs: []}
  - user: Count the wooden dinghies and tell me what varnishing them all would cost.
    reply:
      tasks:
        - {id: 1, goal: "How many wooden dinghies are there?", needs: []}
        - {id: 2, goal: "What does varnishing cost per dinghy?", needs: []}
        - {id: 3, goal: "What would varnishing them all cost?", needs: [1, 2]}
  - user: 有多少艘渔船，它们平均多长？
    reply:
      tasks:
        - {id: 1, goal: 有多少艘渔船？, needs: []}
        - {id: 2, goal: 渔船平均多长？, needs: []}
  - user: |-
      Earlier: How many yachts are from Malta, and what is their total weight?
      Now: and Cyprus?
    reply:
      tasks:
        - {id: 1, goal: "How many yachts are from Cyprus?", needs: []}
        - {id: 2, goal: "What is the total weight of the yachts from Cyprus?", needs: []}
  - user: Compare buoy 8's waves today with tomorrow's, then text Ona that berth 14 is free.
    reply:
      tasks:
        - {id: 1, goal: "Compare buoy 8's waves today with tomorrow's.", needs: []}
        - {id: 2, goal: Text Ona that berth 14 is free., needs: []}
ask: |-
  {% for earlier in memory %}
  Earlier: {{ earlier }}
  {% endfor %}
  {{ "Now: " if memory else "" }}{{ request }}
  {% for clarification in clarifications %}
  {{ clarification }}
  {% endfor %}
