// Cancel, fork and export, for the keys that may.

import { post, randomHex, runPath, send, session } from "./api.js";
import { h } from "./dom.js";
import { shorten } from "./format.js";
import { attempt, button, field, openDialog, option, problemLine } from "./parts.js";

export function runActions({ run, ended }) {
  const problem = problemLine();
  const exporter = button("Export", () => attempt(exporter, problem, () => download(run)));
  return h("div.row",
    !ended && (session.owns(run) || session.can("approve")) && button("Cancel run", () => askToCancel(run)),
    ended && session.owns(run) && button("Fork", () => askToFork(run)),
    session.can("audit") && exporter,
    problem);
}

function confirm(title, content, label, work) {
  const problem = problemLine();
  const go = button(label, () => attempt(go, problem, () => work().then(() => dialog.close())), "primary");
  const dialog = openDialog(title, content, problem, h("div.row", go));
  dialog.classList.add("small");
}

function askToCancel(run) {
  const text = "Model calls and reads stop, and its questions close. A side effect that is under way is let finish.";
  confirm("Cancel this run?", h("p", text), "Cancel the run", async () => {
    await post(`${runPath(run.run_id)}/cancel`);
    dispatchEvent(new Event("cancelled"));
  });
}

function askToFork(run) {
  const tasks = run.tasks.filter((task) => !task.superseded);
  const from = h("select", option("", "The request"),
    tasks.map(({ id, goal }) => option(id, shorten(`${id}: ${goal}`, 70))));
  const text = "A new run does this again, and keeps the completed tasks that don't depend on where it starts. "
    + "It inherits no approvals.";
  const key = randomHex(16);
  confirm("Fork this run", [h("p", text), field("Start again from", from)], "Start the fork", async () => {
    const fork = await post(`${runPath(run.run_id)}/fork`, { task: from.value || null }, key + from.selectedIndex);
    location.hash = runPath(fork.run_id);
  });
}

/** A plain link could not send the key. */
async function download(run) {
  const response = await send(`${runPath(run.run_id)}/export`);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `${run.run_id}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
