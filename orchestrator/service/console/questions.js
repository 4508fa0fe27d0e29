// Questions to a person, as cards that hold still while they are read and answered.

import { get, post, runPath, session } from "./api.js";
import { announce, fill, h } from "./dom.js";
import { capital, moment, shorten } from "./format.js";
import { keepDraft, kept } from "./kept.js";
import { hasUnseen, jsonBlock, visible } from "./literal.js";
import { attempt, badge, button, field, fold, openDialog, problemLine } from "./parts.js";

// For each kind: its title, the label of its value if it takes one, and what each verb is called.
const KINDS = {
  approval: { title: "Approval", verbs: { approve: "Approve", deny: "Deny" } },
  clarification: { title: "Question", value: "Your answer", verbs: { answer: "Answer", deny: "Go on without" } },
  review: { title: "Review", value: "A valid result, as JSON", verbs: { answer: "Use this result", deny: "Reject" } },
  unknown_outcome: {
    title: "Unknown outcome",
    advice: "Check whether it did. If so, give its result and choose “Use this result”. If not, choose “Make the call again” "
      + "or “Fail the call”.",
    value: "Its result, as JSON or text, if it did take effect",
    verbs: { answer: "Use this result", approve: "Make the call again", deny: "Fail the call" },
  },
};
const REPEAT = { title: "Repeated call", verbs: { approve: "Make it again", deny: "Don't repeat it" } };
const ORIGINS = {
  request: "From the request",
  person: "From a person",
  instructions: "From the specialist's instructions",
  default: "Its default",
  calculation: "From a calculation",
  result: "From a result",
  model: "The model's own wording or choice",
  document: "Check it: only from a document's text",
  nowhere: "Check it: from nowhere",
};
const isMarked = ({ kind }) => kind === "document" || kind === "nowhere";
// The first release marked a repeat only in its text.
const isRepeat = ({ kind, repeats, text }) => kind === "approval" && (repeats?.length > 0 || text.startsWith("This same call"));
const isPlain = (question) => question.kind === "approval" && question.answerable && !isRepeat(question)
  && !Object.values(question.origins ?? {}).some(isMarked);
const VERDICTS = { approve: "approved", deny: "denied", answer: "answered" };
const LONGEST_REQUEST = 300;
const ARMING_MS = 500;

const lookUps = new Map();

/** How a question was closed, if it was. The cards of a run that close together share one request. */
async function decisionOn({ id, expires }) {
  const run = runPath(id.split("-")[0]);
  if (!lookUps.has(run)) lookUps.set(run, get(`${run}/decisions`));
  queueMicrotask(() => lookUps.delete(run));
  const decisions = await lookUps.get(run);
  const expired = expires && Date.parse(expires) <= Date.now() && { verdict: "expired" };
  return decisions[id] ?? (decisions.cancel ? { verdict: "cancelled", by: decisions.cancel.by } : expired);
}

function decisionText({ verdict, by, params }) {
  return verdict === "expired" ? "Expired" : `${capital(verdict)} by ${by}${params ? ", as edited" : ""}`;
}

/** New cards go at the end, and closed ones keep their room while any is open, so no button slides under a pointer. */
export function questionList() {
  const cards = new Map();
  const together = approveTogether(cards);
  const list = h("div.stack");
  const node = h("div.stack.questions", list, together.node);
  const anyOpen = () => [...cards.values()].some((card) => card.open);

  function show(questions) {
    const open = new Set(questions.map(({ id }) => id));
    for (const [id, card] of cards) if (!open.has(id)) card.closedElsewhere();
    if (!anyOpen()) for (const card of cards.values()) card.collapse();
    for (const question of questions.filter(({ id }) => !cards.has(id))) {
      cards.set(question.id, questionCard(question));
      list.append(cards.get(question.id).node);
    }
    together.draw();
  }

  return { node, show };
}

/** It asks once more, over a list that can't grow, so nothing is approved that was not on the screen. */
function approveTogether(cards) {
  const plain = () => [...cards.values()].filter((card) => card.open && isPlain(card.question) && !card.isEdited());
  const node = h("div.row", { hidden: true }, button("Approve several…", choose));

  function choose() {
    const rows = plain().map((card) => ({ card, box: h("input", { type: "checkbox", checked: true }) }));
    const problem = problemLine();
    const go = button("Approve those that are ticked", () => attempt(go, problem, async () => {
      const chosen = rows.filter(({ box }) => box.checked).map(({ card }) => card);
      if (chosen.length) await post("/inbox", { questions: chosen.map(({ question }) => question.id), verdict: "approved" });
      for (const card of chosen) card.settled({ verdict: "approved", by: session.me.name });
      dialog.close();
      dispatchEvent(new Event("questionschanged"));
    }), "primary");
    const dialog = openDialog("Approve several",
      h("p", "Repeated calls, and those with a param to check, are left out. Settle each on its own card."),
      rows.map(({ card: { question }, box }) =>
        h("label.ticked", box, h("span", h("code", visible(`${question.action} ${JSON.stringify(question.params)}`)), askedFor(question)))),
      problem, h("div.row", go));
  }

  return { node, draw: () => (node.hidden = plain().length < 2) };
}

/** A number that JavaScript would round goes as it was typed. */
function editedParams(text) {
  try {
    return JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));
  } catch {
    throw new Error("The params are not valid JSON. Mend them, and approve again.");
  }
}

