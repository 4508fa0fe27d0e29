"""A file of requests, each with what is expected of it. All of it is checked before anything runs."""

import json
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from orchestrator.evaluation.batch import read_lines
from orchestrator_contracts.base import Contract, JsonObject, explain
from orchestrator_contracts.canonical import digest, one_line, plain, to_text
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.request import MAX_TEXT
from orchestrator_contracts.results import RunStatus

MAX_CASES = 10_000
MAX_MEGABYTES = 50
_EXPECTATIONS = ("values", "answer", "answers", "status", "calls")
_EXAMPLE = 'Each line is like {"id": "a", "request": "How many...?", "gold": {"values": [3]}}.'


def _checked_value(value: object) -> object:
    if not isinstance(value, int | float | str) or not str(value).strip():
        raise ValueError("give a number, or text that is not empty")
    return to_text(value) if isinstance(value, bool) else value


def _lowered(fields: Any) -> Any:
    """Cases are written by people, so keys may be in any letter case."""
    return {key.strip().lower(): value for key, value in fields.items()} if isinstance(fields, dict) else fields


Expected = Annotated[int | float | str, BeforeValidator(_checked_value)]


class ExpectedCall(Contract):
    action: str
    params: JsonObject = {}
    """The call may have more."""


class Gold(Contract):
    """Everything that is given must hold."""

    model_config = ConfigDict(extra="ignore")

    values: list[Expected] = []
    """All of these, from any task."""
    answer: Expected | None = None
    """The last task's last figure; or text that it holds."""
    answers: list[Expected] = []
    """Any one of these, from any task."""
    status: RunStatus | None = None
    calls: list[Annotated[ExpectedCall, BeforeValidator(_lowered)]] | None = None
    """Each of these, among others. Empty, no call at all."""
    tolerance: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Unset, what rounding explains."""
    max_chars: int | None = Field(default=None, gt=0)
    """Of the whole answer, since a dumped table holds any value."""

    @property
    def expects_content(self) -> bool:
        return bool(self.values or self.answers) or self.answer is not None

    @field_validator("status", mode="before")
    @classmethod
    def _in_any_case(cls, status: Any) -> Any:
        return status.strip().lower() if isinstance(status, str) else status

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not (self.expects_content or self.status or self.calls is not None):
            raise ValueError(f"it expects nothing, so give one of {', '.join(_EXPECTATIONS)}")
        return self


class Case(Contract):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    request: str = Field(min_length=1, max_length=MAX_TEXT)
    id: str = Field(min_length=1)
    gold: Gold


def read_cases(path: Path, **defaults: float | None) -> list[Case]:
    """`defaults` stand in where a case's gold gives no `tolerance` or `max_chars`."""
    if path.is_file() and path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise InputError(f"'{path}' is over {MAX_MEGABYTES} MB. Split it.")
    lines = [(number, line) for number, line in enumerate(read_lines(path), 1) if line]
    if not 0 < len(lines) <= MAX_CASES:
        raise InputError(f"'{path}' has {len(lines):,} lines of cases, and may have 1 to {MAX_CASES:,}. {_EXAMPLE}")
    defaults = {key: value for key, value in defaults.items() if value is not None}
    cases, first_on = [], dict[str, int]()
    for number, line in lines:
        try:
            cases.append(case := _case(line, defaults))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {one_line(_problem(error), 600)}. {_EXAMPLE}") from None
        if (first := first_on.setdefault(case.id, number)) != number:
            name = one_line(case.id, 100)
            raise InputError(f"{path}, line {number}: line {first} is also the case '{name}'. Give each its own id.")
    return cases


def select(cases: list[Case], only: Sequence[str] = (), sample: int | None = None) -> list[Case]:
    """A sample goes by the ids' hashes, so it is the same each time, and a larger one holds a smaller one."""
    ids = {case.id for case in cases}
    if unknown := [name for name in only if name not in ids]:
        raise InputError(f"No case has the id '{unknown[0]}'.{suggest(unknown[0], ids)}")
    chosen = set(sorted(set(only) or ids, key=digest)[:sample])
    return [case for case in cases if case.id in chosen]


def _case(line: str, defaults: dict[str, Any]) -> Case:
    if line.startswith("["):
        raise ValueError("this is a JSON array, so write its items one on each line, with no commas between them")
    if not isinstance(data := plain(json.loads(line, parse_constant=_refuse)), dict):
        raise ValueError("it is not a JSON object")
    fields = _lowered(data)
    if not isinstance(fields.get("gold"), dict):
        raise ValueError('it needs an object under "gold"')
    if (request := fields.get("request", fields.get("query"))) is None:
        raise ValueError('it needs text under "request" or "query"')
    gold = defaults | _lowered(fields["gold"])
    # Ignored, it would let the case pass unchecked.
    if misplaced := [key for key in _EXPECTATIONS if key in fields and key not in gold]:
        raise ValueError(f'move "{misplaced[0]}" into "gold", or rename it')
    for key in sorted(gold.keys() - Gold.model_fields.keys()):
        if meant := get_close_matches(key, Gold.model_fields, n=1, cutoff=0.8):
            raise ValueError(f'"gold" has no key "{key}", so write "{meant[0]}", or a name less like it')
    return Case.model_validate({"id": fields.get("id", request), "request": request, "gold": gold})


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number that JSON allows")


def _problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not one whole JSON object ({error.msg}: column {error.colno})"
    return "; ".join(explain(error)) if isinstance(error, ValidationError) else str(error)
