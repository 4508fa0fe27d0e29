"""Opening a run of 5,000 messages in the console, against a small one. Usage: python -m benchmarks.console"""

import shutil
import sys
from statistics import median

import httpx
from playwright.sync_api import Browser, sync_playwright

from benchmarks.common import scratch, scripted
from tests import serving
from tests.script import Script, call, finish, plan, task
from tests.service.test_console import QUIET

SMALL, LARGE, ROUNDS = 100, 5_000, 5
MESSAGES_PER_TASK = 14
FIRST = {"messages": ".message", "": ".node", "timeline": ".track", "exchange": ".arrow"}

# Timed in the page, from the start of navigation to the frame after the one that paints it.
WHEN_SHOWN = """async ([selector, text]) => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector(selector)?.textContent.endsWith(text)) await frame();
  await frame();
  await frame();
  return performance.now();
}"""

# For 120 frames, down and up again, starting while later messages still arrive.
LONGEST_FRAME = """async () => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())));
  let [longest, last] = [0, await frame()];
  for (let count = 0; count < 120; count++) {
    for (const node of [window, document.querySelector(".card > .scroller")]) node?.scrollBy(0, count < 60 ? 50 : -50);
    const now = await frame();
    [longest, last] = [Math.max(longest, now - last), now];
  }
  return longest;
}"""


def record(http: httpx.Client, messages: int) -> tuple[str, int]:
    """A finished run of at least this many messages: its id, and how many it has."""
    tasks = [task(f"t{n}", "calculator", f"Add 2 and 3, case {n}") for n in range(messages // MESSAGES_PER_TASK + 1)]
    run = http.post("/v1/runs?wait=600", json={"request": "Add", "plan": plan(*tasks)}, timeout=600).json()
    count = len(http.get(f"/v1/runs/{run['run_id']}/messages?limit=10000&payloads=false").json()["messages"])
    assert run["status"] == "completed" and count >= messages, (run["status"], count)
    return run["run_id"], count


def measure(browser: Browser, url: str, count: int) -> dict[str, float]:
    """Milliseconds. Each tab is opened afresh, with nothing cached."""
    figures = {}
    for tab, selector in FIRST.items():
        with browser.new_page() as page:
            page.goto(f"{url}/{tab}", wait_until="commit")
            figures[f"{tab or 'answer'}: first rows"] = page.evaluate(WHEN_SHOWN, [selector, ""])
            figures[f"{tab or 'answer'}: longest frame"] = page.evaluate(LONGEST_FRAME)
    with browser.new_page() as page:
        page.goto(f"{url}/messages", wait_until="commit")
        figures["messages: all read"] = page.evaluate(WHEN_SHOWN, [".range", f"of {count:,}"])
    return figures


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    script = Script(goals={"Add": [call("calculate", expression="2 + 3"), finish("5")]})
    with scratch() as folder, scripted(script), sync_playwright() as playwright:
        serving.set_up(folder)
        with serving.Server(folder) as server:
            runs = [record(server.http, size) for size in (SMALL, LARGE)]
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
            # In turn, so that the machine's load falls on both alike.
            rounds = [[measure(browser, f"{server.url}/#/runs/{id}", n) for id, n in runs] for _ in range(ROUNDS)]
    print(f"Chromium {browser.version}, median (and worst) of {ROUNDS}: {runs[0][1]:,} messages, then {runs[1][1]:,}")
    for name in rounds[0][0]:
        small, large = ([figures[name] for figures in side] for side in zip(*rounds, strict=True))
        both = "".join(f"{median(times):7.0f} ms ({max(times):4.0f})" for times in (small, large))
        print(f"{name:24}{both}   ratio {median(large) / median(small):.2f}")


if __name__ == "__main__":
    main()
