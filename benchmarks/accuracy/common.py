"""What the accuracy benchmarks share: their options, the timing of a request, and the report."""

import time
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from benchmarks.common import scratch
from orchestrator import Orchestrator
from orchestrator.evaluation.results import wilson
from orchestrator.evaluation.scoring import Outcome
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.results import Run

HALVES = ("development", "held-out")
WARM_UP = "What is 17 times 23, and what is 15% of that?"


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    seconds: float
    late: bool = False
    """It was stopped at the time limit, and so is wrong."""
    parts: Sequence[bool] = ()
    error: str = ""
    """What a peer raised in place of an answer."""

    @property
    def right(self) -> bool:
        return self.outcome.right and not self.late


def options(description: str) -> ArgumentParser:
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=lambda name: Path(name).resolve(), metavar="SET")
    parser.add_argument("--half", choices=HALVES, default="held-out", help="even or odd positions, counting from 0")
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N of each set's half")
    parser.add_argument("--seconds", type=float, default=300, help="a request that takes longer counts as wrong")
    return parser


def start(main: Callable[[Namespace], Awaitable[None]], parser: ArgumentParser) -> None:
    args = parser.parse_args()
    if missing := [path for path in args.sets if not path.exists()]:
        parser.error(f"{missing[0]} does not exist.")
    with scratch():
        anyio.run(main, args)


def half(cases: list, args: Namespace) -> list:
    return cases[HALVES.index(args.half) :: 2][: args.limit]


async def warm_up(request: Awaitable) -> None:
    """So that no scored request pays for loading the model."""
    began = time.perf_counter()
    await request
    print(f"  warm-up, not counted: {time.perf_counter() - began:.1f} s", flush=True)


async def timed(orchestrator: Orchestrator, request: str, limit: float) -> tuple[Run, float, bool]:
    """The run, its seconds, and whether it had to be stopped."""
    began = time.perf_counter()
    run = await orchestrator.get((await orchestrator.submit(request)).run_id, wait=limit)
    seconds = time.perf_counter() - began
    if run.status in ("queued", "running"):
        return await orchestrator.cancel(run.run_id), seconds, True
    return run, seconds, False


async def report(label: str, attempts: AsyncIterator[Attempt], args: Namespace) -> list[Attempt]:
    """Prints each attempt as it comes, since these runs are slow. Of the held-out half it shows no text."""
    print(label := f"{label}, {args.half}", flush=True)
    made = []
    async for each in attempts:
        made.append(each)
        notes = ", marked" * each.outcome.marked + ", out of time" * each.late + ", raised an error" * bool(each.error)
        text = f": {one_line(each.error or each.outcome.got, 400)}" if args.half == "development" else ""
        print(
            f"  {each.outcome.id} {'right' if each.right else 'WRONG'}{notes}, {each.seconds:.1f} s{text}", flush=True
        )
    print(f"{label}: {summary(made) if made else 'no cases'}", flush=True)
    return made


def summary(attempts: list[Attempt]) -> str:
    right, wrong = ([each for each in attempts if each.right is verdict] for verdict in (True, False))
    lines = [f"{share(len(right), len(attempts))} wholly right"]
    if parts := [part and not each.late for each in attempts for part in each.parts]:
        lines.append(f"parts right: {share(sum(parts), len(parts))}")
    lines += [
        f"wrong and marked: {sum(each.outcome.marked for each in wrong)} of {len(wrong)}",
        f"right and marked: {sum(each.outcome.marked for each in right)} of {len(right)}",
        f"out of time: {sum(each.late for each in attempts)}",
        f"for a request: {cost(attempts, len(attempts))}",
        f"for a right answer: {cost(attempts, len(right)) if right else 'none was right'}",
    ]
    return "\n  ".join(lines)


def share(right: int, total: int) -> str:
    low, high = wilson(right, total)
    return f"{right} of {total} ({right / total:.0%}; 95% interval {low:.0%} to {high:.0%})"


def cost(attempts: list[Attempt], among: int) -> str:
    """All that was spent, on wrong answers too. Tokens read include those that the engine had cached."""
    calls, read, written = (
        sum(getattr(each.outcome.usage, name) for each in attempts) / among
        for name in ("model_calls", "input_tokens", "output_tokens")
    )
    seconds = sum(each.seconds for each in attempts) / among
    return f"{calls:.1f} model calls, {read:,.0f} tokens read, {written:,.0f} written, {seconds:.1f} s"
