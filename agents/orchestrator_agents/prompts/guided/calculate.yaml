system: >-
  Write one expression that works the goal out, from the numbers in the goal and in what is known. Give up if a number
  is missing. Reply in JSON.
turns:
  - user: |-
      Known: How many boats are at pier B? 17
      Known: What is the nightly mooring fee? A mooring costs 12.40 euros a night, from 6 pm.
      Goal: What does the mooring fee come to for those boats?
    reply: {calculate: 17 * 12.40}
  - user: |-
      Known: What are the yachts worth? 9150
      > Each boat pays a levy of 3% of its value.
      > Late levies cost 40 euros more.
      Goal: How much levy is due on the yachts?
    reply: {calculate: 9150 * 3%}
  - user: |-
      Known: 去年有多少航次？ 62
      Known: 今年有多少航次？ 85
      Goal: 相差多少？
    reply: {calculate: 85 - 62}
  - user: "Goal: What does a sail of 340 euros cost with 35% off, plus 2 ropes at 19 each?"
    reply: {calculate: 340 * (1 - 35%) + 2 * 19}
  - user: "Goal: What is the date 6 weeks after 3 May 2019?"
    reply: {calculate: 2019-05-03 + 6 weeks}
