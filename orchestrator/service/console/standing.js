// What a run's status leaves unsaid: what became of its side effects, its files, and a cancel that is under way.

import { get, runPath } from "./api.js";
import { h, sync } from "./dom.js";
import { number } from "./format.js";
import { visible } from "./literal.js";
import { poll } from "./pacing.js";
import { badge } from "./parts.js";

// Those that need a look come first.
const OUTCOMES = { unknown: "partial", denied: "failed", refused: "failed", made: "completed" };

/** `counts` is by outcome. A call that is under way is recorded as unknown, too. */
export function outcomeBadges(counts, status) {
  const word = (outcome) => (outcome === "unknown" && status === "running" ? "with no result yet" : outcome);
  return Object.entries(OUTCOMES).filter(([outcome]) => counts[outcome])
    .map(([outcome, tone]) => badge(tone, `${number(counts[outcome])} ${word(outcome)}`));
}

const group = (label, content) => h("div.group", { role: "group", "aria-label": label }, h("span.muted", label), content);

const cancelling = ({ by, status }) => h("p.note.caution", { role: "status" }, h("strong", "Cancelling"), ", as ", visible(by), " asked. ",
  status === "running" ? "A side effect that is under way is let finish." : "It does no more work, and ends when its turn comes.");

export function standing(live) {
  const node = h("div.standing");
  let [files, cancel] = [[], null];
  const fetched = (part) => get(`${runPath(live.id)}/${part}`, live.signal).catch(() => null);

  function draw() {
    if (!live.run) return;
    const { effects, status } = live.run;
    const counts = {};
    for (const { outcome } of effects) counts[outcome] = (counts[outcome] ?? 0) + 1;
    const parts = [effects.length && { counts, status }, files.length && { files }, cancel && !live.ended && { by: cancel.by, status }];
    sync(node, parts.filter(Boolean), (part) => {
      if (part.counts) return group("Actions", outcomeBadges(counts, status));
      return part.files ? group("Files", files.map((name) => h("span.file", visible(name)))) : cancelling(part);
    });
  }

  // A cancel is no message until the run takes it up, and a queued run can't.
  async function lookForCancel() {
    if (cancel || live.ended) return;
    cancel ??= (await fetched("decisions"))?.cancel;
    draw();
  }

  fetched("files").then((names) => {
    files = names ?? [];
    draw();
  });
  addEventListener("cancelled", lookForCancel, { signal: live.signal });
  poll(lookForCancel, 3, live.signal);
  return { node, draw };
}
