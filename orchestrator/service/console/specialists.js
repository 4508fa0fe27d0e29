// The specialists, and what each may call.

import { get } from "./api.js";
import { h } from "./dom.js";
import { jsonBlock } from "./literal.js";
import { empty, fold, heading, load } from "./parts.js";

/** There may be thousands, so each one's manual is drawn when it is opened. */
function capability({ name, effect, approval, description, avoid, parameters }, isIdle) {
  const node = fold([h("code", name), h("span.tag", effect), approval && h("span.tag.caution", "needs approval"),
    isIdle && h("span.tag", "with an attached file")]);
  const manual = () => [h("p", description), avoid && h("p.muted", "Avoid: ", avoid), jsonBlock(parameters)];
  node.addEventListener("toggle", () => node.append(h("div.stack.tight", manual())), { once: true });
  return node;
}

function specialist({ name, description, capabilities, idle }) {
  return h("article.card.stack.tight", h("h2", name), h("p.muted", description),
    capabilities.map((each) => capability(each, idle.includes(each.name))),
    !capabilities.length && h("p.muted", "It calls no capability."));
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
