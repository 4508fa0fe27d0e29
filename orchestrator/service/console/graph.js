// The task graph: each task stands one column after the last task that it needs. On a phone, columns are rows.

import { queryOf, runPath } from "./api.js";
import { h, sync } from "./dom.js";
import { number, plainGoal, plural, wholeTask } from "./format.js";
import { textBlock } from "./literal.js";
import { badge, conditionOf, empty, facts, openDialog, statusOf } from "./parts.js";

// x runs along the edges and y across them, whichever way the graph is turned.
const RIGHTWARD = { sizeX: 232, sizeY: 86, gapX: 56, gapY: 14, sides: ["left", "top", "width", "height"] };
const DOWNWARD = { sizeX: 106, sizeY: 156, gapX: 36, gapY: 10, sides: ["top", "left", "height", "width"] };
const phone = matchMedia("(max-width: 560px)");

const box = ({ sides }, ...lengths) => Object.fromEntries(sides.map((side, index) => [side, `${lengths[index]}px`]));

/** Without recursion, since a plan may be a chain of 2,000 tasks. */
function columnsOf(tasks) {
  const unplaced = new Set(tasks.map(({ id }) => id));
  const columns = [];
  for (let rest = tasks; rest.length; rest = rest.filter(({ id }) => unplaced.has(id))) {
    const ready = rest.filter(({ needs }) => !needs.some((need) => unplaced.has(need)));
    columns.push(ready.length ? ready : rest);
    for (const { id } of columns.at(-1)) unplaced.delete(id);
  }
  return columns;
}

/** Each task is level with the middle of its needs, if there is room, which keeps edges short and few crossed. */
function layout(tasks, { sizeX, sizeY, gapX, gapY }) {
  const places = new Map();
  const level = ({ needs }) => needs.reduce((sum, need) => sum + (places.get(need)?.y ?? 0), 0) / (needs.length || 1);
  columnsOf(tasks).forEach((column, index) => {
    let free = 0;
    for (const task of column.toSorted((a, b) => level(a) - level(b))) {
      const y = Math.max(free, Math.round(level(task)));
      places.set(task.id, { x: index * (sizeX + gapX), y });
      free = y + sizeY + gapY;
    }
  });
  return places;
}

function edge({ from, to, done }, { sizeX, sizeY, gapX }) {
  const [x1, y1, x2, y2] = [from.x + sizeX, from.y + sizeY / 2, to.x - 2, to.y + sizeY / 2];
  const bend = x2 - gapX / 2;
  const line = `M${x1} ${y1}H${x2 - gapX + 2}C${bend} ${y1} ${bend} ${y2} ${x2 - 6} ${y2}H${x2}`;
  return h(done ? "path.done" : "path", { d: `${line}m-5 -4l5 4l-5 4` });
}

/** A fan-out lists its items only once it has ended. Until then, its messages tell how many have. */
function endedItems(events) {
  const counts = new Map();
  for (const { task, kind } of events) {
    if (!task?.includes("[")) continue;
    counts.set(wholeTask(task), (counts.get(wholeTask(task)) ?? 0) + (kind === "task_result"));
  }
  return counts;
}

function remark(task, ended) {
  const completed = task.items.filter(({ status }) => status === "completed").length;
  if (task.superseded) return "replaced";
  if (task.items.length) return `${number(completed)} of ${plural(task.items.length, "item")}`;
  if (ended !== undefined) return `${plural(ended, "item")} so far`;
  return task.inherited_from && "inherited";
}

function openTask(live, id) {
  const task = live.run.tasks.find((each) => each.id === id);
  openDialog(`Task ${id}`, h("p.asked", plainGoal(task.goal)),
    facts({ Status: badge(statusOf(task)), Runs: conditionOf(task), Agent: task.agent, Needs: task.needs.join(", "),
      Note: remark(task) }),
    task.error && h("p.note.bad", task.error),
    task.value !== null && textBlock(typeof task.value === "string" ? task.value : JSON.stringify(task.value, null, 2)),
    h("a", { href: `#${runPath(live.id)}/messages?${queryOf({ task: id })}` }, "See its messages"));
}

export function graphPanel(live) {
  const [edges, nodes, state] = [h("svg.edges", { "aria-hidden": "true" }), h("div"), h("div")];
  const canvas = h("div.canvas", edges, nodes);
  const progress = h("span.muted");
  const node = h("section.card.flush.graph", { "aria-label": "Task graph" },
    h("header.row.apart", h("h2", "Tasks"), progress), h("div.scroller", canvas, state));
  let [drawnFor, shape] = [null, null];

  function taskNode({ id, agent, goal, needs, status, superseded, condition, note, x, y }) {
    const style = box(shape, x, y, shape.sizeX, shape.sizeY);
    const attributes = { style, title: goal, "data-status": status, "data-key": `task ${id}` };
    return h(superseded ? "button.node.superseded" : "button.node", { ...attributes, onclick: () => openTask(live, id) },
      h("span.goal", goal),
      condition && h("small.condition", { title: condition }, condition),
      h("span.foot", badge(status, note && status === "completed" ? note : undefined),
        h("small", note && status !== "completed" ? note : `${agent} · ${id}`)),
      needs.length > 0 && h("span.unseen", `Needs ${needs.join(", ")}`));
  }

  function draw() {
    const wanted = phone.matches ? DOWNWARD : RIGHTWARD;
    if (drawnFor === live.run && shape === wanted) return;
    if (shape !== wanted) for (const layer of [edges, nodes]) sync(layer, []);
    shape = wanted;
    canvas.classList.toggle("downward", shape === DOWNWARD);
    const { tasks } = (drawnFor = live.run);
    const [places, items] = [layout(tasks, shape), endedItems(live.events)];
    const done = new Set(tasks.filter(({ status }) => status === "completed").map(({ id }) => id));
    const untaken = new Set(tasks.filter((task) => statusOf(task) === "untaken").map(({ id }) => id));
    const extent = (axis, size) => Math.max(-size, ...[...places.values()].map((place) => place[axis])) + size;
    Object.assign(canvas.style, box(shape, 0, 0, extent("x", shape.sizeX), extent("y", shape.sizeY)));
    sync(edges, tasks.flatMap(({ id, needs }) => needs.filter((need) => places.has(need))
      .map((need) => ({ from: places.get(need), to: places.get(id), done: done.has(need) && !untaken.has(id) }))),
    (each) => edge(each, shape));
    sync(nodes, tasks.map((task) => {
      const { id, agent, goal, needs, superseded } = task;
      const [status, condition] = [statusOf(task), conditionOf(task)];
      const note = remark(task, items.get(id));
      return { id, agent, goal: plainGoal(goal), needs, status, superseded, condition, note, ...places.get(id) };
    }), taskNode);
    sync(state, tasks.length ? [] : [live.run.status], () => noTasks(live));
    const current = tasks.filter(({ id, superseded }) => !superseded && !untaken.has(id)).length;
    const counts = [current && `${number(done.size)} of ${number(current)} completed`, untaken.size && `${number(untaken.size)} not taken`];
    progress.textContent = counts.filter(Boolean).join(", ");
  }

  phone.addEventListener("change", () => node.isConnected && draw(), { signal: live.signal });
  return { node, draw };
}

function noTasks({ run, ended }) {
  if (ended) return empty("No tasks", "This run has no plan to show.");
  const doing = { queued: "Waiting for its turn", waiting: "The planner has a question" }[run.status] ?? "Planning";
  return h("div.state", badge(run.status, doing));
}
