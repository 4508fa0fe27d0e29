"""A result's value as text for a person."""

from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import one_line, sole, to_text

MAX_ROWS = 25


def render(value: Json) -> str:
    value = sole(value)
    if isinstance(value, list):
        rows = [render(row) for row in value[:MAX_ROWS]]
        rest = ["… (the rest are in the JSON result)"] if len(value) > MAX_ROWS else []
        return "; ".join(rows + rest) or "none"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_cell(item)}" for key, item in value.items()) or "none"
    return _cell(value)


def _cell(value: Json) -> str:
    return "none" if value is None else value if isinstance(value, str) else to_text(value)


def labelled(goal: str, text: str) -> str:
    goal = one_line(goal, 200)
    return f"{goal} {text}" if goal.endswith(("?", "？", ":")) else f"{goal.rstrip('.。')}: {text}"
