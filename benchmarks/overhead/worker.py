"""One contender's process. For each number on standard input, it times that many runs at once, and checks them."""

import asyncio
import json
import sys
import time
from collections import Counter
from importlib import import_module
from itertools import count, islice
from pathlib import Path

from benchmarks.overhead import workload


async def measure(perform: workload.Perform, runs: list[int]) -> tuple[float, float]:
    """Seconds by the clock, and of CPU in all of the process's threads."""
    requests = [workload.request(run) for run in runs]
    workload.looked_up.clear()
    wall, cpu = time.perf_counter(), time.process_time()
    answers = await asyncio.gather(*map(perform, requests))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if answers != [[workload.answer(workload.units(part)) for part in workload.parts(run)] for run in runs]:
        sys.exit(f"Wrong answers: {answers}")
    if workload.looked_up != Counter(part for run in runs for part in workload.parts(run)):
        sys.exit(f"The tool was not called once for each part: {workload.looked_up}")
    return wall, cpu


async def serve(name: str, url: str, folder: str) -> None:
    module, _, function = name.partition(":")
    contender = getattr(import_module(f"benchmarks.overhead.contenders.{module}"), function)
    numbers = count()
    async with contender(url, Path(folder)) as perform:
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await measure(perform, list(islice(numbers, int(line))))), flush=True)


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
