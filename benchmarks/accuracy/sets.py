"""Sets of cases, and the product's attempts at them."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from benchmarks.accuracy.common import WARM_UP, Attempt, timed, warm_up
from orchestrator import Orchestrator
from orchestrator.evaluation.batch import read_lines
from orchestrator.evaluation.cases import Case, read_cases
from orchestrator.evaluation.scoring import score


@dataclass(frozen=True)
class Entry:
    case: Case
    parts: list[Case]
    """The same request, with only one part's values expected."""
    files: Path | None
    config: Path | None


def read_set(path: Path, cases: str = "cases.jsonl", files: str = "files", max_chars: int | None = None) -> list[Entry]:
    """A folder of cases, or a folder of such folders. The order is that of the folders' names, then of the lines."""
    if not (sources := [*path.glob(cases)] or sorted(path.glob(f"*/{cases}"))):
        raise SystemExit(f"Neither {path} nor a folder in it holds {cases}.")
    entries = []
    for source in sources:
        places = [each if each.exists() else None for each in map(source.with_name, (files, "orchestrator.toml"))]
        for case, line in zip(read_cases(source, max_chars=max_chars), filter(None, read_lines(source)), strict=True):
            golds = [case.gold.model_copy(update={"values": p["values"]}) for p in json.loads(line).get("parts", ())]
            entries.append(Entry(case, [case.model_copy(update={"gold": gold}) for gold in golds], *places))
    return entries


def by_folder(entries: list[Entry]) -> Iterator[tuple[Orchestrator, Iterator[Entry]]]:
    for (files, config), group in groupby(entries, lambda entry: (entry.files, entry.config)):
        yield Orchestrator(files, config=config), group


async def attempts(entries: list[Entry], limit: float) -> AsyncIterator[Attempt]:
    for orchestrator, group in by_folder(entries):
        async with orchestrator:
            for entry in group:
                if entry is entries[0]:
                    await warm_up(orchestrator.run(WARM_UP))
                run, seconds, late = await timed(orchestrator, entry.case.request, limit)
                whole, *parts = (score(case, run, orchestrator.records) for case in (entry.case, *entry.parts))
                yield Attempt(whole, seconds, late, [part.right for part in parts])
