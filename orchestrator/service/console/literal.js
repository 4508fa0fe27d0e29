// Text and JSON shown exactly, since a person approves what they see.

import { h } from "./dom.js";

// Controls, bidi marks, unusual spaces, and whatever else a font draws as nothing.
const UNSEEN = /((?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])/u;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*":?)/;
const MOST_COLOURED = 100_000;

export const hasUnseen = (value) => UNSEEN.test(JSON.stringify(value));

function codePoint(character) {
  const name = `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return h("mark.codepoint", { title: "A character that would not be seen" }, name);
}

export const visible = (text) => text.split(UNSEEN).map((piece, index) => (index % 2 ? codePoint(piece) : piece));

export const textBlock = (text) => h("pre", visible(text));

/** A string keeps its escapes, and also breaks where it has a new line, so that a report can be read. */
function string(token) {
  const broken = token.replace(/\\./g, (escape) => (escape === "\\n" ? "\\n\n" : escape));
  return h(token.endsWith(":") ? "bdi.name" : "bdi.string", { dir: "ltr" }, visible(broken));
}

export function jsonBlock(value) {
  const text = JSON.stringify(value, null, 2);
  if (text.length > MOST_COLOURED) return textBlock(text);
  return h("pre", text.split(TOKEN).map((piece, index) => (index % 2 ? string(piece) : piece)));
}
