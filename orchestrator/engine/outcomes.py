"""A task's outcome as its result. A fan-out's is made of its items', and one that fails spares the others."""

from orchestrator_agents.executor.result import Finished
from orchestrator_contracts.cuts import Cut, inherited
from orchestrator_contracts.results import Failure, Grounding, TaskResult

_STATUSES = {"need": "skipped", "branch": "skipped", "cancelled": "cancelled"}


def ended(blank: TaskResult, outcome: Finished | Failure) -> TaskResult:
    if isinstance(outcome, Finished):
        changes = {"status": "completed", "value": outcome.value, "note": outcome.note, "cut": outcome.cut}
        result = blank.model_copy(update=changes | dict(outcome.grounding, formats=outcome.formats))
        return ended(result, outcome.failure) if outcome.failure else result
    said_in = "note" if outcome.cause == "branch" else "error"
    status = _STATUSES.get(outcome.cause, "failed")
    return blank.model_copy(update={"status": status, "cause": outcome.cause, said_in: outcome.detail})


def merged(blank: TaskResult, items: list[TaskResult]) -> TaskResult:
    """Its value is the values of the items that completed."""
    blank = blank.model_copy(update={"items": items})
    done = blank.finished_items
    if done or not items:
        verdicts = [item.grounded for item in done if item.grounded is not None]
        grounding = Grounding(
            grounded=all(verdicts) if verdicts else None,
            figures=[claim for item in done for claim in item.figures],
            sources=list(dict.fromkeys(source for item in done for source in item.sources)),
            conflicts=list(dict.fromkeys(conflict for item in done for conflict in item.conflicts)),
            doubts=list(dict.fromkeys(doubt for item in done for doubt in item.doubts)),
        )
        blank = ended(blank, Finished([item.value for item in done], grounding, cut=inherited(i.cut for i in done)))
    if failed := [item for item in items if item.status != "completed" and not item.not_taken]:
        count = f"{len(failed)} of {len(items)} items did not complete."
        cause = "call" if done and failed[0].cause == "need" else failed[0].cause or "call"
        blank = ended(blank, Failure(cause=cause, detail=f"{count} {failed[0].id}: {failed[0].error}"))
        return blank.model_copy(update={"cut": Cut(reason=f"In {blank.id}, {count}")}) if done else blank
    return blank if done or not items else ended(blank, Failure(cause="branch", detail="No item met its condition."))


def finished_part(result: TaskResult) -> TaskResult:
    """A fan-out as a later plan has it, whose planner was told of the items that failed."""
    if result.status == "completed" or not result.finished_items:
        return result
    return merged(result.model_copy(update={"error": None, "cause": None}), result.finished_items)
