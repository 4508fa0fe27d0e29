"""Accuracy and memory on multi-part requests, in one process, on the configured model (unset, the embedded one).

Usage: python -m benchmarks.store FOLDER, where FOLDER holds files/ and cases.jsonl. Memory is read from Linux's /proc.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import anyio

from benchmarks.common import megabytes, scratch
from orchestrator import Orchestrator


def is_right(answer: str, gold: list[float | str]) -> bool:
    numbers = [float(text.replace(",", "")) for text in re.findall(r"\d[\d,]*(?:\.\d+)?", answer)]
    return len(answer) <= 800 and all(
        value.lower() in answer.lower() if isinstance(value, str) else any(abs(value - n) <= 0.011 for n in numbers)
        for value in gold
    )


async def main(folder: Path) -> None:
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    outcomes, memory, calls, began = [], [], 0, time.perf_counter()
    async with Orchestrator(folder / "files") as orchestrator:
        for case in cases:
            run = await orchestrator.run(case["query"])
            right = is_right(run.answer, case["gold"]["values"])
            outcomes.append((right, run.status != "completed" or any(task.grounded is False for task in run.tasks)))
            memory.append(megabytes(os.getpid(), "VmRSS") / 1000)
            calls += run.usage.model_calls
            print(f"{case['id']} {'right' if right else 'WRONG'} {memory[-1]:.2f} GB\n{run.answer}\n", flush=True)
        peak = megabytes(os.getpid(), "VmHWM") / 1000
    right = sum(right for right, _ in outcomes)
    print(f"{right} of {len(cases)} right, at {calls / len(cases):.1f} model calls", end=" ")
    print(f"and {(time.perf_counter() - began) / len(cases):.0f} s a request")
    print(f"marked unsupported or partial: {outcomes.count((False, True))} wrong, {outcomes.count((True, True))} right")
    print(f"memory: {memory[0]:.2f} GB after the first request, {memory[-1]:.2f} after the last, peak {peak:.2f}")


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    with scratch():
        anyio.run(main, data)
