// The answer, part by part. Each figure in it is a button that shows its source.

import { Exact } from "./api.js";
import { fill, h, sync } from "./dom.js";
import { number, shorten, wholeTask } from "./format.js";
import { openMessage } from "./message.js";
import { button } from "./parts.js";

const [MOST_ROWS, MOST_CHARACTERS, PARTS_AT_ONCE] = [25, 20_000, 50];

const isNested = (value) => value !== null && typeof value === "object" && !(value instanceof Exact);
const asText = (value) => (isNested(value) ? JSON.stringify(value) : String(value ?? "none"));

/** The one cell of a one-cell table; any other value as it is. */
function sole(value) {
  let inner = value;
  while (isNested(inner) && Object.keys(inner).length === 1) [inner] = Object.values(inner);
  return isNested(inner) ? value : inner;
}

/** Splits text at each of these figures, but not inside a longer number, a date or a name. */
function finder(texts) {
  const escaped = texts.toSorted((a, b) => b.length - a.length).map((text) => text.replace(/[^\w\s]/g, "\\$&"));
  const pattern = new RegExp(`(?<![\\dA-Za-z_]|\\d[.,])(${escaped.join("|")})(?!\\d|[.,]\\d|-\\d\\d-\\d)`);
  return (text) => (texts.length ? text.split(pattern) : [text]);
}

function valueView(value, mark) {
  if (!isNested(value)) return h(/^\S{1,24}$/.test(asText(value)) ? "p.value.short" : "p.value", mark(value ?? "done"));
  const rows = Array.isArray(value) ? value : [value];
  if (!rows.length) return h("p.value", "none");
  const shown = rows.slice(0, MOST_ROWS);
  const rest = rows.length > MOST_ROWS && h("p.muted", `${number(rows.length - MOST_ROWS)} more are in the task.`);
  if (!shown.every((row) => isNested(row) && !Array.isArray(row))) {
    return [h("ul", shown.map((row) => h("li", mark(row)))), rest];
  }
  const columns = [...new Set(shown.flatMap(Object.keys))];
  const table = h("table", h("thead", h("tr", columns.map((name) => h("th", name)))),
    h("tbody", shown.map((row) => h("tr", columns.map((name) => h("td", mark(row[name])))))));
  return [h("div.scroller", table), rest];
}

function sourceView({ name, place, excerpt }, figure) {
  const pieces = finder(figure ? [figure] : [])(excerpt).map((piece, index) => (index % 2 ? h("mark", piece) : piece));
  return [h("p", h("strong", name), place && h("span.muted", ` · ${place}`)), excerpt && h("pre", pieces)];
}

function claimView(live, { text, evidence, source }) {
  if (!evidence) {
    return h("p", h("strong", `${text} is unsupported. `),
      "It was not traced to an observation, an earlier result, or anything that a person said.");
  }
  const message = live.events.find(({ key }) => key === evidence);
  return [source ? sourceView(source, text) : h("p", "From ", h("code", evidence)),
    message && button(`Open message ${message.seq}`, () => openMessage(live, message), "link")];
}

function partView(live, part) {
  const claims = new Map(part.figures.toReversed().map((claim) => [claim.text, claim]));
  const unmarked = new Set(claims.values());
  const split = finder([...claims.keys()]);
  const evidence = h("div.evidence", { hidden: true, role: "region", "aria-label": "Source", "aria-live": "polite" });
  let opened = null;

  function opener(selector, label, content) {
    const control = h(selector, { type: "button", "aria-expanded": "false" }, label);
    control.addEventListener("click", () => {
      if (opened) opened.ariaExpanded = "false";
      opened = opened === control ? null : control;
      control.ariaExpanded = String(Boolean(opened));
      evidence.hidden = !opened;
      fill(evidence, opened && content()).scrollIntoView({ block: "nearest" });
    });
    return control;
  }

  function figure(claim) {
    unmarked.delete(claim);
    const label = [claim.text, !claim.evidence && h("small", " unsupported")];
    return opener(claim.evidence ? "button.figure" : "button.figure.unsupported", label, () => claimView(live, claim));
  }

  const mark = (value) => split(shorten(asText(value), MOST_CHARACTERS))
    .map((piece, index) => (index % 2 ? figure(claims.get(piece)) : piece));
  const value = valueView(sole(part.value), mark);
  // An unsupported figure must show, even if it is in a row that was left out.
  const missed = [...unmarked].filter((claim) => !claim.evidence).map(figure);
  const sources = [...new Set(part.sources.map(({ name }) => name))].map((name) => opener("button.source", name,
    () => part.sources.filter((source) => source.name === name).map((source) => sourceView(source))));
  // The items of a fan-out may all have one goal.
  const title = h("h3", part.goal, part.id !== wholeTask(part.id) && [" ", h("code", part.id)]);
  return h("div.part", h("header", title, sources), value, missed.length > 0 && h("p", missed),
    part.doubts.map((doubt) => h("p.note.caution", h("strong", "Unsupported: "), doubt)),
    part.note && h("p.muted", part.note), evidence);
}

function remarksOf({ gaps, conflicts, notices }) {
  return [["Not answered", "bad", gaps], ["Conflict", "caution", conflicts], ["Notice", "plain", notices]]
    .flatMap(([label, tone, texts]) => texts.map((text) => ({ label, tone, text })));
}

export function answerPanel(live) {
  const [parts, remarks, state] = [h("div"), h("div.stack.tight"), h("p.muted")];
  const more = button("Show more", showMore);
  let [limit, drawnFor] = [PARTS_AT_ONCE, null];

  function showMore() {
    [limit, drawnFor] = [limit + PARTS_AT_ONCE, null];
    draw();
  }

  function draw() {
    if (drawnFor === live.run) return;
    drawnFor = live.run;
    const all = live.run.tasks.filter((task) => !task.superseded)
      .flatMap((task) => (task.items.length ? task.items : [task])).filter(({ status }) => status === "completed");
    sync(parts, all.slice(0, limit), (part) => partView(live, part));
    sync(remarks, remarksOf(live.run), ({ label, tone, text }) => h(`p.note.${tone}`, h("strong", `${label}: `), text));
    more.hidden = all.length <= limit;
    if (all.length) state.textContent = all.some((part) => part.figures.length) ? "Choose a figure for its source" : "";
    else state.textContent = live.ended ? "There is none" : "It fills in as tasks complete";
  }

  const node = h("section.card.stack.tight.answer", { "aria-label": "Answer" },
    h("header.row.apart", h("h2", "Answer"), state), parts, more, remarks);
  return { node, draw };
}
