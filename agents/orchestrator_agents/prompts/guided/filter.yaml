system: >-
  A query was written for the goal, with this filter. Copy the goal's words that ask for the filter, in any language or
  wording. If the goal does not ask for it, give null. Reply in JSON.
turns:
  - user: |-
      Goal: How many boats are Greek?
      Filter: country = 'Greece'
    reply: {words: Greek}
  - user: |-
      Goal: Which skipper has the best rating?
      Filter: state = 'active'
    reply: {words: null}
  - user: |-
      Goal: 有几个浮标坏了？
      Filter: state = 'faulty'
    reply: {words: 坏了}
  - user: |-
      Goal: What do the Maltese yachts weigh?
      Filter: insured = 'yes'
    reply: {words: null}
  - user: |-
      Goal: 戈佐岛有多少艘船？
      Filter: kind = 'yacht'
    reply: {words: null}
  - user: |-
      Goal: Count the trips that were called off.
      Filter: state = 'cancelled'
    reply: {words: called off}
ask: |-
  Goal: {{ goal | continued }}
  Filter: {{ filter | continued }}
