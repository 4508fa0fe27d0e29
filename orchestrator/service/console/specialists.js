// The specialists, and what each may call.

import { get } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { jsonBlock } from "./literal.js";
import { empty, fold, heading, load } from "./parts.js";

function capability({ name, effect, approval, description, avoid, parameters }) {
  return fold([h("code", name), h("span.tag", effect), approval && h("span.tag.caution", "needs approval")],
    h("p", description), avoid && h("p.muted", "Avoid: ", avoid), jsonBlock(parameters));
}

function specialist({ name, description, capabilities, capability_count: count }) {
  return h("article.card.stack.tight", h("h2", name), h("p.muted", description), capabilities.map(capability),
    count > capabilities.length && h("p.muted", `And ${number(count - capabilities.length)} more.`),
    !count && h("p.muted", "It calls no capability."));
}

export function specialistsView(_, signal) {
  const list = h("div");
  load(list, async () => {
    const all = await get("/specialists", signal);
    return all.length ? h("div.cards", all.map(specialist)) : empty("No specialists", "The server has loaded none.");
  });
  const node = h("div.stack", heading("Specialists", "Who the planner can give a task to, and what each may call."), list);
  return { title: "Specialists", node };
}
