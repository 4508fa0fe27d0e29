"""Time and memory as data grows tenfold. Usage: python -m benchmarks.scale [rows] [columns] [documents]

Each figure is one `orchestrator.run` of a direct call in a fresh process, imports aside. Times are processor
times, which other work on the machine disturbs less. Memory is from Linux's /proc.
"""

import os
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import orchestrator
from benchmarks.common import megabytes, scratch

Case = tuple[dict[str, Any], str]
"""A direct call, and what its value must hold."""


def write_rows(folder: Path, count: int) -> Case:
    chance, north = random.Random(0), 0
    with (folder / "sales.csv").open("w") as file:
        file.write("order_id,sold_on,region,customer,units,price\n")
        for number in range(count):
            day, units = date(2024, 1, 1) + timedelta(chance.randrange(366)), chance.randint(1, 20)
            region, customer = chance.choice(["North", "South", "East", "West"]), chance.randrange(count // 10)
            file.write(f"{number},{day},{region},Customer {customer},{units},{chance.uniform(1, 500):.2f}\n")
            north += units * (region == "North")
    return {"action": "sql", "params": {"query": "SELECT sum(units) FROM sales WHERE region = 'North'"}}, str(north)


def write_columns(folder: Path, count: int) -> Case:
    """200 rows of whole numbers, money, dates and text."""
    forms = ["{}", "${}.50", "2024-03-{:02}", "Depot {}"]
    rows = [[forms[column % 4].format(1 + (row * 7 + column) % 28) for column in range(count)] for row in range(200)]
    header = [f"field{column}" for column in range(count)]
    (folder / "wide.csv").write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
    total = sum(int(row[-4]) for row in rows)
    return {"action": "sql", "params": {"query": f"SELECT sum({header[-4]}) FROM wide"}}, str(total)


def write_documents(folder: Path, count: int) -> Case:
    """About 4 KB each, from 30,000 made-up words that are as unevenly common as real ones."""
    chance = random.Random(0)
    words = ["".join(chance.choices("aeioubcdfglmnprst", k=chance.randint(3, 9))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def phrase(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=length)).capitalize()

    for number in range(count):
        sections = [f"## {phrase(3)}\n\n" + " ".join(f"{phrase(14)}." for _ in range(8)) for _ in range(5)]
        (folder / f"{number}.md").write_text("\n\n".join([*sections, f"Depot {number} holds {number * 7} pallets."]))
    return {"action": "search_documents", "params": {"query": "pallets in depot 123"}}, "861 pallets"


def use(folder: Path, cases: list[Case]) -> tuple[float, float]:
    plan = {"tasks": [{"id": f"t{number}", **call} for number, (call, _) in enumerate(cases)]}
    run_request = orchestrator.run
    start = time.process_time()
    run = run_request("Look it up", folder, plan=plan)
    seconds = time.process_time() - start
    assert all(expected in str(task.value) for task, (_, expected) in zip(run.tasks, cases, strict=True)), run.answer
    return seconds, megabytes(os.getpid(), "VmHWM") / 1000


def measure(*data: tuple[Callable[[Path, int], Case], int]) -> tuple[float, float, float]:
    """Seconds at first use, seconds at reuse, and peak gigabytes."""
    with scratch() as root, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        (folder := root / "files").mkdir()
        cases = [write(folder, count) for write, count in data]
        (first, peak), (again, peak_again) = (processes.submit(use, folder, cases).result() for _ in range(2))
    return first, again, max(peak, peak_again)


def report(label: str, figures: tuple[float, float, float]) -> None:
    print("{}: first use {:.2f} s, reuse {:.2f} s, peak {:.2f} GB".format(label, *figures), flush=True)


if __name__ == "__main__":
    os.environ["ORCHESTRATOR_EMBEDDING_MODEL"] = "none"  # benchmarks.retrieval times the index by meaning.
    kinds = {"rows": (write_rows, 1_000_000), "columns": (write_columns, 1_000), "documents": (write_documents, 2_000)}
    for unit in sys.argv[1:] or kinds:
        write, count = kinds[unit]
        report(f"{count // 10:,} {unit}", small := measure((write, count // 10)))
        report(f"{count:,} {unit}", large := measure((write, count)))
        print(f"  {large[0] / small[0]:.1f} times the time at first, {large[1] / small[1]:.1f} at reuse (target 12)")
    if not sys.argv[1:]:
        report("Both at once (target 1 GB)", measure((write_rows, 1_000_000), (write_documents, 2_000)))
