"""Usage: python -m benchmarks.overhead PEERS_PYTHON, which `make bench` runs.

Each contender has a process of its own. They take turns in each round, so a slow spell of the machine falls on all.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.overhead.report import CROWD, DURABLE_PEER, FLOOR, OURS, SLOW, Load, Timing, report
from benchmarks.overhead.workload import MODEL_CALLS

CONTENDERS = {
    OURS: "ours:journaled",
    DURABLE_PEER: "lang_graph:checkpointed",
    "LangGraph": "lang_graph:plain",
    "pydantic-ai": "pydantic_agents:plain",
    "openai-agents": "openai_agents:plain",
    FLOOR: "bare:plain",
}
ROUNDS = {Load(1, 0): 15, Load(1, SLOW): 7, Load(CROWD, 0): 2, Load(CROWD, SLOW): 2}
WARM_UP = Load(4, 0)
# So that no setting of the caller's turns on tracing, names another model or sends loopback through a proxy.
_INHERITED = ("PATH", "HOME", "PYTHONPATH", "LANG")


class Process(NamedTuple):
    name: str
    popen: "subprocess.Popen[str]"

    def read(self) -> str:
        assert self.popen.stdout
        return self.popen.stdout.readline() or sys.exit(f"{self.name} failed.")


@contextmanager
def started(name: str, python: str, module: str, *arguments: str) -> Iterator[Process]:
    command = [python, "-m", f"benchmarks.overhead.{module}", *arguments]
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as popen:
        try:
            yield Process(name, popen)
        finally:
            popen.terminate()


@dataclass(frozen=True)
class Bench:
    port: int

    def time(self, contender: Process, load: Load) -> Timing:
        self._reset(load.latency)
        print(load.runs, file=contender.popen.stdin, flush=True)
        timing = Timing(*json.loads(contender.read()))
        if (calls := self._reset(0)) != load.runs * MODEL_CALLS:
            sys.exit(f"{contender.name} made {calls} model calls, and not {load.runs * MODEL_CALLS}.")
        return timing

    def _reset(self, latency: float) -> int:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/reset", json.dumps(latency), {"Connection": "close"})
        return int(connection.getresponse().read())


def main(peers_python: str) -> None:
    with ExitStack() as stack:
        # Not the system's temporary folder, which may be in memory.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".bench-", dir="."))).resolve()
        bench = Bench(int(stack.enter_context(started("The endpoint", sys.executable, "endpoint")).read()))
        url, contenders = f"http://127.0.0.1:{bench.port}/v1", []
        for name, place in CONTENDERS.items():
            python = sys.executable if name == OURS else peers_python
            contenders.append(stack.enter_context(started(name, python, "worker", place, url, str(folder))))
        for contender in contenders * 2:
            bench.time(contender, WARM_UP)
        medians: dict[str, dict[Load, Timing]] = {name: {} for name in CONTENDERS}
        for load, rounds in ROUNDS.items():
            print(f"Timing {load}, {rounds} times", file=sys.stderr)
            timings = [[bench.time(contender, load) for contender in contenders] for _ in range(rounds)]
            for name, own in zip(CONTENDERS, zip(*timings, strict=True), strict=True):
                medians[name][load] = Timing(median(each.wall for each in own), median(each.cpu for each in own))
    print(report(medians))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
