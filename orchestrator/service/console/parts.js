// Small pieces that several views share.

import { fill, h, refocus } from "./dom.js";
import { capital } from "./format.js";

const MARKS = {
  completed: "M3.5 8.5l3 3 6-7",
  failed: "M4.5 4.5l7 7m0-7l-7 7",
  partial: "M8 3.5v5.5m0 3v.5",
  waiting: "M6 4v8m4-8v8",
  running: "M8 3a5 5 0 1 0 5 5",
  skipped: "M4 4l4 4-4 4m5-8l4 4-4 4",
  untaken: "M3 8h3l6-4.5M9.5 10.5h.01M12 12.5h.01",
  cancelled: "M4 8h8",
};
const NOT_BEGUN = "M4 8h.01M8 8h.01M12 8h.01";
const HEADINGS = { 0: "No connection", 403: "Not allowed", 404: "Not found", 429: "Too many requests" };

/** A status has a shape and a word as well as a colour. */
export function badge(status, label = status === "untaken" ? "Not taken" : capital(status)) {
  const mark = h("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: MARKS[status] ?? NOT_BEGUN }));
  return h("span.badge", { "data-status": status }, mark, label);
}

/** A branch not taken is stored as skipped, as is a task whose need failed, but nothing went wrong with it. */
export const statusOf = ({ status, cause }) => (cause === "branch" ? "untaken" : status);

/** Its own condition, or else which branch it follows. */
export const conditionOf = ({ when, cause, note }) =>
  (when ? `if ${when.replace(/\$\{([^}]*)\}/g, "$1")}` : cause === "branch" && note);

export const button = (label, onclick, style = "plain") => h(`button.${style}`, { type: "button", onclick }, label);

export const empty = (title, ...text) => h("div.state", h("strong", title), h("p", text));

export const loading = () => h("div.state", { role: "status" }, badge("running", "Loading"));

export function failure(error, retry) {
  const wait = error.status === 429 && error.retryAfter > 0 && ` Wait ${error.retryAfter} s.`;
  return h("div.state", { role: "alert" },
    h("strong", HEADINGS[error.status] ?? "That did not work"),
    h("p", error.message, wait),
    error.status === 404 ? h("a", { href: "#/runs" }, "See all runs") : button("Try again", retry));
}

/** Fill `container` with what `work` gives, showing that it is loading, or why it failed. */
export async function load(container, work) {
  fill(container, loading());
  try {
    fill(container, await work());
  } catch (error) {
    if (error.name !== "AbortError") fill(container, failure(error, () => load(container, work)));
  }
}

export const problemLine = () => h("p.problem", { role: "alert" });

/** Do what a control stands for, once at a time. It isn't `disabled` meanwhile, as that would drop the focus. */
export async function attempt(control, problem, work) {
  if (control.ariaDisabled === "true") return;
  control.ariaDisabled = "true";
  fill(problem);
  try {
    await work();
  } catch (error) {
    fill(problem, error.message);
  } finally {
    control.ariaDisabled = null;
  }
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const option = (value, label = value) => h("option", { value }, label);

export const fold = (label, ...content) => h("details", h("summary", label), content);

export const heading = (title, text) => h("header.heading", h("h1", title), text && h("p.muted", text));

export function facts(pairs) {
  const shown = Object.entries(pairs).filter(([, value]) => value);
  return h("dl.facts", shown.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** Modal, so the browser keeps the focus inside it and closes it on Escape. */
export function openDialog(title, ...content) {
  const opener = document.activeElement;
  const dialog = h("dialog", { "aria-label": title },
    h("header", h("h2", title), button("Close", () => dialog.close())),
    h("div.stack", content));
  dialog.addEventListener("mousedown", (event) => event.target === dialog && dialog.close());
  dialog.addEventListener("close", () => {
    dialog.remove();
    refocus(opener);
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
