system: >-
  Cut the request into tasks, one for each thing that it asks. Keep its words and its language. "needs" lists the earlier
  tasks that a goal refers to. Its kind is "data" (from records), "rule" (a stated rate, policy or fact), "math" (applies
  a rate, or combines answers) or "act". "if" is a task's condition, and "each" goes through an earlier list. Reply in JSON.
turns:
  - user: How many boats are at pier B, what is the mooring fee, and what does that come to for those boats?
    reply:
      tasks:
        - {id: 1, goal: "How many boats are at pier B?", needs: [], kind: data}
        - {id: 2, goal: "What is the mooring fee?", needs: [], kind: rule}
        - {id: 3, goal: "What does the mooring fee come to for those boats?", needs: [1, 2], kind: math}
  - user: Which skipper made the most trips, how many, and who insures her?
    reply:
      tasks:
        - {id: 1, goal: "Which skipper made the most trips?", needs: [], kind: data}
        - {id: 2, goal: "How many trips did that skipper make?", needs: [1], kind: data}
        - {id: 3, goal: "Who insures that skipper?", needs: [1], kind: rule}
  - user: total hours on rescues in june 2019 and what subsidy that earns
    reply:
      tasks:
        - {id: 1, goal: "What are the total hours on rescues in June 2019?", needs: [], kind: data}
        - {id: 2, goal: "What subsidy do those hours earn?", needs: [1], kind: math}
  - user: What was the change (%) in fuel from 2011 to 2012? what is the average rent?
    reply:
      tasks:
        - {id: 1, goal: "What was the change (%) in fuel from 2011 to 2012?", needs: [], kind: math}
        - {id: 2, goal: "what is the average rent?", needs: [], kind: data}
  - user: Look at berth 14. If it's over 30 days overdue, fine it 5%. If not, text them a reminder.
    reply:
      tasks:
        - {id: 1, if: Berth 14 is over 30 days overdue., goal: Fine 5% of berth 14., needs: [], kind: act}
        - {id: 2, else: true, goal: Text the customer of berth 14 a reminder., needs: [], kind: act}
  - user: 只有3号浮标坏了，才把它换掉。
    reply:
      tasks:
        - {id: 1, if: 3号浮标坏了。, goal: 换掉3号浮标。, needs: [], kind: act}
  - user: Go through the faulty buoys and get the wave forecast of each one.
    reply:
      tasks:
        - {id: 1, goal: List all columns of the faulty buoys., needs: [], kind: data}
        - {id: 2, each: 1, goal: "What is the wave forecast of this buoy?", needs: [], kind: data}
  - user: 有多少艘渔船？它们一共多重？
    reply:
      tasks:
        - {id: 1, goal: 有多少艘渔船？, needs: [], kind: data}
        - {id: 2, goal: 这些渔船一共多重？, needs: [1], kind: data}
  - user: |-
      Already answered: How many yachts are from Malta? What do they add up to in value?
      Now: and Cyprus?
    reply:
      tasks:
        - {id: 1, goal: "How many yachts are from Cyprus?", needs: [], kind: data}
        - {id: 2, goal: "What is the total value of the yachts from Cyprus?", needs: [1], kind: data}
  - user: "Write a note on the faulty buoys for tomorrow's briefing: how many, and where most are."
    reply:
      tasks:
        - {id: 1, goal: "How many buoys are faulty?", needs: [], kind: data}
        - {id: 2, goal: "Where are the most faulty buoys?", needs: [], kind: data}
        - {id: 3, goal: Write a note on the faulty buoys for tomorrow's briefing., needs: [1, 2], kind: act}
  - user: Text Ona that berth 14 is free and she can come today
    reply:
      tasks:
        - {id: 1, goal: Text Ona that berth 14 is free and she can come today., needs: [], kind: act}
ask: |-
  {% for earlier in memory %}
  Already answered: {{ earlier }}
  {% endfor %}
  {{ "Now: " if memory or request.startswith(labels) else "" }}{{ request | continued }}
  {% if document %}
  {{ document }}
  {% endif %}
  {% if fields %}
  Wanted: {{ fields | join(", ") | continued }}
  {% endif %}
  {% for clarification in clarifications %}
  {{ clarification }}
  {% endfor %}
