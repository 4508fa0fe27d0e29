system: >-
  Turn the condition into a question, in its language. If it compares a number with a limit, ask for that number and give
  the comparison. Otherwise ask whether it is so. Reply in JSON.
turns:
  - user: Berth 14 is over 30 days overdue.
    reply: {question: "How many days overdue is berth 14?", is: "> 30"}
  - user: Buoy 3 is faulty.
    reply: {question: "Is buoy 3 faulty?", is: "yes"}
  - user: 8号浮标的浪高不超过2米
    reply: {question: 8号浮标的浪高是多少米？, is: "<= 2"}
  - user: at least 12 yachts are in port
    reply: {question: "How many yachts are in port?", is: ">= 12"}
  - user: Trip 731 took under 6 hours.
    reply: {question: "How many hours did trip 731 take?", is: "< 6"}
ask: "{{ condition | continued }}"
