system: Write the question that finds the missing value in the records, in the task's language. Reply in JSON.
turns:
  - user: |-
      Known: How many days overdue is berth 14?
      Task: Fine 5%.
      Missing: The fine in euros
    reply: {question: "What is 5% of the total of berth 14?"}
  - user: |-
      Known: 9号泊位逾期多少天？
      Task: 发短信提醒。
      Missing: The customer's phone number
    reply: {question: 9号泊位的客户的电话号码是什么？}
  - user: |-
      Task: Text Ona Vella that the ferry is late.
      Missing: Phone number
    reply: {question: "What is the phone number of Ona Vella?"}
ask: |-
  {% for fact in earlier %}
  Known: {{ fact | continued }}
  {% endfor %}
  Task: {{ goal | continued }}
  Missing: {{ label | continued }}
