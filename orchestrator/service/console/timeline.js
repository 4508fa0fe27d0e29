// Where a run's time went: a row for each plan, task and fan-out item, and in it a span for each owner.

import { get, queryOf, runPath } from "./api.js";
import { h, sync } from "./dom.js";
import { duration, plainGoal, plural, shorten, wholeTask } from "./format.js";
import { pages } from "./pages.js";
import { badge, conditionOf, field, loading, option, statusOf } from "./parts.js";
import { rowsOf } from "./spans.js";
import { LAST_KINDS } from "./stream.js";

const LEGEND = { model: "Model", call: "Capability", work: "Agent or engine", wait: "Person", queue: "Queue", outage: "Interrupted" };
const LEAST_SHARE = 0.02;

function labelOf({ type, owner }, time) {
  if (type === "wait") return `waited ${duration(time)} for ${owner}`;
  if (type === "queue") return `queued ${duration(time)} for the ${owner}`;
  return `${type === "outage" ? "interrupted" : owner} ${duration(time)}`;
}

/** Each owner's time in a row, in words, since most spans are too narrow to hold them. */
function sharesOf({ spans, start, end }) {
  const sums = [...Map.groupBy(spans, ({ type, owner }) => `${type} ${owner}`).values()]
    .map((same) => [same[0], same.reduce((sum, span) => sum + span.end - span.start, 0)]);
  return sums.filter(([{ type }, time]) => ["wait", "outage"].includes(type) || time >= LEAST_SHARE * (end - start))
    .map(([span, time]) => h("span", h(`span.swatch.is-${span.type}`), labelOf(span, time)));
}

function rowView(live, { id, name, filter, status, condition, item, spans, start, end, total }) {
  function bar(span) {
    const [label, share] = [labelOf(span, span.end - span.start), (span.end - span.start) / total];
    const style = { left: `min(${(100 * span.start) / total}%, 100% - 2px)`, width: `${100 * share}%` };
    return h(`span.bar.is-${span.type}`, { style, title: label }, h("span", label));
  }
  const words = [filter?.task && h("code", id), " ", name];
  const href = filter && `#${runPath(live.id)}/messages?${queryOf(filter)}`;
  return h(item ? "li.item" : "li",
    href ? h("a.name", { href, title: name, "data-key": `span ${id}` }, words) : h("span.name", words),
    h("span.how", status && badge(status)),
    status === "untaken" ? h("small.condition", { title: condition }, condition)
      : [h("span.track", { "aria-hidden": "true" }, spans?.map(bar)), h("span.shares", spans && sharesOf({ spans, start, end }))],
    h("span.took", spans && status !== "untaken" ? duration(end - start) : "–"));
}

function itemName({ goal, item }, whole, assigned = "") {
  if (goal && goal !== whole?.goal) return goal;
  if (item == null) return whole ? assigned : "";
  return shorten((item.constructor === Object ? Object.values(item) : [item])
    .map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(", "), 200);
}

/** What to call a row that is no task. */
function stage({ id, done, last }, run) {
  const revision = Number(id.split(" ")[1]);
  if (id === "the queue") return { name: "Queue and start-up" };
  if (id === "the answer") return { name: "Merging the answer" };
  if (id.startsWith("outage")) return { name: "Interrupted" };
  const status = !done ? run.status : last.kind === "failure" ? "failed" : "completed";
  if (last.sender === "user") return { name: "Plan, as given", filter: { kind: "plan" }, status };
  return { name: revision > 1 ? `Replanning ${revision - 1}` : "Planning", filter: { text: `planning${revision}/` }, status };
}

/** In the order that they began, with a fan-out's items under it, and then the tasks that have not begun. */
function listed(run, rows) {
  const known = new Map(run.tasks.flatMap((task) => [task, ...task.items]).map((task) => [task.id, task]));
  const groups = Map.groupBy(new Set([...rows.keys(), ...known.keys()]), wholeTask);
  const index = (id) => Number(id.match(/\[(\d+)/)?.[1] ?? -1);
  return [...groups.values()].flatMap((ids) => ids.sort((a, b) => index(a) - index(b)).map((id) => {
    const [row, task, item] = [rows.get(id), known.get(id), id !== wholeTask(id)];
    const times = { id, item, spans: row?.spans, start: row?.start, end: row?.end };
    if (id.includes(" ")) return { ...times, ...stage(row, run) };
    if (row?.fanOut) times.spans = row.spans.map((span) => ({ ...span, owner: plural(ids.length - 1, "item") }));
    const name = item ? itemName(task ?? {}, known.get(wholeTask(id)), row?.assigned) : plainGoal(task?.goal ?? "");
    return { ...times, name, filter: { task: id }, status: task && statusOf(task), condition: task && conditionOf(task) };
  }));
}

export function timelineTab(live, query) {
  const order = h("select", option("", "As they began"), option("longest", "Longest first"));
  order.value = query.get("order") === "longest" ? "longest" : "";
  const pager = pages(live, "timeline", query, { order }, draw);
  const [list, scale, legend, axis] = [h("ol.timeline"), h("strong"), h("div.shares.legend"), h("div.axis", { "aria-hidden": "true" })];
  const node = h("section.stack", { "aria-label": "Timeline" }, h("div.choices", field("Order", order), legend),
    h("div.card.flush", pager.node, h("div.ruler", scale, axis), list));
  const [endedBefore, given, asked] = [live.ended, new Map(), {}];

  /** An answer enters the record when a server takes the run up again. Only its payload tells when it was given. */
  async function fetchGiven(kind) {
    const [after, newest] = [asked[kind] ?? 0, live.events.findLast((event) => event.kind === kind)?.seq];
    if (!(newest > after)) return;
    asked[kind] = newest;
    try {
      const { messages } = await get(`${runPath(live.id)}/messages?${queryOf({ kind, after, limit: 10_000 })}`, live.signal);
      for (const { seq, payload } of messages) given.set(seq, payload);
      draw();
    } catch {
      asked[kind] = after; // the next drawing tries again
    }
  }

  function draw() {
    const { run, events, ended } = live;
    if (!run) return;
    // Part of a finished run would be drawn to a wrong scale, and again with each batch.
    const arriving = endedBefore && !run.altered && !LAST_KINDS.includes(events.at(-1)?.kind);
    if (arriving) return sync(list, [0], () => h("li.whole", loading()));
    ["answer", "cancel"].forEach(fetchGiven);
    const { rows, total } = rowsOf(run, events, given, ended ? null : Date.now());
    const all = listed(run, rows);
    if (order.value) all.sort((a, b) => (b.end - b.start || 0) - (a.end - a.start || 0));
    const types = new Set(all.flatMap(({ spans = [] }) => spans.map(({ type }) => type)));
    sync(legend, Object.keys(LEGEND).filter((type) => types.has(type)), (type) => h("span", h(`span.swatch.is-${type}`), LEGEND[type]));
    scale.textContent = `${duration(total)} ${ended ? "in all" : "so far"}`;
    sync(axis, [0, 1, 2, 3, 4].map((step) => [step, step ? duration((total * step) / 4) : "0"]), ([, text]) => h("span", text));
    sync(list, pager.cut(all, "Rows").map((row) => ({ ...row, total })), (row) => rowView(live, row));
  }

  // Bars grow even when no message comes.
  const clock = setInterval(() => (node.isConnected && !live.ended ? draw() : clearInterval(clock)), 1000);
  return { node, draw };
}
