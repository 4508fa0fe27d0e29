// Waiting, and not doing the same work too often.

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Calls that come while `work` runs or rests lead to one more run. Slow work rests longer, to spare the server. */
export function coalesced(work, rest) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        const start = performance.now();
        await work();
        await sleep(Math.max(rest, Math.min(performance.now() - start, 3000)));
      }
    } finally {
      busy = false;
    }
  };
}

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Repeat `work` while the tab is seen, until `signal` aborts. It may return the seconds to wait the next time. */
export async function poll(work, seconds, signal) {
  while (!signal.aborted) {
    await sleep(1000 * Math.max(seconds, (await work()) || 0));
    await untilVisible();
  }
}
