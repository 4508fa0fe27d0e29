// Whose time it was. The time before a message is its sender's, unless the run was queued, interrupted or waiting.

import { wholeTask } from "./format.js";

const PLANNING = /^plan(?:ning)?(\d+)(?:\/|$)/;
const ASKING = ["prompt", "call", "intent"];
const LEAST_QUEUE = 100; // a task that starts sooner than this was only being handed out
const PLANNERS = ["planner", "classifier"];

const placeOf = ({ key }) => key.slice(0, key.lastIndexOf("/"));

/** A task's id has no space, so the other rows' ids have one. */
function rowOf({ task, key }) {
  if (task) return task;
  if (PLANNING.test(key)) return `plan ${key.match(PLANNING)[1]}`;
  return /^(output|result$)/.test(key) ? "the answer" : null;
}

function working(owner, kind) {
  if (owner === "model") return { type: "model", owner };
  return { type: ["observation", "call", "intent"].includes(kind) && owner !== "engine" ? "call" : "work", owner };
}

const QUEUED = { type: "queue", owner: "server" };
const SLOT = { type: "queue", owner: "engine" };
const INTERRUPTED = { type: "outage", owner: "" };
const waitFor = (said) => ({ type: "wait", owner: said?.verdict && said.verdict !== "expired" ? said.by : "a person" });

/** Take a row on to `end`. What it did last is made longer, if this is more of the same. */
function extend(row, end, what) {
  if (end <= row.end) return;
  const last = row.spans.at(-1);
  if (last?.type === what.type && last.owner === what.owner) last.end = end;
  else row.spans.push({ ...what, start: row.end, end });
  row.end = end;
}

/** Rows by id, each `{id, start, end, spans}` in milliseconds from the request.
 * `given` has the payloads of answers and cancels by `seq`, which tell when the person acted. `now` is null once the run has ended. */
export function rowsOf(run, events, given, now) {
  const origin = Date.parse(run.created);
  const tasks = new Map(run.tasks.map((task) => [task.id, task]));
  const rows = new Map();
  const outages = [];
  let [previous, planned, cancelled] = [null, 0, Infinity];

  function open(id, start) {
    rows.set(id, { id, start, end: start, spans: [], questions: new Set(), done: false });
    return rows.get(id);
  }

  function spend(row, end, what) {
    for (const outage of outages.filter(({ start }) => start >= row.end && start < end)) {
      extend(row, outage.start, row.last && ASKING.includes(row.last.kind) ? working(row.last.recipient, row.last.kind) : what);
      extend(row, outage.end, INTERRUPTED);
    }
    extend(row, end, what);
  }

  function begin(id, event, at) {
    if (!event.task) return open(id, previous);
    const needs = tasks.get(wholeTask(id))?.needs;
    // An erased run no longer tells what a task needed, and so when it could have begun.
    const ready = needs ? Math.min(at, needs.reduce((time, need) => Math.max(time, rows.get(need)?.end ?? 0), planned)) : at;
    if (id !== wholeTask(id) && !rows.has(wholeTask(id))) open(wholeTask(id), ready).fanOut = true;
    const row = open(id, event.kind === "assignment" ? ready : at);
    spend(row, at, at - row.start < LEAST_QUEUE ? working("engine") : SLOT);
    if (event.kind === "assignment") row.assigned = event.summary;
    return row;
  }

  for (const event of events) {
    if (event.kind === "request") continue;
    if (event.kind === "erasure") break;
    const [id, at] = [rowOf(event), Math.max(0, Date.parse(event.time) - origin)];
    const acted = Math.min(at, Date.parse(given.get(event.seq)?.at ?? event.time) - origin);
    if (previous === null) {
      // A key without the role `audit` sees nothing between the request and the plan.
      const unseen = PLANNERS.includes(event.sender) && ["plan", "question", "failure"].includes(event.kind);
      if (unseen) extend(open(id, 0), at, { type: "work", owner: "queue and planner" });
      else extend(Object.assign(open("the queue", 0), { done: true }), at, QUEUED);
      previous = at;
    }
    if (/^resumed\d+$/.test(event.key)) {
      outages.push({ start: previous, end: at });
      extend(Object.assign(open(`outage ${outages.length}`, previous), { done: true }), at, INTERRUPTED);
    }
    if (event.kind === "cancel") cancelled = acted;
    const row = id && (rows.get(id) ?? begin(id, event, at));
    if (row && !row.done) {
      if (row.fanOut) extend(row, at, { type: "items", owner: "its items" });
      else if (row.questions.size && ["answer", "failure", "task_result"].includes(event.kind)) {
        extend(row, Math.min(acted, cancelled), waitFor(given.get(event.seq)));
        spend(row, at, QUEUED);
      } else if (event.kind === "task_result" && event.sender === "engine" && ["assignment", "answer"].includes(row.last?.kind)) {
        spend(row, at, working(tasks.get(wholeTask(id))?.agent ?? "engine", "call"));
      } else if (event.kind === "failure" && ASKING.includes(row.last?.kind)) spend(row, at, working(row.last.recipient, row.last.kind));
      else spend(row, at, working(event.sender, event.kind === "observation" ? event.kind : ""));
      if (event.kind === "question") row.questions.add(placeOf(event));
      if (event.kind === "answer") row.questions.delete(placeOf(event));
      row.last = event;
      row.done = event.kind === "task_result" || /^(plan\d+|result)$/.test(event.key);
      if (event.kind === "plan") planned = at;
    }
    previous = at;
  }

  const total = Math.max(1, previous ?? 0, now === null ? 0 : now - origin);
  if (now === null) return { rows, total };
  if (previous === null) extend(open("the queue", 0), total, run.status === "queued" ? QUEUED : { type: "work", owner: "queue and planner" });
  for (const row of rows.values()) {
    if (row.done || row.end === total) continue;
    const { kind, sender, recipient } = row.last ?? {};
    if (row.fanOut) extend(row, total, { type: "items", owner: "its items" });
    else if (row.questions.size) extend(row, total, waitFor());
    else if (ASKING.includes(kind)) spend(row, total, working(recipient, kind));
    else spend(row, total, working(tasks.get(wholeTask(row.id))?.agent ?? (row.id === "the answer" ? sender : "planner")));
  }
  return { rows, total };
}
