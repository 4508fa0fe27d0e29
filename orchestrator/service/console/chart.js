// A chart of a table whose first column names each row once: a line over dates, or else bars.

import { fill, h } from "./dom.js";
import { option } from "./parts.js";
import { plainText } from "./rows.js";

const [MOST_BARS, MOST_POINTS] = [24, 1000];
const DATE = /^\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?$/;
const IDENTIFIER = /(^| )id$/i;

const percent = (share) => `${100 * share}%`;

/** From zero, so that lengths compare. */
function scaleOf(rows, column) {
  const values = rows.map((row) => Number(row.values[column] ?? 0));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  return (value) => (value - low) / (high - low || 1);
}

function bars(rows, column) {
  const at = scaleOf(rows, column);
  return h("div.bars", rows.map(({ values, cells }) => {
    const value = Number(values[column] ?? 0);
    const style = { marginLeft: percent(at(Math.min(0, value))), width: percent(Math.abs(at(value) - at(0))) };
    return [h("span.label", { title: cells()[0] }, cells()[0]), h("span", h(value < 0 ? "span.length.below" : "span.length", { style })),
      h("span.amount", cells()[column])];
  }));
}

function line(rows, column) {
  const points = rows.map((row) => ({ ...row, time: Date.parse(row.values[0]), value: row.values[column] })).sort((a, b) => a.time - b.time);
  const [first, last, at] = [points[0], points.at(-1), scaleOf(rows, column)];
  const x = ({ time }) => (time - first.time) / (last.time - first.time || 1);
  const known = points.filter(({ value }) => value != null);
  // An empty cell breaks the line.
  const d = points.map((point, index) => (point.value == null ? ""
    : `${points[index - 1]?.value == null ? "M" : "L"}${x(point)} ${1 - at(point.value)}`)).join("");
  const [least, most] = [1, -1].map((sign) => known.reduce((a, b) => (sign * (b.value - a.value) < 0 ? b : a)));
  const dot = (point) => h("span.point", { title: `${point.cells()[0]}: ${point.cells()[column]}`,
    style: { left: percent(x(point)), bottom: percent(at(point.value)) } });
  return h("div.trend",
    h("div.ends.up", h("span", most.value > 0 ? most.cells()[column] : "0"), h("span", least.value < 0 ? least.cells()[column] : "0")),
    h("div.plot", h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path.zero", { d: `M0 ${1 - at(0)}H1` }), h("path", { d })),
      known.length <= 60 && known.map(dot)),
    h("div.ends.along", h("span", first.cells()[0]), h("span", last.cells()[0])));
}

/** Null if the rows suit none. `draw` takes the rows in the table's order. */
export function chartOf(headings, rows, numeric) {
  if (rows.length < 2 || rows.length > MOST_POINTS) return null;
  const measures = [...headings.keys()].filter((column) => column && numeric[column] && !IDENTIFIER.test(headings[column]));
  const names = rows.map(({ values }) => plainText(values[0]));
  const dated = rows.length > 2 && names.every((name) => DATE.test(name) && !Number.isNaN(Date.parse(name)));
  if (!measures.length || new Set(names).size < rows.length || (!dated && rows.length > MOST_BARS)) return null;
  const nameOf = (column) => headings[column] || "Value";
  const choice = h("select", { "aria-label": "Column to chart", oninput: () => draw(order) }, measures.map((column) => option(column, nameOf(column))));
  choice.value = measures.at(-1);
  const [picture, by] = [h("div", { role: "img" }), headings[0] && ` by ${headings[0]}`];
  let order = rows;

  function draw(next) {
    const column = Number(choice.value);
    order = next;
    picture.ariaLabel = `${dated ? "Line" : "Bar"} chart of ${nameOf(column)}${by}. The table has its figures.`;
    fill(picture, (dated ? line : bars)(order, column));
  }

  return { node: h("figure.chart", h("figcaption", measures.length > 1 ? choice : nameOf(measures[0]), by), picture), draw };
}
