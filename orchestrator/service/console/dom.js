// Building and updating elements. Strings only ever become text nodes.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("a.button", {href, onclick}, ...children)`. The attributes are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value); // the CSP refuses the attribute
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of present(children)) node.append(child);
  return node;
}

const drawn = new WeakMap();

/** Show one child for each item, and leave alone those that did not change, so focus and selection survive. */
export function sync(container, items, draw) {
  const before = drawn.get(container) ?? new Map();
  const after = new Map();
  const focused = container.contains(document.activeElement) && document.activeElement;
  for (const item of items) {
    const state = JSON.stringify(item);
    after.set(state, before.get(state) ?? draw(item));
  }
  const kept = new Set(after.values());
  for (const child of [...container.children]) if (!kept.has(child)) child.remove();
  let next = container.firstElementChild;
  for (const node of kept) {
    if (node === next) next = next.nextElementSibling;
    else container.insertBefore(node, next);
  }
  drawn.set(container, after);
  if (focused && focused !== document.activeElement) refocus(focused);
}

/** Focus an element; or, if it was redrawn, the one that now has its `data-key`. */
export function refocus(old) {
  const twin = () => old.dataset.key && document.querySelector(`[data-key="${CSS.escape(old.dataset.key)}"]`);
  (old.isConnected ? old : twin() || document.querySelector("main")).focus({ preventScroll: true });
}

/** Tell a screen reader. */
export function announce(text) {
  document.getElementById("said").textContent = text;
}
