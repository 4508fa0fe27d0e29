// An answer's table, which sorts by any column and downloads, under a chart if its rows suit one.

import { chartOf } from "./chart.js";
import { announce, fill, h } from "./dom.js";
import { number, plural } from "./format.js";
import { button } from "./parts.js";
import { isNumber, plainText } from "./rows.js";
import { csv, workbook } from "./spreadsheet.js";

const ROWS_AT_ONCE = 200;
const collator = new Intl.Collator(undefined, { numeric: true });

/** Empty cells come last, whichever the direction. */
function sorted(rows, column, direction) {
  const compare = (a, b) => (isNumber(a) && isNumber(b) && a - b) || collator.compare(plainText(a), plainText(b));
  return rows.toSorted(({ values: { [column]: a } }, { values: { [column]: b } }) =>
    (a == null || b == null ? (a == null) - (b == null) : direction * compare(a, b)));
}

function save(blob, download) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `mark` is given each cell's text and the number that its row had at first. `changed` is called when other rows show. */
export function tableView({ headings, later, rows, leftOut }, { label, file }, mark, changed) {
  const numeric = headings.map((_, column) => rows.some(({ values }) => isNumber(values[column]))
    && rows.every(({ values }) => values[column] == null || isNumber(values[column])));
  const chart = chartOf(headings, rows, numeric);
  const [body, count, drawn] = [h("tbody"), h("span.muted.range"), new Map()];
  const more = button("Show more rows", () => draw(limit + ROWS_AT_ONCE), "quiet");
  const heads = headings.map((heading, column) => h(numeric[column] ? "th.number" : "th", { scope: "col" },
    h("button.sort", { type: "button", "aria-label": heading ? null : `Column ${column + 1}`, onclick: () => sortBy(column) }, heading)));
  const scroller = h("div.scroller.rows", { role: "group", "aria-label": `Table: ${label}` }, h("table", h("thead", h("tr", heads)), body));
  let [order, limit] = [rows, 0];

  function rowView({ index, cells }) {
    if (!drawn.has(index)) drawn.set(index, h("tr", cells().map((cell, column) => h(numeric[column] ? "td.number" : "td", mark(cell, index)))));
    return drawn.get(index);
  }

  function draw(most) {
    limit = most;
    fill(body, order.slice(0, limit).map(rowView));
    count.textContent = `${rows.length > limit ? `${number(limit)} of ` : ""}${plural(rows.length, "row")}`;
    more.hidden = rows.length <= limit;
    chart?.draw(order);
    changed();
  }

  /** Up, then down, then as it came. */
  function sortBy(column) {
    const next = { ascending: "descending", descending: null }[heads[column].ariaSort];
    const way = next === undefined ? "ascending" : next;
    heads.forEach((head, index) => (head.ariaSort = index === column ? way : null));
    order = way ? sorted(rows, column, way === "ascending" ? 1 : -1) : rows;
    draw(ROWS_AT_ONCE);
    scroller.scrollTop = 0;
    announce(way ? `Sorted by ${headings[column]}, ${way}` : "In the first order");
  }

  const all = () => [[...headings, ...later], ...order.map(({ values }) => values)];
  draw(ROWS_AT_ONCE);
  return [chart?.node, scroller, leftOut && h("p.muted", leftOut),
    h("div.row.under", count, more, button("Download Excel", () => save(workbook(all()), `${file}.xlsx`), "quiet"),
      button("Download CSV", () => save(csv(all()), `${file}.csv`), "quiet"))];
}
