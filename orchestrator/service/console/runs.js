// The list of runs.

import { get, queryOf, runPath, session } from "./api.js";
import { fill, h, sync } from "./dom.js";
import { capital, cost, moment, tokens } from "./format.js";
import { unknownKey } from "./overview.js";
import { coalesced, poll } from "./pacing.js";
import { badge, empty, failure, field, heading, loading, option } from "./parts.js";
import { outcomeBadges } from "./standing.js";

const STATUSES = ["queued", "running", "waiting", "completed", "partial", "failed", "cancelled"];
const COLUMNS = ["Request", "Status", "Actions", "By", "Started", "Tokens", "Cost"];
const PAGE = 25;
const NO_MATCH = "A search reads the first 500 characters of each request. Try fewer words, or any status.";

export const noRuns = () => empty("No runs yet", "A request appears here as soon as it is accepted.");

export const runTable = (body) => h("table.runs", h("thead", h("tr", COLUMNS.map((name) => h("th", name)))), body);

export function runRow(run) {
  return h("tr",
    h("td", h("a", { href: `#${runPath(run.run_id)}`, "data-key": run.run_id }, run.request || run.run_id)),
    h("td", run.record === "altered" ? badge("failed", "Altered") : [badge(run.status), unknownKey(run.record)]),
    h("td.outcomes", run.record !== "altered" && outcomeBadges(run.outcomes, run.status)),
    h("td.by", run.by),
    h("td", moment(run.created)),
    h("td", { "data-unit": "tokens" }, tokens(run.usage)),
    h("td", { "data-unit": "cost", "data-unknown": run.usage.cost === null }, cost(run.usage)));
}

export function runsView({ query }, signal) {
  const search = h("input", { type: "search", maxlength: 200, placeholder: "Words of a request, or an id" });
  const status = h("select", option("", "Any"), STATUSES.map((name) => option(name, capital(name))));
  [search.value, status.value] = [query.get("search") ?? "", query.get("status") ?? ""];
  const conversation = query.get("conversation");
  const filters = () => ({ search: search.value.trim(), status: status.value, conversation });
  const rows = h("tbody");
  const table = runTable(rows);
  const list = h("div.card.flush", loading());
  const pager = h("nav.row.apart", { "aria-label": "Pages" });
  let cursor = query.get("cursor");

  function draw({ runs, next }) {
    const filtered = queryOf({ ...filters(), cursor });
    sync(rows, runs, runRow);
    if (!runs.length) fill(list, filtered ? empty("No run matches", NO_MATCH) : noRuns());
    else if (!table.isConnected) fill(list, table);
    const links = [cursor && ["← Newest", filters()], next && ["Older →", { ...filters(), cursor: next }]];
    sync(pager, links.filter(Boolean), ([label, to]) => h("a.button", { href: `#/runs?${queryOf(to)}` }, label));
  }

  const refresh = coalesced(async () => {
    try {
      draw(await get(`/runs?${queryOf({ ...filters(), cursor, limit: PAGE })}`, signal));
    } catch (error) {
      if (!signal.aborted) fill(list, failure(error, refresh));
    }
  }, 200);

  function oninput() {
    cursor = null;
    history.replaceState(null, "", `#/runs?${queryOf(filters())}`);
    refresh();
  }

  // Rows hold still under a pointer.
  poll(() => (rows.matches(":hover") ? 0 : refresh()), 5, signal);
  const mine = !session.can("approve") && !session.can("audit");
  const node = h("div.stack",
    heading("Runs", conversation ? `In the conversation “${conversation}”.` : mine && "Those that this key started."),
    h("div.filters", { role: "search", oninput }, field("Search", search), field("Status", status)), list, pager);
  return { title: "Runs", node };
}
