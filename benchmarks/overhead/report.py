"""The table of medians, and Orchestrator's ratios to its peers beside their targets."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from benchmarks.overhead.workload import CALLS_IN_A_ROW, MODEL_CALLS

OURS, DURABLE_PEER, FLOOR = "Orchestrator", "LangGraph with SQLite", "openai client alone"
CROWD, SLOW = 50, 0.2


class Load(NamedTuple):
    runs: int
    latency: float

    def __str__(self) -> str:
        return f"{self.runs} at {self.latency * 1000:.0f} ms"


class Timing(NamedTuple):
    wall: float
    cpu: float


Medians = Mapping[str, Mapping[Load, Timing]]


def report(medians: Medians) -> str:
    loads = list(medians[OURS])
    crowds = [load for load in loads if load.runs == CROWD]
    cpu = {name: [own[at].cpu * 1000 / (at.runs * MODEL_CALLS) for at in loads] for name, own in medians.items()}
    speed = {name: [at.runs / own[at].wall for at in crowds] for name, own in medians.items()}
    stretch = {name: [own[Load(1, SLOW)].wall / (CALLS_IN_A_ROW * SLOW)] for name, own in medians.items()}
    undurable = [row for name, row in cpu.items() if name not in (OURS, DURABLE_PEER, FLOOR)]
    cpu |= {
        f"Ours over {DURABLE_PEER} (target: 0.33 or less)": _over(cpu[OURS], cpu[DURABLE_PEER]),
        "Ours over the best peer with no durability (target: under 1)": _over(cpu[OURS], map(min, *undurable)),
    }
    speed[f"Ours over {DURABLE_PEER} (target: 3 or more)"] = _over(speed[OURS], speed[DURABLE_PEER])
    return "\n".join(
        [
            *_table("CPU for a model call, in ms", loads, cpu),
            *_table("Wall time over the critical path (target: 1.10 or less)", [Load(1, SLOW)], stretch),
            *_table("Runs a second", crowds, speed),
        ]
    )


def _over(ours: Iterable[float], theirs: Iterable[float]) -> list[float]:
    return [one / other for one, other in zip(ours, theirs, strict=True)]


def _table(title: str, loads: list[Load], rows: Mapping[str, list[float]]) -> Iterator[str]:
    yield f"\n{title:62}" + "".join(f"{load!s:>14}" for load in loads)
    for name, figures in rows.items():
        yield f"  {name:60}" + "".join(f"{figure:14.2f}" for figure in figures)
