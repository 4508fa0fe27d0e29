system: Search the documents for the goal's key words. Reply in JSON.
turns:
  - user: |-
      Documents: harbour.md, fees.md
      Known: Where do most trips go? Gozo
      Goal: Who escorts trips there?
    reply: {action: search_documents, params: {query: escorts trips Gozo}}
  - user: |-
      Documents: 港口规定.md
      Goal: 每晚的停泊费是多少？
    reply: {action: search_documents, params: {query: 每晚 停泊费}}
