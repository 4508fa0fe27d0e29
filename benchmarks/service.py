"""`orchestrator serve` under load, on a scripted endpoint. Usage: python -m benchmarks.service

Memory is read from Linux's /proc.
"""

import sqlite3
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.common import megabytes, scratch, scripted
from orchestrator import Client
from tests import serving
from tests.loopback import Body
from tests.processes import wait_for
from tests.script import Script, call, finish, plan, task

AT_ONCE, IN_ALL, STORED = 1_000, 10_000, 100_000
REQUEST = "Add 2 and 3, and 4 and 5"
LISTINGS = ["", "status=completed", "status=failed", "by=nobody", "search=add", "search=absent"]


def script() -> Script:
    sums = {"Add 2 and 3": ("2 + 3", 5), "Add 4 and 5": ("4 + 5", 9)}
    goals = {goal: [call("calculate", expression=text), finish(value)] for goal, (text, value) in sums.items()}
    return Script([plan(*(task(f"t{n}", "calculator", goal) for n, goal in enumerate(sums)))], goals)


def list_times(server: serving.Server) -> list[float]:
    def milliseconds(query: str) -> float:
        return server.http.get(f"/v1/runs?{query}").raise_for_status().elapsed.total_seconds() * 1000

    return [statistics.median(milliseconds(query) for _ in range(31)) for query in LISTINGS]


def multiply_runs(times: int) -> None:
    """Copies of each run's row and last message, which is all that a listing reads."""
    last = "(run_id, seq) IN (SELECT id, length FROM orchestrator_runs WHERE id NOT LIKE '%-%')"
    with closing(sqlite3.connect("journal.db")) as database, database:
        for table, key, which in [("runs", "id", "1"), ("messages", "run_id", last), ("payloads", "run_id", last)]:
            database.execute(f"CREATE TEMP TABLE copied AS SELECT * FROM orchestrator_{table} WHERE {which}")
            for _ in range(times - 1):
                database.execute(f"UPDATE copied SET {key} = {key} || '-'")
                database.execute(f"INSERT INTO orchestrator_{table} SELECT * FROM copied")
            database.execute("DROP TABLE copied")


def main() -> None:
    all_running, answer = threading.Event(), script()

    def hold_then_answer(body: Body) -> str:
        all_running.wait()
        endpoint.requests.clear()
        return answer(body)

    with scratch() as folder, scripted(hold_then_answer) as endpoint:
        serving.set_up(folder, f"service.concurrency = {AT_ONCE}")
        with serving.Server(folder) as server, Client(server.url) as client, ThreadPoolExecutor(20) as senders:
            pid, began = server.process.pid, time.perf_counter()
            accepted = list(senders.map(lambda _: client.submit(REQUEST).run_id, range(AT_ONCE)))
            wait_for(lambda: not list(client.runs(1, status="queued")))
            all_running.set()
            done = sum(client.get(run_id, wait=300).status == "completed" for run_id in accepted)
            print(f"{done:,} of {AT_ONCE:,} concurrent runs completed in {time.perf_counter() - began:.0f} s", end="")
            print(f", peak {megabytes(pid, 'VmHWM'):.0f} MB", flush=True)

        with serving.Server(folder) as server, Client(server.url) as client, ThreadPoolExecutor(20) as senders:
            memory, began = [], time.perf_counter()
            for _ in range(10):
                assert set(senders.map(lambda _: client.run(REQUEST).status, range(IN_ALL // 10))) == {"completed"}
                memory.append(megabytes(server.process.pid, "VmRSS"))
            print(f"{IN_ALL:,} runs, 20 at once, at {IN_ALL / (time.perf_counter() - began):.0f} a second.", end=" ")
            print(f"MB after each tenth: {' '.join(f'{each:.0f}' for each in memory)}", flush=True)

            few = list_times(server)
            multiply_runs(STORED // IN_ALL)
            print(f"Listing, with {IN_ALL + AT_ONCE:,} stored runs and with ten times as many:")
            for query, before, after in zip(LISTINGS, few, list_times(server), strict=True):
                print(f"  ?{query}: {before:.1f} ms, {after:.1f} ms ({after / before:.1f} times)")


if __name__ == "__main__":
    main()
