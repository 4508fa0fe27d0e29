// Who told whom what: a filtered list, drawn one page at a time so that a long run stays light.

import { queryOf, runPath, session } from "./api.js";
import { h, sync } from "./dom.js";
import { duration, number, wholeTask } from "./format.js";
import { openMessage, parties } from "./message.js";
import { button, empty, field, loading, option } from "./parts.js";

const PAGE = 100;
const CHOICES = {
  task: (event) => [wholeTask(event.task), event.task],
  agent: (event) => [event.sender, event.recipient],
  kind: (event) => [event.kind],
};

function matches(event, filters) {
  const chosen = Object.entries(CHOICES).every(([name, of]) => !filters[name] || of(event).includes(filters[name]));
  return chosen && (!filters.text || `${event.summary} ${event.key}`.toLowerCase().includes(filters.text));
}

function row(live, event) {
  return h("li", h("button.message", { type: "button", onclick: () => openMessage(live, event) },
    h("span.seq", event.seq), parties(event), h("span.kind", h("span.tag", event.kind)),
    h("span.summary", event.task && h("code", event.task), " ", event.summary),
    h("span.at", duration(Math.max(0, Date.parse(event.time) - Date.parse(live.run.created))))));
}

/** Options are only ever added, so a list that is open doesn't change under the pointer. */
function choice(initial) {
  const select = h("select", option("", "Any"));
  const known = new Set();
  const offer = (value) => value && !known.has(value) && known.add(value) && select.append(option(value));
  offer(initial);
  select.value = initial ?? "";
  return { select, offer };
}

export function messagesTab(live, query) {
  const choices = Object.fromEntries(Object.keys(CHOICES).map((name) => [name, choice(query.get(name))]));
  const text = h("input", { type: "search", value: query.get("text"), placeholder: "In a summary or key" });
  const [rows, state, range] = [h("ol.messages", { "aria-label": "Messages" }), h("div"), h("span.muted.range")];
  const turns = { First: () => 0, Previous: () => page - 1, Next: () => page + 1, Last: () => Infinity };
  const pager = Object.entries(turns).map(([label, to]) => button(label, () => turn(to()), "quiet"));
  const list = h("div.card.flush", h("nav.row.pager", { "aria-label": "Pages" }, range, pager), rows, state);
  // The page that is asked for may lie beyond the messages that have come so far.
  let [asked, page, read, found] = [Math.max(0, parseInt(query.get("page")) - 1 || 0), 0, 0, []];

  function filters() {
    const chosen = Object.entries(choices).map(([name, { select }]) => [name, select.value]);
    return { ...Object.fromEntries(chosen), text: text.value.trim().toLowerCase() };
  }

  function turn(to) {
    asked = to;
    draw();
    asked = page;
    history.replaceState(null, "", `#${runPath(live.id)}/messages?${queryOf({ ...filters(), page: page && page + 1 })}`);
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  function oninput() {
    [read, found] = [0, []];
    turn(0);
  }

  function readNew() {
    const wanted = filters();
    for (const event of live.events.slice(read)) {
      for (const [name, of] of Object.entries(CHOICES)) of(event).forEach(choices[name].offer);
      if (matches(event, wanted)) found.push(event);
    }
    read = live.events.length;
  }

  function draw() {
    readNew();
    const lastPage = Math.max(0, Math.ceil(found.length / PAGE) - 1);
    page = Math.max(0, Math.min(asked, lastPage));
    const [first, shown] = [page * PAGE, found.slice(page * PAGE, (page + 1) * PAGE)];
    sync(rows, shown, (event) => row(live, event));
    sync(state, shown.length ? [] : [read > 0], (any) => (any ? empty("No message matches", "Try fewer filters.") : loading()));
    range.textContent = shown.length ? `${number(first + 1)}–${number(first + shown.length)} of ${number(found.length)}` : "";
    pager.forEach((control, index) => (control.ariaDisabled = String(page === (index < 2 ? 0 : lastPage))));
    for (const control of pager) control.hidden = !lastPage;
  }

  const node = h("section.stack",
    h("div.filters", { role: "search", oninput }, field("Text", text), field("Task", choices.task.select),
      field("Agent", choices.agent.select), field("Kind", choices.kind.select)),
    !session.can("audit") && h("p.note",
      "This key sees plans, results, questions and answers. Prompts, replies and calls need the role “audit”."),
    list);
  return { node, draw };
}
