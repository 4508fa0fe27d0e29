"""Multi-part requests over folders of tables and documents, in one process, on the configured model.

Usage: python -m benchmarks.accuracy.folders FOLDER..., each of which holds files/ and cases.jsonl. Memory is read from
Linux's /proc.
"""

import os
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

import anyio

from benchmarks.accuracy.common import folder_cases, report, summarise
from benchmarks.common import megabytes, scratch
from orchestrator import Orchestrator
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.scoring import Outcome, score


async def outcomes(folder: Path, cases: list[Case], memory: list[float] | None = None) -> AsyncIterator[Outcome]:
    async with Orchestrator(folder / "files") as orchestrator:
        for case in cases:
            yield score(case, await orchestrator.run(case.request))
            if memory is not None:
                memory.append(megabytes(os.getpid(), "VmRSS") / 1000)


async def main(folders: list[Path]) -> None:
    everything, memory, began = [], [], time.perf_counter()
    for folder in folders:
        everything += await report(folder.name, outcomes(folder, folder_cases(folder), memory))
    summarise("All", everything)
    print(f"{(time.perf_counter() - began) / len(everything):.1f} s a request, with the model's start")
    print(f"memory: at most {max(memory):.2f} GB between requests, {memory[-1]:.2f} GB after the last")
    print(f"peak: {megabytes(os.getpid(), 'VmHWM') / 1000:.2f} GB")


if __name__ == "__main__":
    data = [Path(argument).resolve() for argument in sys.argv[1:]]
    with scratch():
        anyio.run(main, data)
