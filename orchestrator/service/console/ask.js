// The first page: a request, and the latest runs.

import { get, session } from "./api.js";
import { composer } from "./composer.js";
import { h } from "./dom.js";
import { empty, heading, load } from "./parts.js";
import { noRuns, runRow, runTable } from "./runs.js";

export function askView(_, signal) {
  const recent = h("div.card.flush");
  load(recent, async () => {
    const { runs } = await get("/runs?limit=5", signal);
    return runs.length ? runTable(h("tbody", runs.map(runRow))) : noRuns();
  });
  const node = h("div.stack.ask",
    heading("What do you want to know?", "Each figure shows its source, and a write waits for a person's approval."),
    session.can("submit")
      ? composer()
      : h("div.card", empty("This key can't start runs", "That needs the role “submit”.")),
    h("div.row.apart", h("h2", "Latest runs"), h("a", { href: "#/runs" }, "All runs")),
    recent);
  return { title: "Ask", node };
}
