// Who told whom what, as a sequence diagram: a lane for each party, and an arrow for each message.

import { session } from "./api.js";
import { h, sync } from "./dom.js";
import { duration, wholeTask } from "./format.js";
import { openMessage, tinted } from "./message.js";
import { pages } from "./pages.js";
import { empty, field, loading, option } from "./parts.js";

const WORKINGS = new Set(["prompt", "reply", "verdict", "decision", "precedent", "intent", "validation", "grounding", "pause"]);
const RETURNS = new Set(["reply", "observation", "answer", "task_result", "result", "failure"]);
const PLACES = { user: 0, person: 1, classifier: 2, planner: 3, engine: 4, model: 6, aggregator: 8 };
const [SPECIALISTS, CAPABILITIES] = [5, 7];

/** Of these messages only, so that a run with many capabilities stays narrow. The order is the same on every page. */
function lanesOf(events, specialists) {
  const place = (name) => (Object.hasOwn(PLACES, name) ? PLACES[name] : specialists.has(name) ? SPECIALISTS : CAPABILITIES);
  return [...new Set(events.flatMap(({ sender, recipient }) => [sender, recipient]))]
    .sort((a, b) => place(a) - place(b) || a.localeCompare(b));
}

function arrow(live, event, lanes) {
  const { seq, sender, recipient, kind, task, summary } = event;
  const [from, to] = [sender, recipient].map((name) => (100 * (lanes.indexOf(name) + 0.5)) / lanes.length);
  const [left, right] = [Math.min(from, to), Math.max(from, to)];
  // The words start where the arrow does, unless that leaves them no room.
  const said = h("span.said", { style: { marginLeft: `${Math.min(left, 65)}%` } },
    h("span.unseen", `${sender} to ${recipient}: `), h("strong", kind), " ", task && h("code", task), " ", summary);
  const line = h(`span.line.${from === to ? "loop" : from < to ? "right" : "left"}`, { style: { marginLeft: `${left}%`, width: `${right - left}%` } });
  const attributes = { type: "button", title: summary, "data-key": `arrow ${seq}`, onclick: () => openMessage(live, event) };
  return h("li", h(RETURNS.has(kind) ? "button.arrow.back" : "button.arrow", attributes, h("span.seq", seq),
    h("span.way", said, tinted(line, sender)),
    h("span.at", duration(Math.max(0, Date.parse(event.time) - Date.parse(live.run.created))))));
}

function onkeydown(event) {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const next = side && event.target.closest("li")?.[side];
  if (!next) return;
  event.preventDefault();
  next.firstChild.focus();
}

export function exchangeTab(live, query) {
  const task = h("select", option("", "Any"));
  const detail = h("select", option("", "Main steps"), option("all", "Every message"));
  const [offered, specialists] = [new Set(), new Set()];
  const offer = (id) => id && !offered.has(id) && offered.add(id) && task.append(option(id));
  offer(query.get("task"));
  [task.value, detail.value] = [query.get("task") ?? "", query.get("detail") === "all" ? "all" : ""];
  const pager = pages(live, "exchange", query, { task, detail }, draw);
  const [heads, lifelines] = [h("div.lanes", { "aria-hidden": "true" }), h("div.lifelines")];
  const [arrows, state] = [h("ol", { "aria-label": "Arrows", onkeydown }), h("div")];
  const diagram = h("div.sequence", heads, lifelines, arrows);
  let read = 0;

  function draw() {
    for (const event of live.events.slice(read)) {
      [wholeTask(event.task), event.task].forEach(offer);
      if (event.kind === "assignment") specialists.add(event.recipient);
    }
    read = live.events.length;
    const wanted = (event) => (detail.value || !WORKINGS.has(event.kind))
      && (!task.value || event.task === task.value || wholeTask(event.task) === task.value);
    const shown = pager.cut(live.events.filter(wanted), "Arrows");
    const lanes = lanesOf(shown, specialists);
    diagram.style.setProperty("--lanes", lanes.length);
    diagram.hidden = !shown.length;
    sync(heads, lanes, (name) => h("div", tinted(h("span.agent", name.split(/(?<=[_.-])/).map((word) => [word, h("wbr")])), name)));
    sync(lifelines, lanes, () => h("span"));
    sync(arrows, shown.map(({ seq }, index) => [seq, index, lanes]), ([, index]) => arrow(live, shown[index], lanes));
    sync(state, shown.length ? [] : [read > 0], (any) => (any ? empty("No message matches", "Try another task.") : loading()));
  }

  const node = h("section.stack", { "aria-label": "Exchange" },
    h("div.choices", field("Task", task), field("Show", detail), h("p.muted", "Choose an arrow for its JSON")),
    !session.can("audit") && h("p.note", "Prompts, replies and calls are left out, as they need the role “audit”."),
    h("div.card.flush.exchange", pager.node, h("div.scroller", diagram), state));
  return { node, draw };
}
