"""Is the right capability among the 8 shown, and how fast are they picked? By words, and fused with meaning.

Settings were chosen on the cases at even places, so the others are counted apart.

Usage: python -m benchmarks.selection BFCL_FOLDER [SIZE ...]
"""

import json
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from benchmarks.common import scratch
from benchmarks.retrieval import searches
from orchestrator_agents.classifier import shortlist
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.registry import Registry
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.selection import SpecialistCard

EVERYTHING = SpecialistCard(name="all", description="Has every capability.", capabilities=["*"])


def catalogue_of(functions: list[dict], size: int, meaning: Meaning) -> Catalogue:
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
    return Catalogue({"all": EVERYTHING}, Registry((Capability(manual, dict, None) for manual in manuals), meaning))


def select(catalogue: Catalogue, query: str) -> tuple[list[str], float]:
    start = time.perf_counter()
    return shortlist(catalogue, EVERYTHING, query, 8)[0], (time.perf_counter() - start) * 1000


def measure(name: str, catalogue: Catalogue, cases: list[dict], counts: bool) -> None:
    _, first = select(catalogue, "The first selection builds the index")
    shown, times = zip(*(select(catalogue, case["query"]) for case in cases), strict=True)
    print(f"{name}, {len(catalogue.capabilities):,} capabilities: median {median(times):.1f} ms, ", end="")
    print(f"95th percentile {quantiles(times, n=20)[-1]:.1f} ms, index {first:.0f} ms")
    pairs = [(case["gold"][0]["catalogue_name"], names) for case, names in zip(cases, shown, strict=True)]
    for label, some in {"all": pairs, "held out": pairs[1::2]}.items() if counts else ():
        hits, firsts = (sum(gold in names[:most] for gold, names in some) for most in (8, 1))
        print(f"  {label}, of {len(some)}: the right one is shown in {hits}, and is first in {firsts}")


if __name__ == "__main__":
    functions, cases = (
        [json.loads(line) for line in Path(sys.argv[1], f"{name}.jsonl").read_text().splitlines()]
        for name in ("catalogue", "multiple")
    )
    with scratch():
        for size in map(int, sys.argv[2:] or [len(functions), 5_000]):
            for name, meaning in searches().items():
                measure(name, catalogue_of(functions, size, meaning), cases, size == len(functions))
