// One message, opened. Its payload is fetched only now.

import { get, runPath } from "./api.js";
import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { jsonBlock, textBlock } from "./literal.js";
import { facts, fold, load, openDialog } from "./parts.js";

/** An agent keeps its colour from one run to the next. */
export function tinted(node, name) {
  node.style.setProperty("--hue", [...name].reduce((sum, letter) => (sum * 37 + letter.codePointAt(0)) % 360, 0));
  return node;
}

const agent = (name) => tinted(h("span.agent", { title: name }, name), name);

export function parties({ sender, recipient }) {
  return h("span.parties", agent(sender), h("span.muted", { role: "img", "aria-label": "to" }, "→"), agent(recipient));
}

const titled = (title, ...content) => h("section.stack.tight", h("h3", title), content);

function promptView({ turns }) {
  return titled("Prompt", turns.map(({ role, parts }) => h("div.call", h("span", role), textBlock(parts.join("\n\n")))));
}

function replyView(reply) {
  const counted = `${reply.estimated ? "≈ " : ""}${number(reply.input_tokens)} in, ${number(reply.output_tokens)} out`;
  return titled("Raw reply",
    [...reply.retried, reply.error].map((fault) => fault && h("p.note.bad", fault.detail)),
    reply.content !== null && textBlock(reply.content),
    reply.reasoning && fold("Reasoning", textBlock(reply.reasoning)),
    facts({ Model: reply.model, Tokens: counted, Took: duration(reply.latency_ms), Ended: reply.finish_reason }));
}

/** A model call is two messages, whose keys differ only in their last part. */
function otherHalf(events, { key, kind }) {
  const other = { prompt: "reply", reply: "prompt" }[kind];
  const place = (text) => text.slice(0, text.lastIndexOf("/"));
  return other && events.find((event) => event.kind === other && place(event.key) === place(key));
}

async function content(live, event) {
  const halves = [event, otherHalf(live.events, event)].filter(Boolean);
  const messages = await Promise.all(halves.map(({ seq }) => get(`${runPath(live.id)}/messages/${seq}`, live.signal)));
  const readable = messages.filter(({ kind, payload }) => payload && ["prompt", "reply"].includes(kind))
    .map(({ kind, payload }) => (kind === "prompt" ? promptView(payload) : replyView(payload)));
  const json = jsonBlock(messages[0]);
  if (readable.length) return [fold("JSON", json), readable];
  const gone = live.run.altered ? "Its payload is missing or can't be read." : "Its payload was erased.";
  return [!messages[0].payload && h("p.note", gone), titled("JSON", json)];
}

export function openMessage(live, event) {
  const body = h("div.stack");
  openDialog(`Message ${event.seq}: ${event.kind}`, h("div.row.apart", parties(event), h("code.muted", event.key)), body);
  load(body, () => content(live, event));
}
