"""Takeover time, and throughput as workers are added. Usage: python -m benchmarks.cluster

It starts PostgreSQL and Temporal, as `make test-cluster` does.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import scratch, scripted
from orchestrator import Client
from tests import servers, serving
from tests.loopback import Body, Loopback
from tests.processes import wait_for
from tests.script import finish, plan, task

SLOTS, RUNS_A_SLOT, MODEL_SECONDS = 4, 20, 2.0
ONE_CALL = plan(task("t", "assistant", "Greet"))


def slow_model(_: Body) -> Body:
    time.sleep(MODEL_SECONDS)
    return finish("Hello.")


def start_workers(stack: ExitStack, folder: Path, count: int) -> list[serving.Worker]:
    workers = [stack.enter_context(serving.Worker(folder, "--concurrency", SLOTS)) for _ in range(count)]
    for worker in workers:
        worker.started()
    return workers


def runs_a_second(client: Client, folder: Path, workers: int) -> float:
    def timed(runs: int) -> float:
        began = time.perf_counter()
        accepted = list(senders.map(lambda _: client.submit("Greet", plan=ONE_CALL).run_id, range(runs)))
        assert {client.get(run_id, wait=300).status for run_id in accepted} == {"completed"}
        return runs / (time.perf_counter() - began)

    with ExitStack() as stack, ThreadPoolExecutor(8) as senders:
        start_workers(stack, folder, workers)
        timed(workers * SLOTS)  # a worker's first runs pay for imports
        return timed(workers * SLOTS * RUNS_A_SLOT)


def takeover_seconds(client: Client, folder: Path, endpoint: Loopback) -> float:
    """From the kill of a worker whose runs are all in a model call, until another has made each call again."""
    with ExitStack() as stack:
        (doomed,) = start_workers(stack, folder, 1)
        endpoint.requests.clear()
        endpoint.handler = lambda _: time.sleep(40) or ""
        accepted = [client.submit("Greet", plan=ONE_CALL).run_id for _ in range(SLOTS)]
        wait_for(lambda: len(endpoint.requests) == SLOTS)
        endpoint.handler = slow_model
        start_workers(stack, folder, 1)
        doomed.kill()
        killed = time.perf_counter()
        wait_for(lambda: len(endpoint.requests) == 2 * SLOTS)
        seconds = time.perf_counter() - killed
        assert {client.get(run_id, wait=60).status for run_id in accepted} == {"completed"}
        return seconds


def main() -> None:
    with (
        scratch() as folder,
        scripted(slow_model) as endpoint,
        servers.Postgres() as postgres,
        postgres.database() as url,
        servers.Temporal() as temporal,
    ):
        os.environ.update(
            ORCHESTRATOR_DATABASE_URL=url,
            ORCHESTRATOR_TEMPORAL_ADDRESS=temporal.address,
            TEMPORAL_NAMESPACE=temporal.NAMESPACE,
        )
        serving.set_up(folder)
        with serving.Server(folder) as server, Client(server.url) as client:
            one, three = (runs_a_second(client, folder, workers) for workers in (1, 3))
            print(f"{one:.2f} runs a second with 1 worker, {three:.2f} with 3: {three / one:.2f} times", flush=True)
            times = sorted(takeover_seconds(client, folder, endpoint) for _ in range(5))
            print(f"Takeover, in seconds: {' '.join(f'{seconds:.1f}' for seconds in times)}")


if __name__ == "__main__":
    sys.exit(servers.missing() or main())
