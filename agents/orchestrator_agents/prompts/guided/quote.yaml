system: Answer the goal by copying the sentence that says it, or one for each part. Give up if none does. Reply in JSON.
turns:
  - user: |-
      > Varnishing takes 2 days.
      > It costs 90 euros a boat.
      Goal: What does varnishing cost?
    reply: {action: finish, params: {answer: [It costs 90 euros a boat.]}}
  - user: |-
      > The harbour closes at 9 pm.
      > Piers are swept daily.
      > Dogs are welcome.
      Goal: When does the harbour close, and may I bring a dog?
    reply: {action: finish, params: {answer: [The harbour closes at 9 pm., Dogs are welcome.]}}
  - user: |-
      > Yachts moor at pier B.
      Goal: How many yachts are there?
    reply: {action: give_up, params: {reason: The documents do not say.}}
