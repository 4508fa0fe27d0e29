"""What many outcomes come to, the file that keeps them, and how two such files differ."""

from collections.abc import Sequence
from math import sqrt
from pathlib import Path

from pydantic import ValidationError

from orchestrator.evaluation.batch import read_lines
from orchestrator.evaluation.scoring import Outcome
from orchestrator_contracts.base import Contract
from orchestrator_contracts.errors import InputError


class Summary(Contract):
    total: int
    right: int
    interval: tuple[float, float]
    """Of the share that is right: Wilson's, at 95%."""
    wrong_marked: int
    right_marked: int
    model_calls_per_case: float
    tokens_per_case: float
    reused: int = 0


class Results(Contract):
    summary: Summary
    outcomes: list[Outcome]


class Change(Contract):
    id: str
    before: Outcome | None
    after: Outcome | None


class Comparison(Contract):
    fixed: list[Change]
    broken: list[Change]
    only_before: list[Change]
    only_after: list[Change]
    unchanged: int


def wilson(right: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share, which stays honest for few cases and near 0 or 1."""
    if not total:
        return 0.0, 1.0
    z = 1.959964
    centre, spread = right + z * z / 2, z * sqrt(right * (total - right) / total + z * z / 4)
    low, high = (round(abs(centre + side * spread) / (total + z * z), 4) for side in (-1, 1))
    return low, high


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    total, right = len(outcomes), sum(each.right for each in outcomes)
    return Summary(
        total=total,
        right=right,
        interval=wilson(right, total),
        wrong_marked=sum(each.marked and not each.right for each in outcomes),
        right_marked=sum(each.marked and each.right for each in outcomes),
        reused=sum(each.reused for each in outcomes),
        model_calls_per_case=round(sum(each.usage.model_calls for each in outcomes) / (total or 1), 2),
        tokens_per_case=round(sum(each.usage.total_tokens for each in outcomes) / (total or 1), 2),
    )


def compare(before: Sequence[Outcome], after: Sequence[Outcome]) -> Comparison:
    old, new = ({each.id: each for each in outcomes} for outcomes in (before, after))
    changes = [Change(id=name, before=old.get(name), after=new.get(name)) for name in new | old]
    both = [(change, change.after.right - change.before.right) for change in changes if change.before and change.after]
    return Comparison(
        fixed=[change for change, gain in both if gain > 0],
        broken=[change for change, gain in both if gain < 0],
        only_before=[change for change in changes if not change.after],
        only_after=[change for change in changes if not change.before],
        unchanged=sum(gain == 0 for _, gain in both),
    )


def read_outcomes(path: Path) -> list[Outcome]:
    try:
        return Results.model_validate_json("\n".join(read_lines(path)), extra="ignore").outcomes
    except ValidationError:
        raise InputError(f"'{path}' is not a results file. `orchestrator eval CASES --out FILE` writes one.") from None
