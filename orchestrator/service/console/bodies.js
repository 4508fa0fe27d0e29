// The parts of an answer as the server wrote them, and a body that is a list or a text.

import { h } from "./dom.js";
import { shorten } from "./format.js";

const MOST_CHARACTERS = 20_000;

export const rowCount = (value) => (Array.isArray(value) && value.length) || 1;

/** A run that an earlier version ended has no parts, so each of its results is shown as it is. */
function fromTasks({ tasks, gaps, conflicts }) {
  const indented = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? "done", null, 2)).replace(/^/gm, "  ");
  const found = tasks.filter((task) => !task.superseded).flatMap((task) => (task.items.length ? task.items : [task]))
    .filter(({ status }) => status === "completed")
    .map(({ id, goal, value }) => ({ label: goal, body: shorten(indented(value), MOST_CHARACTERS), tasks: [id] }));
  const remarks = (label, texts) => texts.map((body) => ({ label, body, tasks: [] }));
  return [...found, ...remarks("Not answered", gaps), ...remarks("Conflict", conflicts)];
}

export function partsOf(run) {
  const byId = new Map(run.tasks.flatMap((task) => [task, ...task.items]).map((result) => [result.id, result]));
  return (run.parts ?? fromTasks(run)).map(({ label, body, tasks }) => ({ label, body, results: tasks.map((id) => byId.get(id)) }));
}

/** `mark` is given each line's text, and the number of its row. */
export function bodyView(body, mark) {
  const [block, rest] = body.split("\n\n");
  const lines = block.split("\n");
  const leftOut = rest && h("p.muted", rest);
  if (body.startsWith("- ")) return [h("ul", lines.map((line, row) => h("li", mark(line.slice(2), row)))), leftOut];
  const text = body.replace(/^ {2}/gm, "");
  return h(/^\S{1,24}$/.test(text) ? "p.value.short" : "p.value", mark(text, 0));
}
