// The files that go with a request.

import { session } from "./api.js";
import { fill, h } from "./dom.js";
import { kept } from "./kept.js";
import { visible } from "./literal.js";
import { button } from "./parts.js";

const MEGABYTE = 2 ** 20;
const MOST_FILES = 100;
const megabytes = (bytes) => `${(bytes / MEGABYTE).toLocaleString("en", { maximumFractionDigits: 2 })} MB`;
/** Base64 takes four bytes for three. */
const room = () => (session.me.body_megabytes * MEGABYTE * 3) / 4;
const limit = () => `A request's files can be ${megabytes(room())} in all.`;

/** A reload keeps the names alone, since what a browser stores of a file would outlast the tab. */
export function attachments(draft, problem) {
  const chosen = new Map((kept.get(draft) ?? []).map((name) => [name, null]));
  const list = h("ul.chips", { "aria-label": "Attached files" });
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange: add });
  const attach = button("Attach files", () => input.click());

  function refusal({ name, size }) {
    const others = [...chosen].filter(([other]) => other !== name);
    const taken = others.reduce((sum, [, file]) => sum + (file?.size ?? 0), 0);
    if (others.length >= MOST_FILES) return `${name} was not attached. A request takes ${MOST_FILES} files.`;
    const beside = size <= room() ? `, and the others are ${megabytes(taken)}` : "";
    return taken + size > room() && `${name} was not attached: it is ${megabytes(size)}${beside}. ${limit()}`;
  }

  function add() {
    const refusals = [];
    for (const file of input.files) {
      const refused = refusal(file);
      if (refused) refusals.push(refused);
      else chosen.set(file.name, file);
    }
    fill(problem, refusals.join(" "));
    input.value = "";
    draw();
  }

  function remove(name) {
    chosen.delete(name);
    draw();
    attach.focus();
  }

  function draw() {
    kept.set(draft, [...chosen.keys()]);
    fill(list, [...chosen].map(([name, file]) => h("li", visible(name), !file && [" ", h("span.tag.caution", "attach it again")],
      h("button.quiet", { type: "button", "aria-label": `Remove ${name}`, onclick: () => remove(name) }, "×"))));
  }

  function files() {
    const lost = [...chosen.keys()].filter((name) => !chosen.get(name));
    if (lost.length) throw new Error(`Files don't outlast a reload. Attach again, or remove: ${lost.join(", ")}.`);
    return [...chosen.values()];
  }

  /** Files that just fit can still be too much together with the text. */
  function explain(error) {
    const [largest] = files().toSorted((a, b) => b.size - a.size);
    if (error.status !== 413 || !largest) throw error;
    throw new Error(`With ${largest.name} (${megabytes(largest.size)}) the request is too large. ${limit()} Its text counts too.`);
  }

  draw();
  return { list, picker: [input, attach], files, explain };
}

export function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: file.size ? reader.result.split(",").pop() : "" });
    reader.onerror = () => reject(new Error(`${file.name} can't be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}
