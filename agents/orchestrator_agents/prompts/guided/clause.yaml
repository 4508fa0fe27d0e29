system: Say whether this piece of a request asks for a fact or a deed of its own, or only tells something. Reply in JSON.
turns:
  - user: Good morning team
    reply: {categories: [tells]}
  - user: and who insures her?
    reply: {categories: [asks]}
  - user: Could you help me with two things?
    reply: {categories: [tells]}
  - user: 一共多重？
    reply: {categories: [asks]}
  - user: sorted by length
    reply: {categories: [tells]}
  - user: count the buoys
    reply: {categories: [asks]}
  - user: 我下周要开会
    reply: {categories: [tells]}
ask: "{{ clause | continued }}"
