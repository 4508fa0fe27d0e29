// A run's first tab: the graph, the answer, what it cost, and whether its record verifies.

import { queryOf, runPath, session } from "./api.js";
import { answerPanel } from "./answer.js";
import { composer } from "./composer.js";
import { h, sync } from "./dom.js";
import { capital, cost, duration, number, tokens } from "./format.js";
import { graphPanel } from "./graph.js";
import { attempt, badge, button, facts, problemLine } from "./parts.js";

export function overviewTab(live) {
  const [graph, answer, record] = [graphPanel(live), answerPanel(live), recordPanel(live)];
  const usage = h("div");
  const followUp = live.run.conversation && session.owns(live.run) && h("div", composer(live.run));
  const node = h("div.overview", graph.node, h("div.stack", answer.node, followUp),
    h("aside.stack", { "aria-label": "About this run" }, h("section.card.stack.tight", h("h2", "Usage"), usage),
      record.node));

  function draw() {
    const { run, ended, events } = live;
    const last = events.findLast((event) => event.kind === "result");
    const took = last && duration(Date.parse(last.time) - Date.parse(run.created));
    sync(usage, [[run.usage, took]], () => usageFacts(run, took));
    if (followUp) followUp.hidden = !ended;
    for (const panel of [graph, answer, record]) panel.draw();
  }

  return { node, draw };
}

function usageFacts({ usage, conversation, forked_from: parent }, took) {
  return facts({
    Time: took,
    Tokens: tokens(usage),
    Cost: usage.cost === null && usage.model_calls ? "No price set" : cost(usage),
    "Model calls": number(usage.model_calls),
    "Capability calls": number(usage.capability_calls),
    Conversation: conversation && h("a", { href: `#/runs?${queryOf({ conversation })}` }, conversation),
    "Forked from": parent && h("a", { href: `#${runPath(parent)}` }, parent),
  });
}

export const unknownKey = (state) => state === "unknown key" && badge("partial", "Unknown key");

function verdict({ verified, head, problem, state, note }) {
  if (!verified) return [badge("failed", "Altered"), h("p", problem)];
  const signed = state === "signed";
  return [signed ? badge("completed", "Verified") : badge("partial", capital(state)),
    h("p.muted", signed ? "No message was altered, removed or reordered." : "Its messages agree with their hashes."),
    h("p.muted.hash", note), head && h("p.muted", "Its last message has this hash:"), h("code.hash", head)];
}

function recordPanel(live) {
  const state = h("div.stack.tight");
  const problem = problemLine();
  const check = button("Verify", () => attempt(check, problem, live.verify), "quiet");
  const draw = () => sync(state, [live.record ?? false],
    (found) => h("div.stack.tight", found ? verdict(found) : h("p.muted", "Checked when the run stops.")));
  return { node: h("section.card.stack.tight", h("div.row.apart", h("h2", "Record"), check), state, problem), draw };
}
