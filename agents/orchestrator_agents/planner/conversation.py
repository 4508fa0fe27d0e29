"""A conversation as the planner is told it: the last few turns, and a bounded summary of those before."""

from collections.abc import Sequence

from orchestrator_contracts.canonical import one_line, shorten
from orchestrator_contracts.request import Exchange, Memory
from orchestrator_contracts.results import Run

RECENT_TURNS = 3
SUMMARISED_TURNS = 10


def recall(runs: Sequence[Run]) -> Memory:
    """From the conversation's runs, oldest first. Code writes the summary, so it costs no call and invents nothing."""
    recent, older = runs[-RECENT_TURNS:], runs[:-RECENT_TURNS][-SUMMARISED_TURNS:]
    return Memory(
        recent=[_exchange(run) for run in recent],
        summary="\n".join(f"- {one_line(run.request, 90)} => {one_line(run.answer, 110)}" for run in older),
    )


def _exchange(run: Run) -> Exchange:
    goals = [one_line(task.goal, 200) for task in run.tasks[:8] if not task.superseded]
    supported = [claim.text for task in run.tasks if not task.doubts for claim in task.figures if claim.evidence]
    answer = shorten(run.answer, 1_000)
    return Exchange(request=one_line(run.request, 600), goals=goals, answer=answer, figures=supported[:100])