function originList(origins) {
  return h("ul.origins", Object.entries(origins).map(([name, origin]) => h(isMarked(origin) ? "li.note.caution" : "li.muted",
    h("code", visible(name)), ` ${ORIGINS[origin.kind]}`, origin.detail && [" (", visible(origin.detail), ")"])));
}

function particulars({ text, action, params, origins, second_person: secondPerson, draft, result_schema: schema, expires, kind }) {
  return [
    h("p.asked", visible(text)),
    action && h("div.call", h("code", visible(action)), jsonBlock(params)),
    origins && Object.keys(origins).length > 0 && originList(origins),
    hasUnseen(params) && h("p.note.caution", "These params hold characters that can't be seen. Each is shown as U+…"),
    kind === "review" && [h("div.call", h("span", "The result that failed"), jsonBlock(draft))],
    schema && fold("The schema that it must satisfy", jsonBlock(schema)),
    secondPerson && h("p.muted", "It needs a second person: its submitter can't approve it."),
    expires && h("p.muted", `Expires ${moment(expires)}, and then counts as denied.`),
  ];
}

function questionCard(question) {
  const kind = isRepeat(question) ? REPEAT : KINDS[question.kind];
  const proposed = JSON.stringify(question.params, null, 2);
  const edit = question.kind === "approval" && h("textarea", { rows: Math.min(proposed.split("\n").length, 12) }, proposed);
  const value = kind.value && h("textarea", { rows: 2 });
  const reason = h("input");
  const problem = problemLine();
  const editor = edit && fold("Edit the params", field("Params, as JSON", edit));
  keepDraft(question.id, { value, reason, edit });
  if (isEdited()) editor.open = true; // or params that are out of sight would be approved
  const state = h("span.outcome", badge("waiting"));
  const verbs = Object.entries(kind.verbs)
    .map(([verb, label], index) => button(label, () => respond(verb), index ? "plain" : "primary"));
  const controls = h("fieldset.stack.tight", { "aria-label": "Your decision", disabled: true },
    kind.advice && h("p", kind.advice), value && field(kind.value, value), editor,
    h("div.row", field("Comment, or your reason if you refuse", reason), verbs));
  const refusal = h("p.note", "This key can't settle this. That needs the role “approve”.");
  const body = h("div.stack.tight", particulars(question), question.answerable ? controls : refusal, problem);
  const node = h("article.card.question", { tabindex: -1, "aria-label": `${kind.title} ${question.id}` },
    h("header", h("h2", kind.title), origin(question), state), askedFor(question), body);
  const card = { node, question, open: true, isEdited, settled, closedElsewhere, collapse };
  let [answeredHere, decided] = [false, false];
  // A click that was meant for what stood here before must not land on a new card.
  setTimeout(() => (controls.disabled = false), ARMING_MS);

  function respond(verb) {
    if (!card.open) return;
    const comment = reason.value;
    const given = { approve: { comment }, deny: { reason: comment }, answer: { value: value?.value, comment } }[verb];
    attempt(controls, problem, async () => {
      if (verb === "approve" && isEdited()) given.params = editedParams(edit.value);
      const own = { verdict: VERDICTS[verb], by: session.me.name, params: given.params };
      const decision = await post(`/inbox/${encodeURIComponent(question.id)}/${verb}`, given).then(() => own, async (error) => {
        // Another person may have been quicker, or only the reply was lost.
        const found = await decisionOn(question).catch(() => null);
        if (!found && !decided) throw error;
        return found;
      });
      if (!decision) return;
      if (node.contains(document.activeElement)) node.focus({ preventScroll: true });
      settled(decision);
      announce(decisionText(decision));
    }).then(() => dispatchEvent(new Event("questionschanged")));
  }

  function isEdited() {
    return Boolean(edit) && edit.value !== proposed;
  }

  function settled(decision) {
    [answeredHere, decided] = [decision.by === session.me.name, true];
    const tone = { approved: "completed", answered: "completed", denied: "failed" }[decision.verdict] ?? "cancelled";
    close(badge(tone, decisionText(decision)));
  }

  function close(outcome) {
    card.open = false;
    kept.drop(question.id);
    fill(state, outcome);
    fill(problem);
    node.classList.add("closed");
    for (const verb of verbs) verb.ariaDisabled = "true";
  }

  /** With no decision, its task has ended or its run is gone. */
  async function closedElsewhere() {
    if (decided) return;
    decided = true;
    close(badge("running", "Closing"));
    try {
      const decision = await decisionOn(question);
      if (decision) return settled(decision);
    } catch (error) {
      decided = !error.passing; // and the next look at the list tries again
    }
    close(badge("cancelled", "No longer asked"));
  }

  function collapse() {
    const inUse = body.contains(document.activeElement) || value?.value || reason.value || isEdited();
    if (answeredHere || !inUse) body.hidden = true;
  }

  return card;
}

/** On a run's own page, the heading says this. */
function askedFor({ request, created }) {
  return request && h("span.request", h("q", visible(shorten(request, LONGEST_REQUEST))), " ", h("span.muted", moment(created)));
}

function origin({ run_id: runId, by, task, action }) {
  const run = runId && h("a", { href: `#${runPath(runId)}` }, `run ${runId}`);
  const parts = [action, task && `task ${task}`, run, by && `for ${by}`].filter(Boolean);
  return h("span.muted", parts.map((part, index) => [index > 0 && " · ", part === run ? run : visible(part)]));
}
