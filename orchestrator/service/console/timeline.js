// When each task ran, and when it waited for a person.

import { queryOf, runPath } from "./api.js";
import { h, sync } from "./dom.js";
import { duration, wholeTask } from "./format.js";
import { badge, conditionOf, loading, statusOf } from "./parts.js";
import { LAST_KINDS } from "./stream.js";

const PLANNING = "";

/** For each task, its first and last moments and its waits, in milliseconds from the run's start. */
function spansOf(events, origin) {
  const spans = new Map();
  for (const { task, kind, time } of events) {
    // Later plans fall between tasks, and would stretch the first one's bar across them.
    if (!task && spans.size > 1) continue;
    const [id, at] = [wholeTask(task) ?? PLANNING, Date.parse(time) - origin];
    if (!spans.has(id)) spans.set(id, { start: task ? at : 0, waits: [] });
    const span = spans.get(id);
    span.end = at;
    if (kind === "question") span.waits.push({ task, start: at });
    if (kind === "answer") Object.assign(span.waits.find((wait) => wait.task === task && !wait.end) ?? {}, { end: at });
  }
  return spans;
}

function row(live, { id, goal, status, condition, span, total }) {
  const stretch = (selector, { start, end = span.end }) =>
    h(selector, { style: { left: `${(100 * start) / total}%`, width: `${(100 * (end - start)) / total}%` } });
  const href = `#${runPath(live.id)}/messages?${queryOf({ task: id })}`;
  return h("li", { "data-status": status },
    h("a", { href, title: goal, "data-key": `span ${id}` }, id && h("code", id), " ", goal),
    badge(status),
    status === "untaken" ? h("small.condition", { title: condition }, condition)
      : h("span.track", span && [stretch("span.bar", span), span.waits.map((wait) => stretch("span.bar.wait", wait))]),
    h("span.muted", span ? duration(span.end - span.start) : "–"));
}

export function timelineTab(live) {
  const [rows, scale] = [h("ol.timeline"), h("span.muted")];
  const legend = h("span.muted.legend", { hidden: true }, h("span.bar.wait"), "Waiting for a person");
  const node = h("section.card.stack.tight", { "aria-label": "Timeline" }, h("header.row.apart", scale, legend), rows);
  const endedBefore = live.ended;

  function draw() {
    const { run, events, ended } = live;
    // Part of a finished run would be drawn to a wrong scale, and again with each batch.
    if (!events.length || (endedBefore && !LAST_KINDS.includes(events.at(-1).kind))) return sync(rows, [0], loading);
    const origin = Date.parse(run.created);
    const spans = spansOf(events, origin);
    const total = Math.max(1, Date.parse(events.at(-1).time) - origin, ended ? 0 : Date.now() - origin);
    const planning = { id: PLANNING, goal: "Planning", status: run.tasks.length ? "completed" : run.status };
    legend.hidden = ![...spans.values()].some(({ waits }) => waits.length);
    scale.textContent = `${duration(total)} ${ended ? "in all" : "so far"}`;
    sync(rows, [planning, ...run.tasks].map((task) => {
      const [{ id, goal }, status] = [task, statusOf(task)];
      const span = status === "untaken" ? undefined : spans.get(id);
      if (span && ["running", "waiting"].includes(status)) span.end = total;
      return { id, goal, status, condition: conditionOf(task), span, total };
    }), (each) => row(live, each));
  }

  // Bars grow even when no message comes.
  const clock = setInterval(() => (node.isConnected && !live.ended ? draw() : clearInterval(clock)), 1000);
  return { node, draw };
}
