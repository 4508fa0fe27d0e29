// A long list, one page at a time, with the page and the list's choices kept in the address.

import { queryOf, runPath } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { button } from "./parts.js";

const PAGE = 100;

/** `choices` are selects by their names in the address. `cut` gives the items of the page that is open. */
export function pages(live, tab, query, choices, draw) {
  let page = Math.max(1, parseInt(query.get("page"), 10) || 1);
  let last = 1;
  const range = h("span.muted.range");
  const turns = { First: () => 1, Previous: () => Math.min(page, last) - 1, Next: () => page + 1, Last: () => last };
  const controls = Object.entries(turns).map(([label, to]) => button(label, () => turn(to()), "quiet"));
  const node = h("nav.row.pager", { "aria-label": "Pages", hidden: true }, range, controls);

  function turn(to) {
    page = Math.max(1, Math.min(to, last));
    const chosen = Object.fromEntries(Object.entries(choices).map(([name, select]) => [name, select.value]));
    history.replaceState(null, "", `#${runPath(live.id)}/${tab}?${queryOf({ ...chosen, page: page > 1 && page })}`);
    draw();
    node.parentNode.querySelector(".scroller")?.scrollTo({ top: 0 });
    if (node.parentNode.getBoundingClientRect().top < 0) node.parentNode.scrollIntoView();
  }

  function cut(items, noun) {
    last = Math.max(1, Math.ceil(items.length / PAGE));
    const open = Math.min(page, last); // the page that was asked for may be yet to arrive
    const [first, shown] = [(open - 1) * PAGE, items.slice((open - 1) * PAGE, open * PAGE)];
    node.hidden = last === 1;
    range.textContent = `${noun} ${number(first + 1)}–${number(first + shown.length)} of ${number(items.length)}`;
    controls.forEach((control, index) => (control.ariaDisabled = String(open === (index < 2 ? 1 : last))));
    return shown;
  }

  for (const select of Object.values(choices)) select.addEventListener("input", () => turn(1));
  return { node, cut };
}
