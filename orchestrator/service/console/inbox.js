// What waits for a person: the count in the navigation, and the page.

import { get } from "./api.js";
import { announce, fill, h } from "./dom.js";
import { plural } from "./format.js";
import { coalesced, poll } from "./pacing.js";
import { empty, failure, heading, loading } from "./parts.js";
import { questionList } from "./questions.js";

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
  listener = (items) => {
    if (items) questions.show(items);
    state.hidden = questions.anyOpen();
    if (items) fill(state, empty("Nothing is waiting", "Approvals and questions from runs appear here."));
    else if (!state.querySelector("[role=alert]")) fill(state, failure(problem, refresh));
  };
  signal.addEventListener("abort", () => (listener = null));
  refresh();
  const node = h("div.stack.narrow", heading("Inbox", "What waits for a person, oldest first."), questions.node, state);
  return { title: "Inbox", node };
}
