// Start-up, and the view for each address.

import { get, session } from "./api.js";
import { askView } from "./ask.js";
import { fill, h } from "./dom.js";
import { inboxView, watchInbox } from "./inbox.js";
import { leave } from "./kept.js";
import { empty, failure, loading } from "./parts.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { forget, identity, signInView } from "./signin.js";
import { specialistsView } from "./specialists.js";

const VIEWS = new Map(Object.entries({ "": askView, runs: runsView, inbox: inboxView, specialists: specialistsView }));
const main = document.querySelector("main");
const nav = document.querySelector("nav");
let signedIn = new AbortController();
let current = null;

const nowhere = () => ({ title: "Not found", node: empty("No such page", h("a", { href: "#/" }, "Go to the start")) });

/** A view is `{title, node}`. Its `signal` aborts when it is left. A run's also has `go`, for its tabs. */
function route() {
  if (!session.me) return;
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id, tab] = path.split("/");
  const place = { id, tab, query: new URLSearchParams(search) };
  const runId = section === "runs" && id;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (runId && runId === current?.runId) return current.view.go(place);

  const navigated = Boolean(current);
  current?.left.abort();
  const left = new AbortController();
  const view = (runId ? runView : VIEWS.get(section) ?? nowhere)(place, left.signal);
  current = { view, left, runId };
  for (const link of nav.children) link.ariaCurrent = link.dataset.section === section ? "page" : null;
  show(view);
  if (navigated) main.focus({ preventScroll: true });
}

function show({ title, node }) {
  document.title = `${title} · Orchestrator`;
  fill(main, node);
  scrollTo(0, 0);
}

async function start() {
  signedIn.abort();
  current?.left.abort();
  [session.me, current, signedIn, nav.hidden] = [null, null, new AbortController(), true];
  for (const id of ["who", "trouble"]) fill(document.getElementById(id));
  fill(main, loading());
  try {
    session.me = await get("/me", signedIn.signal);
  } catch (error) {
    if (error.name === "AbortError") return;
    show(error.status === 401 ? signInView(start) : { title: "Trouble", node: failure(error, start) });
    return main.querySelector("input")?.focus();
  }
  nav.hidden = false;
  fill(document.getElementById("who"), identity());
  watchInbox(signedIn.signal);
  route();
}

document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", ({ oldURL }) => {
  leave(oldURL);
  route();
});
addEventListener("keyrefused", () => forget(session.key));
start();
