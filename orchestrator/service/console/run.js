// One run, kept up to date: its heading, its questions, and a tab for each way to read it.

import { get, runPath, session } from "./api.js";
import { runActions } from "./actions.js";
import { announce, fill, h, sync } from "./dom.js";
import { exchangeTab } from "./exchange.js";
import { moment, shorten } from "./format.js";
import { asLeft } from "./kept.js";
import { messagesTab } from "./messages.js";
import { overviewTab, unknownKey } from "./overview.js";
import { coalesced, poll, sleep } from "./pacing.js";
import { badge, failure, fold, loading } from "./parts.js";
import { questionList } from "./questions.js";
import { standing } from "./standing.js";
import { follow } from "./stream.js";
import { timelineTab } from "./timeline.js";

const TABS = new Map([
  ["", ["Answer", overviewTab]],
  ["timeline", ["Timeline", timelineTab]],
  ["exchange", ["Exchange", exchangeTab]],
  ["messages", ["Messages", messagesTab]],
]);
const ENDED = ["completed", "partial", "failed", "cancelled"];
const LONGEST_TITLE = 240;

/** A tab is `{node, draw}`. It reads the run and its messages from `live`, and is drawn when either changes. */
export function runView(place, signal) {
  const live = { id: place.id, run: null, ended: false, events: [], record: null, verify, signal };
  const node = h("div.stack.run", loading());
  const [title, state, actions, panel] = [h("div"), h("span"), h("div.actions"), h("div")];
  const alarm = h("div");
  const [questions, unsaid] = [questionList(), standing(live)];
  const tabs = h("nav.tabs", { "aria-label": "Views of this run" },
    [...TABS].map(([name, [label]]) => h("a", { href: `#${runPath(live.id)}/${name}`, "data-tab": name }, label)));
  let tab = null;

  function go(next) {
    place = next;
    if (!live.run) return;
    const name = TABS.has(place.tab) ? place.tab : "";
    for (const link of tabs.children) {
      link.ariaCurrent = link.dataset.tab === name ? "page" : null;
      link.hash = asLeft(link.hash.split("?")[0]);
    }
    tab = TABS.get(name)[1](live, place.query);
    fill(panel, tab.node);
    tab.draw();
  }

  function open(run) {
    // A title stays in the browser's history, where the next person needs no key to read it.
    document.title = `${shorten((!session.key && run.request) || `Run ${run.run_id}`, 60)} · Orchestrator`;
    fill(title, h("h1", shorten(run.request || (run.altered ? run.run_id : "An erased run"), LONGEST_TITLE)),
      run.request.length > LONGEST_TITLE && fold("The whole request", h("p.asked", run.request)));
    const about = h("span.muted", h("code", run.run_id), run.by && ` · ${run.by}`, ` · ${moment(run.created)}`);
    fill(node, h("header.run-head", h("div.about", state, about), title, actions),
      alarm, questions.node, unsaid.node, tabs, panel);
    go(place);
    follow(live.id, receive, signal).catch(fail);
  }

  function fail(error) {
    live.run = null;
    fill(node, h("div.card", failure(error, () => location.reload())));
  }

  /** It finds what the run itself doesn't tell: an altered upload, and who signed. */
  async function verify() {
    const { head } = live.run;
    const record = await get(`${runPath(live.id)}/verify`, signal);
    if (live.run?.head !== head) return;
    live.record = record;
    show(live.run);
  }

  function showState(run) {
    const altered = run.altered ?? live.record?.problem;
    sync(state, [[run.status, altered, live.record?.state]], ([status, , signing]) =>
      (altered ? badge("failed", "Altered") : h("span", badge(status), unknownKey(signing))));
    alarm.hidden = !altered;
    sync(alarm, altered ? [altered] : [], (text) =>
      h("p.note.bad", { role: "alert" }, `${text} What follows is only what the record now says.`));
  }

  function show(run) {
    const before = live.run;
    Object.assign(live, { run, ended: ENDED.includes(run.status) });
    if (!before) open(run);
    else if (before.status !== run.status) announce(`The run is ${run.status}`);
    if (before && before.pending.length !== run.pending.length) dispatchEvent(new Event("questionschanged"));
    if (before?.head !== run.head || before?.status !== run.status) {
      live.record = null; // a check of an earlier head doesn't stand for this one
      if (live.ended || run.status === "waiting") verify().catch(() => {}); // the Verify button tells why
    }
    showState(run);
    sync(actions, [live.ended], () => runActions(live));
    const answerable = ({ kind }) => session.can("approve") || (kind === "clarification" && session.owns(run));
    questions.show(run.pending.map((question) => ({ ...question, answerable: answerable(question) })));
    unsaid.draw();
    tab.draw();
  }

  const refresh = coalesced(async () => {
    try {
      show(await get(runPath(live.id), signal));
    } catch (error) {
      if (signal.aborted) return;
      if (live.run && error.passing) return void sleep(1000 * Math.max(2, error.retryAfter)).then(refresh);
      fail(error);
    }
  }, 200);

  const redraw = coalesced(() => signal.aborted || !live.run || tab.draw(), 100);

  function receive(events) {
    for (const event of events) live.events.push(event);
    if (!live.ended) refresh();
    redraw();
  }

  refresh();
  // A key without the role `audit` gets no message between the queue and the plan.
  poll(() => void (live.run?.status === "queued" && refresh()), 2, signal);
  return { title: "Run", node, go };
}
