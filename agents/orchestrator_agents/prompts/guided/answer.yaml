system: Answer the goal briefly, in its language, from what is known. Copy figures exactly. Reply in JSON.
turns:
  - user: |-
      Known: Describe pier A: Pier A has 20 berths, and suits yachts.
      Known: Describe pier B: Pier B has 35 berths for dinghies, and no power.
      Goal: Compare the piers.
    reply: {finish: "Pier A suits yachts and has 20 berths, whereas pier B has 35, for dinghies, and lacks power."}
