// Following a run's messages. It uses fetch, since EventSource can't send a key.

import { runPath, send } from "./api.js";
import { sleep, untilVisible } from "./pacing.js";

export const LAST_KINDS = ["result", "erasure"];

/** Give `receive` each batch of new messages, without payloads, until the run ends or `signal` aborts.
 * It reconnects by itself, and throws only if the server refuses for good. */
export async function follow(runId, receive, signal) {
  let last = null;
  let failures = 0;
  const take = (events) => {
    [last, failures] = [events.at(-1), 0];
    receive(events);
  };
  while (!signal.aborted) {
    let wait = 0;
    try {
      await readStream(runId, last?.seq ?? 0, take, signal);
      if (LAST_KINDS.includes(last?.kind)) return;
    } catch (error) {
      if (error.status && !error.passing) throw error;
      wait = error.retryAfter ?? 0;
    }
    await sleep(1000 * Math.max(wait, Math.min(0.5 * 2 ** failures++, 8)));
    await untilVisible();
  }
}

async function readStream(runId, after, take, signal) {
  // A browser has six connections to a server, so hidden tabs must give theirs back.
  const stop = new AbortController();
  document.addEventListener("visibilitychange", () => document.hidden && stop.abort(), { signal: stop.signal });
  signal.addEventListener("abort", () => stop.abort(), { signal: stop.signal });
  await untilVisible();
  try {
    const options = { headers: { "Last-Event-ID": after }, signal: stop.signal };
    const response = await send(`${runPath(runId)}/events?payloads=false`, options);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (unfinished + chunk.value).split("\n");
      unfinished = lines.pop();
      const events = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
      if (events.length) take(events);
    }
  } finally {
    stop.abort();
  }
}
