"""Opening a run of 5,000 messages in the console, and a list of 10,000 runs, each against a small one.

Usage: python -m benchmarks.console [run | list]
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from statistics import median

import httpx
from playwright.sync_api import Browser, sync_playwright

from benchmarks.common import scratch, scripted
from tests import serving
from tests.script import Script, call, direct, finish, plan, task
from tests.service.test_console import QUIET

SMALL, LARGE, ROUNDS = 100, 5_000, 5
SHOWN, FEW_RUNS, MANY_RUNS = 26, 100, 10_000
LISTS = {
    "newest": "",
    "search for the oldest": "search=zebra",
    "status of the oldest": "status=failed",
}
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


def fill(http: httpx.Client, count: int) -> None:
    """Only the oldest is denied, so a filter has to pass all the others. Those that no page shows are copies of one."""
    paying = http.post("/v1/runs?wait=600", json={"request": "Pay the zebra", "plan": plan(direct("t", "pay", to="z"))})
    http.post(f"/v1/inbox/{paying.json()['pending'][0]['id']}/deny?wait=600").raise_for_status()

    def add(n: int) -> str:
        body = {"request": f"Add 2 and {n}", "plan": plan(direct("t", "calculate", expression=f"2 + {n}"))}
        return http.post("/v1/runs?wait=600", json=body).json()["run_id"]

    original = add(0)
    with closing(sqlite3.connect("journal.db", timeout=60)) as database, database:
        for table, id in (("runs", "id"), ("messages", "run_id"), ("payloads", "run_id")):
            found = database.execute(f"SELECT * FROM orchestrator_{table} WHERE {id} = ?", [original])
            assert found.description[0][0] == id
            rows, blanks = found.fetchall(), ", ".join("?" * len(found.description))
            copies = ((f"{n:016x}", *row[1:]) for n in range(count - SHOWN - 2) for row in rows)
            database.executemany(f"INSERT INTO orchestrator_{table} VALUES ({blanks})", copies)
    for n in range(SHOWN):
        add(n)


def measure_list(browser: Browser, url: str) -> dict[str, float]:
    figures = {}
    for name, query in LISTS.items():
        with browser.new_page() as page:
            page.goto(f"{url}/#/runs?{query}", wait_until="commit")
            figures[name] = page.evaluate(WHEN_SHOWN, ["tbody a", "zebra" if query else ""])
            if not query:
                figures["longest frame"] = page.evaluate(LONGEST_FRAME)
    return figures


def long_list(browser: Browser) -> None:
    sides = []
    for count in (FEW_RUNS, MANY_RUNS):
        with scratch() as folder, scripted(Script()):
            serving.set_up(folder)
            with serving.Server(folder) as server:
                fill(server.http, count)
                sides.append([measure_list(browser, server.url) for _ in range(ROUNDS)])
    report(f"{FEW_RUNS:,} runs, then {MANY_RUNS:,}", list(zip(*sides, strict=True)))


def long_run(browser: Browser) -> None:
    script = Script(goals={"Add": [call("calculate", expression="2 + 3"), finish("5")]})
    with scratch() as folder, scripted(script):
        serving.set_up(folder)
        with serving.Server(folder) as server:
            runs = [record(server.http, size) for size in (SMALL, LARGE)]
            # In turn, so that the machine's load falls on both alike.
            rounds = [[measure(browser, f"{server.url}/#/runs/{id}", n) for id, n in runs] for _ in range(ROUNDS)]
    report(f"{runs[0][1]:,} messages, then {runs[1][1]:,}", rounds)


def report(sizes: str, rounds: list) -> None:
    print(f"Median (and worst) of {ROUNDS}: {sizes}")
    for name in rounds[0][0]:
        small, large = ([figures[name] for figures in side] for side in zip(*rounds, strict=True))
        both = "".join(f"{median(times):7.0f} ms ({max(times):4.0f})" for times in (small, large))
        print(f"{name:24}{both}   ratio {median(large) / median(small):.2f}")


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    parts = {"run": long_run, "list": long_list}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        print(f"Chromium {browser.version}")
        for name in sys.argv[1:] or parts:
            parts[name](browser)


if __name__ == "__main__":
    main()
