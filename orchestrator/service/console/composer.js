// The form that starts a run.

import { get, post, queryOf, randomHex, runPath } from "./api.js";
import { attachments, encoded } from "./attachments.js";
import { fill, h } from "./dom.js";
import { keepDraft, kept } from "./kept.js";
import { visible } from "./literal.js";
import { attempt, field, option, problemLine } from "./parts.js";

const forms = new Map();

/** For a new request, or a follow-up to the run `turn`. It outlives its view, and so do its files. */
export function composer(turn = null) {
  const draft = `request ${turn?.run_id ?? ""}`;
  if (!forms.has(draft)) forms.set(draft, build(draft, turn));
  if (turn) describe(turn, forms.get(draft).querySelector(".context"));
  return forms.get(draft);
}

function build(draft, turn) {
  const text = h("textarea", {
    required: true,
    rows: turn ? 1 : 4,
    "aria-label": turn ? "Follow-up" : "Request",
    placeholder: turn ? "Ask a follow-up…" : "Ask several things at once about your tables and documents…",
  });
  const specialist = turn ? null : specialistChoice(kept.get(draft)?.specialist);
  const named = turn ? null : h("input", { maxlength: 200, placeholder: "New" });
  const problem = problemLine();
  const attached = attachments(`${draft} files`, problem);
  const submit = h("button.primary", { title: "Ctrl+Enter or ⌘+Enter" }, turn ? "Follow up" : "Run");
  let sent = kept.get(`${draft} sent`) ?? {};
  keepDraft(draft, { text, specialist, named });

  async function start() {
    if (!text.value.trim()) throw new Error("Write a request first.");
    const body = { request: text.value, specialist: specialist?.value || null, follows: turn?.run_id };
    const [chosen, files] = [turn?.conversation ?? named.value.trim(), attached.files()];
    // A retry of the same request keeps its key, so a reply that was lost starts no second run.
    const content = JSON.stringify([body, chosen, files.map((file) => [file.name, file.size, file.lastModified])]);
    if (sent.content !== content) kept.set(`${draft} sent`, (sent = { content, key: randomHex(16) }));
    // Every run gets a conversation, as only then can it be followed up.
    body.conversation = chosen || `chat-${sent.key.slice(0, 8)}`;
    body.files = await Promise.all(files.map(encoded));
    const run = await post("/runs", body, sent.key).catch(attached.explain);
    forms.delete(draft);
    for (const name of [draft, `${draft} files`, `${draft} sent`]) kept.drop(name);
    if (form.isConnected) location.hash = runPath(run.run_id);
  }

  const form = h("form.card.composer", text, h("div.stack.tight.context"), attached.list, problem, h("div.row",
    !turn && [field("Specialist", specialist), field("Conversation", named)], attached.picker, submit));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(submit, problem, start);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  return form;
}

/** What a follow-up will go on from. It does so whether or not this can be shown. */
function describe({ run_id: id, conversation, by }, node) {
  const asked = [get(`${runPath(id)}/files`), get(`/runs?${queryOf({ conversation, by, limit: 1 })}`)];
  Promise.all(asked).then(([files, { runs: [latest] }]) => fill(node,
    latest && latest.run_id !== id && h("p.muted", "A follow-up here goes on from this turn, and leaves out the later ones. ",
      h("a", { href: `#${runPath(latest.run_id)}` }, "Go to the latest")),
    files.length > 0 && h("p.muted", "It keeps ", visible(files.join(", ")), ". A file of the same name replaces one.")),
  () => {});
}

function specialistChoice(drafted) {
  const select = h("select", option("", "Automatic"), drafted && option(drafted));
  // Without the list, the planner can still choose.
  get("/specialists").then((all) => select.append(...all.filter(({ name }) => name !== drafted).map(({ name }) => option(name))), () => {});
  return select;
}
