// The form that starts a run.

import { get, post, randomHex, runPath } from "./api.js";
import { fill, h } from "./dom.js";
import { attempt, button, field, option, problemLine } from "./parts.js";

const forms = new Map();

/** For a new request, or a follow-up in `conversation`. It outlives its view, and so does what was typed. */
export function composer(conversation = null) {
  if (!forms.has(conversation)) forms.set(conversation, build(conversation));
  return forms.get(conversation);
}

function build(conversation) {
  const text = h("textarea", {
    required: true,
    rows: conversation ? 1 : 4,
    "aria-label": conversation ? "Follow-up" : "Request",
    placeholder: conversation ? "Ask a follow-up…" : "Ask several things at once about your tables and documents…",
  });
  const specialist = conversation ? null : specialistChoice();
  const named = conversation ? null : h("input", { maxlength: 200, placeholder: "New" });
  const files = attachments();
  const submit = h("button.primary", { title: "Ctrl+Enter or ⌘+Enter" }, conversation ? "Follow up" : "Run");
  const problem = problemLine();
  let sent = {};

  async function start() {
    if (!text.value.trim()) throw new Error("Write a request first.");
    const body = { request: text.value, specialist: specialist?.value || null, files: await files.encoded() };
    const chosen = conversation ?? named.value.trim();
    // A retry of the same request keeps its key, so a reply that was lost starts no second run.
    const content = JSON.stringify([body, chosen]);
    if (sent.content !== content) sent = { content, key: randomHex(16) };
    // Every run gets a conversation, as only then can it be followed up.
    const run = await post("/runs", { ...body, conversation: chosen || `chat-${sent.key.slice(0, 8)}` }, sent.key);
    forms.delete(conversation);
    if (form.isConnected) location.hash = runPath(run.run_id);
  }

  const form = h("form.card.composer", text, files.list, problem, h("div.row",
    !conversation && [field("Specialist", specialist), field("Conversation", named)], files.picker, submit));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(submit, problem, start);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  return form;
}

function specialistChoice() {
  const select = h("select", option("", "Automatic"));
  // Without the list, the planner can still choose.
  get("/specialists").then((all) => select.append(...all.map(({ name }) => option(name))), () => {});
  return select;
}

function attachments() {
  const chosen = new Map();
  const list = h("ul.chips", { "aria-label": "Attached files" });
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange: add });
  const attach = button("Attach files", () => input.click());

  function add() {
    for (const file of input.files) chosen.set(file.name, file);
    input.value = "";
    draw();
  }

  function remove(name) {
    chosen.delete(name);
    draw();
    attach.focus();
  }

  function draw() {
    fill(list, [...chosen.keys()].map((name) => h("li", name,
      h("button.quiet", { type: "button", "aria-label": `Remove ${name}`, onclick: () => remove(name) }, "×"))));
  }

  return { list, picker: [input, attach], encoded: () => Promise.all([...chosen.values()].map(upload)) };
}

function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: file.size ? reader.result.split(",").pop() : "" });
    reader.onerror = () => reject(new Error(`${file.name} can't be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}
