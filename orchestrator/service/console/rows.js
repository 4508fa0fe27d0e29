// All the rows of an answer's table. The server writes out only the first, so the rest come from the tasks' values.

import { Exact } from "./api.js";

export const isNumber = (value) => typeof value === "number" || value instanceof Exact;
const isRecord = (value) => value?.constructor === Object && Object.keys(value).length > 0;
const squeezed = (text) => text.trim().replace(/\s+/g, " ");

// A bar inside a cell has a backslash before it, and one between cells has a space.
const cellsOf = (line) => line.slice(1).replace(/ \|$/, "").split(" |").map((cell) => cell.trim().replaceAll("\\|", "|"));

/** The one value of a result with one row and one column. Any other as it is. */
function sole(value) {
  const nested = (each) => Array.isArray(each) || each?.constructor === Object;
  let inner = value;
  while (nested(inner) && Object.keys(inner).length === 1) [inner] = Object.values(inner);
  return nested(inner) ? value : inner;
}

export const plainText = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));

/** As `Format.write` in the contracts does. */
function written(value, { decimals = 0, quotient, unit = "" } = {}) {
  if (value === undefined) return "";
  if (!isNumber(value)) return value === null ? "—" : squeezed(plainText(sole(value))).replace(/T00:00:00$/, "");
  const most = quotient && value % 1 ? Math.max(2, decimals, 2 - Math.floor(Math.log10(Math.abs(value)))) : 100;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: Math.min(most, 100), roundingMode: "halfEven" };
  const text = new Intl.NumberFormat("en", { ...digits, useGrouping: false }).format(String(value));
  if (/[$€£¥₹₩]$/.test(unit)) return text.replace(/^-?/, (sign) => sign + unit);
  return /^[a-z]+$/i.test(unit) ? `${text} ${unit}` : text + unit;
}

/** As `_records` in engine/answer.py does. The name of a column that comes from the item ends in a space. */
function recordsOf({ value, item, formats }) {
  const whole = value === null ? "done" : item == null ? sole(value) : value;
  const about = isRecord(item) ? Object.entries(item) : item == null ? [] : [["", item]];
  return (Array.isArray(whole) && whole.length ? whole : [whole]).map((row) => {
    const fields = new Map(isRecord(row) ? Object.entries(row) : [["", row]]);
    const own = about.filter(([name, cell]) => !name || plainText(fields.get(name)) !== plainText(cell));
    return { formats, fields: new Map([...own.map(([name, cell]) => [`${name} `, cell]), ...fields]) };
  });
}

/** Columns are found by their headings, since a browser puts names such as "2024" first. */
function tableFrom(results, headings, cells) {
  const records = results.flatMap(recordsOf);
  const given = new Map(results.flatMap(({ formats }) => Object.entries(formats)));
  const headingOf = (name) => squeezed((given.get(name)?.heading || name).replaceAll("_", " "));
  const unplaced = new Set(records.flatMap(({ fields }) => [...fields.keys()]));
  const names = headings.map((heading) => {
    const start = (text) => [...text.toUpperCase()].slice(0, 70).join("");
    const name = [...unplaced].find((each) => start(headingOf(each)) === start(heading));
    unplaced.delete(name);
    return name;
  });
  if (names.includes(undefined)) return null;
  const later = [...unplaced].filter((name) => !name.endsWith(" ")); // columns that only later rows have
  const write = ({ fields, formats }) => names.map((name) => written(fields.get(name), formats[name || Object.keys(formats)[0]]));
  const rows = records.map((record, index) => ({
    index,
    values: [...names, ...later].map((name) => record.fields.get(name)),
    cells: () => cells[index] ?? write(record),
  }));
  return { headings, later: later.map(headingOf), rows, first: String(write(records[0])) };
}

/** `{headings, later, rows, leftOut}`. A row has its exact `values`, and `cells()` as a person reads them. */
export function tableOf(body, results, effects) {
  const [block, rest] = body.split("\n\n");
  const [headings, , ...lines] = block.split("\n").map(cellsOf);
  const cut = !block.endsWith(" |");
  const cells = cut ? lines.slice(0, -1) : lines;
  const shown = results.filter(({ id }, index) => !index || id.includes("[")); // the others are what these rest on
  // Where a task had side effects, the answer may show what its calls returned in place of its value.
  const made = Map.groupBy(effects.filter(({ outcome }) => outcome === "made"), ({ task }) => task);
  const returned = (result, values = made.get(result.id)?.map((effect) => effect.result)) =>
    (values ? { ...result, formats: {}, value: values.length > 1 ? values : values[0] } : result);
  const table = shown.some(({ id }) => effects.some(({ task }) => task === id))
    ? [shown.map((each) => returned(each)), shown].map((each) => tableFrom(each, headings, cells)).find((each) => each?.first === String(cells[0]))
    : tableFrom(shown, headings, cells);
  if (table) return table;
  const rows = cells.map((values, index) => ({ index, values, cells: () => values }));
  return { headings, later: [], rows, leftOut: (rest || cut) && "The rest is in the JSON result, and not in a download." };
}
