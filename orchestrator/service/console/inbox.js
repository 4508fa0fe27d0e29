// What waits for a person: the count in the navigation, and the page.

import { get, runPath } from "./api.js";
import { announce, fill, h } from "./dom.js";
import { plural } from "./format.js";
import { coalesced, poll } from "./pacing.js";
import { empty, failure, heading, loading } from "./parts.js";
import { questionList } from "./questions.js";

const RUNS_AT_ONCE = 20;

let listener = null;
let problem = null;
let refresh = null;

/** This poll is also how the console knows that the server has gone, and come back. */
export function watchInbox(signal) {
  refresh = coalesced(async () => {
    try {
      const items = await get("/inbox", signal);
      problem = null;
      showCount(items.length);
      listener?.(items);
    } catch (error) {
      if (signal.aborted) return;
      problem = error;
      listener?.(null);
    }
    const trouble = document.getElementById("trouble");
    const text = problem ? `${problem.message} Trying again…` : "";
    if (trouble.textContent !== text) trouble.textContent = text;
  }, 200);
  addEventListener("questionschanged", refresh, { signal });
  poll(() => refresh().then(() => problem?.retryAfter), 3, signal);
}

function showCount(total) {
  const count = document.getElementById("count");
  if (total > Number(count.textContent)) announce(`${plural(total, "question")} in the inbox`);
  count.textContent = total;
  count.hidden = !total;
}

export function inboxView(_, signal) {
  const questions = questionList();
  const state = h("div.card", loading());
  const runs = new Map();
  let waiting = [];

  async function learn(id) {
    const { request, created } = await get(runPath(id), signal).catch(() => ({}));
    runs.set(id, { request, created });
  }

  // A card comes only once its request is known, so that it doesn't grow under a pointer.
  const draw = coalesced(async () => {
    const unknown = [...new Set(waiting.map((item) => item.run_id))].filter((id) => !runs.has(id));
    await Promise.all(unknown.slice(0, RUNS_AT_ONCE).map(learn));
    if (signal.aborted) return;
    questions.show(waiting.filter((item) => runs.has(item.run_id)).map((item) => ({ ...item, ...runs.get(item.run_id) })));
    state.hidden = waiting.length > 0;
    fill(state, empty("Nothing is waiting", "Approvals and questions from runs appear here."));
    if (unknown.length > RUNS_AT_ONCE) draw();
  }, 0);

  listener = (items) => {
    waiting = items ?? waiting;
    if (items) draw();
    else if (!state.querySelector("[role=alert]")) fill(state, failure(problem, refresh));
  };
  signal.addEventListener("abort", () => (listener = null));
  refresh();
  const node = h("div.stack.narrow", heading("Inbox", "What waits for a person, oldest first."), questions.node, state);
  return { title: "Inbox", node };
}
