"""The short form in which a small model writes one action, as in `{"calculate": "17 * 3"}`. Each token costs time."""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator_agents.asking import schemas
from orchestrator_agents.models.decisions import CONTROL_PARAM, read_decision
from orchestrator_agents.models.reading import Reading, Unreadable, read_object
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.decision import Decision


def schema(action: str, params: Schema, **first: Schema) -> Schema:
    name = _sole(params)
    return schemas.closed(**first, **{action: params["properties"][name] if name else params})


def shortened(action: str, params: JsonObject, manuals: Sequence[Manual]) -> JsonObject:
    name = _sole_params(manuals).get(action)
    return {action: params.get(name) if name else params}


def read(content: str | None, manuals: Sequence[Manual]) -> Reading[Decision]:
    """Either form. In the short one, the result of a query or an expression is the answer."""
    sole = _sole_params(manuals)
    try:
        return read_decision(content)
    except Unreadable as usual:
        try:
            found = read_object(content, sole)
            (action,) = found.value.keys() - {"thought"}
        except (Unreadable, ValueError):
            raise usual from None
    name, value = sole[action], found.value[action]
    final = action == "calculate" or any(manual.takes_sql for manual in manuals if manual.name == action)
    usual_form = {"action": action, "params": {name: value} if name else value, "final": final}
    reading = read_decision(to_text(usual_form | {"thought": found.value.get("thought")}))
    return Reading(reading.value, [*found.repairs, *reading.repairs])


def _sole_params(manuals: Sequence[Manual]) -> dict[str, str | None]:
    return {manual.name: _sole(manual.parameters) for manual in manuals} | CONTROL_PARAM


def _sole(params: Mapping[str, Any]) -> str | None:
    names = list(params.get("properties", ()))
    return names[0] if len(names) == 1 else None
