"""Is the right capability among the 8 shown, and how fast are they picked?

Usage: python -m benchmarks.selection BFCL_FOLDER
"""

import json
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from orchestrator_agents.classifier import shortlist
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.selection import SpecialistCard

EVERYTHING = SpecialistCard(name="all", description="Has every capability.", capabilities=["*"])


def catalogue_of(functions: list[dict], size: int) -> Catalogue:
    """Beyond the functions' own number they repeat under new names, so that every word has more matches."""
    manuals = (
        Manual(
            name=function["name"] + (f"_copy{n // len(functions)}" if n >= len(functions) else ""),
            description=function["description"],
            parameters=function["parameters"],
        )
        for n in range(size)
        for function in [functions[n % len(functions)]]
    )
    return Catalogue({"all": EVERYTHING}, Registry(Capability(manual, dict, None) for manual in manuals))


def select(catalogue: Catalogue, query: str) -> tuple[list[str], float]:
    start = time.perf_counter()
    return shortlist(catalogue, EVERYTHING, query, 8)[0], (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    functions, cases = (
        [json.loads(line) for line in Path(sys.argv[1], f"{name}.jsonl").read_text().splitlines()]
        for name in ("catalogue", "multiple")
    )
    for size in (len(functions), 5_000):
        catalogue = catalogue_of(functions, size)
        _, first = select(catalogue, "The first selection builds the index")
        shown, times = zip(*(select(catalogue, case["query"]) for case in cases), strict=True)
        if size == len(functions):
            hits = sum(case["gold"][0]["catalogue_name"] in names for case, names in zip(cases, shown, strict=True))
            print(f"the right one is shown in {hits} of {len(cases)} cases")
        print(
            f"{size:,} capabilities: median {median(times):.1f} ms, "
            f"95th percentile {quantiles(times, n=20)[-1]:.1f} ms, index {first:.0f} ms"
        )
