"""What the accuracy benchmarks share."""

from collections.abc import AsyncIterator
from pathlib import Path

from orchestrator.evaluation.cases import Case, read_cases
from orchestrator.evaluation.results import wilson
from orchestrator.evaluation.scoring import Outcome
from orchestrator_contracts.canonical import one_line


def folder_cases(folder: Path) -> list[Case]:
    return read_cases(folder / "cases.jsonl", max_chars=800)


def share(right: int, total: int) -> str:
    low, high = wilson(right, total)
    return f"{right} of {total} ({right / total:.0%}; 95% interval {low:.0%} to {high:.0%})"


def summarise(label: str, outcomes: list[Outcome]) -> None:
    right, wrong = ([each for each in outcomes if each.right is verdict] for verdict in (True, False))
    calls, tokens = (sum(getattr(each.usage, name) for each in outcomes) for name in ("model_calls", "total_tokens"))
    by_grounding = sum(each.marked and each.status == "completed" for each in wrong)
    print(
        f"{label}: {share(len(right), len(outcomes))} right. Marked: {sum(each.marked for each in wrong)} of "
        f"{len(wrong)} wrong ({by_grounding} by grounding alone), "
        f"{sum(each.marked for each in right)} of {len(right)} right. "
        f"For a request: {calls / len(outcomes):.1f} model calls, {tokens / len(outcomes):,.0f} tokens.",
        flush=True,
    )


async def report(label: str, scored: AsyncIterator[Outcome]) -> list[Outcome]:
    """Prints each outcome as it comes, since these runs are slow, and then the summary."""
    outcomes = []
    async for outcome in scored:
        outcomes.append(outcome)
        verdict = ("right" if outcome.right else "WRONG") + ", marked" * outcome.marked
        print(f"  {outcome.id} {verdict}: {one_line(outcome.got, 200)}", flush=True)
    summarise(label, outcomes)
    return outcomes
