system: Search the documents for the goal's key words. Reply in JSON.
turns:
  - user: |-
      Documents: harbour.md, fees.md
      Known: Where do most trips go? Gozo
      Goal: Who escorts trips there?
    reply: {search_documents: escorts trips Gozo}
  - user: |-
      Documents: 港口规定.md
      Goal: 每晚的停泊费是多少？
    reply: {search_documents: 每晚 停泊费}
