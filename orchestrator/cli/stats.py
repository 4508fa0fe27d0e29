"""How each model does in each role, counted from the journal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.messages import Message
from orchestrator_contracts.model import Reply, Verdict


@dataclass
class _Tally:
    replies: list[Reply] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    tasks: set[tuple[str, str]] = field(default_factory=set)


def tally(runs: Iterable[Sequence[Message]]) -> list[JsonObject]:
    """One row for each model and agent."""
    tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    steps: dict[tuple[str, str], int] = defaultdict(int)
    for messages in runs:
        by_key = {message.key: message.payload for message in messages}
        for message in messages:
            if message.kind == "decision" and message.task:
                steps[message.run_id, message.task] += 1
            if isinstance(reply := message.payload, Reply):
                counted = tallies[reply.model, message.recipient]
                counted.replies.append(reply.model_copy(update={"content": None, "reasoning": None}))
                if isinstance(verdict := by_key.get(message.key.removesuffix("reply") + "verdict"), Verdict):
                    counted.verdicts.append(verdict)
                if message.task and message.recipient != "classifier":
                    counted.tasks.add((message.run_id, message.task))
    return [{"model": model, "agent": agent, **_row(tallies[model, agent], steps)} for model, agent in sorted(tallies)]


def _row(counted: _Tally, steps: dict[tuple[str, str], int]) -> JsonObject:
    replies = counted.replies
    first_tries = [not verdict.errors for verdict in counted.verdicts if verdict.attempt == 1]
    costs = [reply.cost for reply in replies if reply.cost is not None]
    return {
        "calls": len(replies),
        "first_try_valid": round(sum(first_tries) / len(first_tries), 3) if first_tries else None,
        "repaired": sum(bool(verdict.repairs) for verdict in counted.verdicts),
        "rejected": sum(bool(verdict.errors) for verdict in counted.verdicts),
        "retries": sum(len(reply.retried) for reply in replies),
        "failed": sum(reply.error is not None for reply in replies),
        "steps_per_task": round(sum(steps[task] for task in counted.tasks) / len(counted.tasks), 1)
        if counted.tasks
        else None,
        "tokens": sum(reply.input_tokens + reply.output_tokens for reply in replies),
        "cost": round(sum(costs), 6) if costs else None,
        "median_ms": round(median(reply.latency_ms for reply in replies)),
    }
