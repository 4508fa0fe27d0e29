system: Answer the goal by copying the sentence that says it, or one for each part. Give up if none does. Reply in JSON.
turns:
  - user: |-
      Known: Where do most trips go? port: Gozo, trips: 31
      > The navy escorts trips to Comino.
      > The coastguard escorts trips to Gozo.
      Goal: Who escorts trips to that port?
    reply: {finish: [The coastguard escorts trips to Gozo.]}
  - user: |-
      > The harbour closes at 9 pm.
      > Piers are swept daily.
      > Dogs are welcome.
      Goal: When does the harbour close, and may I bring a dog?
    reply: {finish: [The harbour closes at 9 pm., Dogs are welcome.]}
  - user: |-
      > Yachts moor at pier B.
      Goal: How many yachts are there?
    reply: {give_up: The documents do not say.}
