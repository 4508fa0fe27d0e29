// The answer, part by part. Each figure in it is a button that shows its source.

import { bodyView, partsOf, rowCount } from "./bodies.js";
import { fill, h, sync } from "./dom.js";
import { openMessage } from "./message.js";
import { button } from "./parts.js";
import { tableOf } from "./rows.js";
import { tableView } from "./table.js";

const PARTS_AT_ONCE = 50;

/** Splits text at each of these figures, but not inside a longer number, a date or a name. */
function finder(texts) {
  const escaped = texts.toSorted((a, b) => b.length - a.length).map((text) => text.replace(/[^\w\s]/g, "\\$&"));
  const pattern = new RegExp(`(?<![\\dA-Za-z_]|\\d[.,])(${escaped.join("|")})(?!\\d|[.,]\\d|-\\d\\d-\\d)`);
  return (text) => (texts.length ? text.split(pattern) : [text]);
}

/** The figures as a column's format may have written them: 2664.4 as 2664.40, and a mean with fewer digits. */
function spellings(text, claims) {
  const found = new Map();
  for (const [shown, decimals] of text.matchAll(/\d+\.(\d+)/g)) {
    const claim = claims.find((each) => Math.abs(Math.abs(each.text) - shown) <= 0.5001 / 10 ** decimals.length);
    if (claim) found.set(shown, claim);
  }
  for (const claim of claims.toReversed()) if (text.includes(claim.text)) found.set(claim.text, claim);
  return found;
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

function partView(live, { label, body, results }) {
  const unsupported = results.flatMap(({ figures }) => figures).filter((claim) => !claim.evidence);
  const [claimOf, value, missed] = [new WeakMap(), h("div.body"), h("p.missed")];
  // In a fan-out each row has its own call, and its item comes from a task that it needs.
  const origins = results.flatMap((result) => Array(rowCount(result.value)).fill(result));
  const listed = live.run.tasks.filter(({ id }) => results[0].item != null && results[0].needs.includes(id));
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

  function figure(claim, shown) {
    const text = [shown, !claim.evidence && h("small", " unsupported")];
    const control = opener(claim.evidence ? "button.figure" : "button.figure.unsupported", text, () => claimView(live, claim));
    claimOf.set(control, claim);
    return control;
  }

  function mark(text, row) {
    const claims = spellings(text, [origins[row] ?? results[0], ...listed].flatMap(({ figures }) => figures));
    return finder([...claims.keys()])(text).map((piece, index) => (index % 2 ? figure(claims.get(piece), piece) : piece));
  }

  /** An unsupported figure must show, even if it is in a row that was left out. */
  function showMissed() {
    const marked = new Set([...value.querySelectorAll(".unsupported")].map((control) => claimOf.get(control)));
    fill(missed, unsupported.filter((claim) => !marked.has(claim)).map((claim) => figure(claim, claim.text)));
  }

  const names = { label: label || "Answer", file: `${live.id}-${results[0].id.split("[")[0]}` };
  fill(value, body.startsWith("|") ? tableView(tableOf(body, results, live.run.effects), names, mark, showMissed) : bodyView(body, mark));
  showMissed();
  const all = (field) => [...new Set(results.flatMap((result) => result[field]).filter(Boolean))];
  const sources = [...Map.groupBy(all("sources"), ({ name }) => name)].map(([name, cited]) =>
    opener("button.source", name, () => cited.map((source) => sourceView(source))));
  return h("div.part", h("header", label && h("h3", label), sources), value, missed,
    all("doubts").map((doubt) => h("p.note.caution", h("strong", "Unsupported: "), doubt)),
    all("note").map((note) => h("p.muted", note)), evidence);
}

const TONES = { "Not answered": "bad", Conflict: "caution" };

function remarkView({ label, body }) {
  if (label === "Actions") return h("div.part.actions", h("header", h("h3", label)), bodyView(body, (text) => text));
  return h(`p.note.${TONES[label] ?? "plain"}`, h("strong", `${label}: `), body);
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
    const said = partsOf(live.run);
    const all = said.filter(({ results }) => results.length);
    const notices = live.run.notices.map((body) => ({ label: "Notice", body }));
    sync(parts, all.slice(0, limit), (part) => partView(live, part));
    sync(remarks, [...said.filter(({ results }) => !results.length), ...notices], remarkView);
    const hasFigures = all.some(({ results }) => results.some(({ figures }) => figures.length));
    more.hidden = all.length <= limit;
    if (all.length) state.textContent = hasFigures ? "Choose a figure for its source" : "";
    else state.textContent = live.ended ? "There is none" : "It fills in as tasks complete";
  }

  const node = h("section.card.stack.tight.answer", { "aria-label": "Answer" },
    h("header.row.apart", h("h2", "Answer"), state), parts, more, remarks);
  return { node, draw };
}
