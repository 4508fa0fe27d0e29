// Questions to a person, as cards that hold still while they are read and answered.

import { post, runPath } from "./api.js";
import { announce, fill, h } from "./dom.js";
import { moment } from "./format.js";
import { hasUnseen, jsonBlock, visible } from "./literal.js";
import { attempt, badge, button, field, fold, problemLine } from "./parts.js";

// For each kind: its title, the label of its value if it takes one, and what each verb is called.
const KINDS = {
  approval: { title: "Approval", verbs: { approve: "Approve", deny: "Deny" } },
  clarification: { title: "Question", value: "Your answer", verbs: { answer: "Answer", deny: "Go on without" } },
  review: { title: "Review", value: "A valid result, as JSON", verbs: { answer: "Use this result", deny: "Reject" } },
  unknown_outcome: {
    title: "Unknown outcome",
    value: "Its result, as JSON or text, if it did take effect",
    verbs: { answer: "Use this result", approve: "Make the call again", deny: "Fail the call" },
  },
};
const REPEAT = { title: "Repeated call", verbs: { approve: "Make it again", deny: "Reuse the earlier result" } };
const OUTCOMES = { approve: "Approved", deny: "Denied", answer: "Answered" };
const ARMING_MS = 500;

/** New cards go at the end, and closed ones keep their room while any is open, so no button slides under a pointer. */
export function questionList() {
  const node = h("div.stack.questions");
  const cards = new Map();
  const anyOpen = () => [...cards.values()].some((card) => card.open);

  function show(questions) {
    const open = new Set(questions.map(({ id }) => id));
    for (const [id, card] of cards) if (!open.has(id)) card.closeUnanswered();
    if (!anyOpen()) for (const card of cards.values()) card.collapse();
    for (const question of questions.filter(({ id }) => !cards.has(id))) {
      cards.set(question.id, questionCard(question));
      node.append(cards.get(question.id).node);
    }
  }

  return { node, show, anyOpen };
}

function particulars({ text, action, params, draft, result_schema: schema, expires, kind }) {
  return [
    h("p.asked", visible(text)),
    action && h("div.call", h("code", visible(action)), jsonBlock(params)),
    hasUnseen(params) && h("p.note.caution", "These params hold characters that can't be seen. Each is shown as U+…"),
    kind === "review" && [h("div.call", h("span", "The result that failed"), jsonBlock(draft))],
    schema && fold("The schema that it must satisfy", jsonBlock(schema)),
    expires && h("p.muted", `Expires ${moment(expires)}, and then counts as denied.`),
  ];
}

function questionCard(question) {
  // Only its text tells a repeat from a first call, and "deny" means something else for it.
  const repeat = question.kind === "approval" && question.text.startsWith("This same call");
  const kind = repeat ? REPEAT : KINDS[question.kind];
  const value = kind.value && h("textarea", { rows: 2 });
  const reason = h("input");
  const problem = problemLine();
  const state = h("span.outcome", badge("waiting"));
  const verbs = Object.entries(kind.verbs)
    .map(([verb, label], index) => button(label, () => respond(verb), index ? "plain" : "primary"));
  const controls = h("fieldset.stack.tight", { "aria-label": "Your decision", disabled: true },
    value && field(kind.value, value), h("div.row", field("Reason, if you refuse", reason), verbs));
  const refusal = h("p.note", "This key can't settle this. That needs the role “approve”.");
  const body = h("div.stack.tight", particulars(question), question.answerable ? controls : refusal, problem);
  const node = h("article.card.question", { tabindex: -1, "aria-label": `${kind.title} ${question.id}` },
    h("header", h("h2", kind.title), origin(question), state), body);
  const card = { node, open: true, closeUnanswered, collapse };
  let answeredHere = false;
  // A click that was meant for what stood here before must not land on a new card.
  setTimeout(() => (controls.disabled = false), ARMING_MS);

  function respond(verb) {
    if (!card.open) return;
    const given = { approve: {}, deny: { reason: reason.value }, answer: { value: value?.value } }[verb];
    attempt(controls, problem, async () => {
      await post(`/inbox/${encodeURIComponent(question.id)}/${verb}`, given);
      answeredHere = true;
      if (node.contains(document.activeElement)) node.focus({ preventScroll: true });
      close(badge(verb === "deny" ? "cancelled" : "completed", OUTCOMES[verb]));
      announce(OUTCOMES[verb]);
    }).then(() => dispatchEvent(new Event("questionschanged")));
  }

  function close(outcome) {
    card.open = false;
    fill(state, outcome);
    node.classList.add("closed");
    for (const verb of verbs) verb.ariaDisabled = "true";
  }

  function closeUnanswered() {
    if (card.open) close(badge("cancelled", "Closed"));
  }

  function collapse() {
    const inUse = body.contains(document.activeElement) || value?.value || reason.value;
    if (answeredHere || !inUse) body.hidden = true;
  }

  return card;
}

function origin({ run_id: runId, by, task, action }) {
  const run = runId && h("a", { href: `#${runPath(runId)}` }, `run ${runId}`);
  const parts = [action, task && `task ${task}`, run, by && `for ${by}`].filter(Boolean);
  return h("span.muted", parts.map((part, index) => [index > 0 && " · ", part === run ? run : visible(part)]));
}
