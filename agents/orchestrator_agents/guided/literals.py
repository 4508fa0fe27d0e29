"""Checks that the values in a small model's calls come from the request or the evidence, in any language."""

import re
import unicodedata
from typing import Any

from orchestrator_agents.models.reading import Reading
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.decision import Decision, MakeCalls, ProposedCall
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.selection import Selection

_IDENTIFIER = re.compile(r"\S*[\d@]\S*", re.ASCII)
_DATE = re.compile(r"(\d{4})-\d\d-0?(\d+)")


class Known:
    """All that a task's values may come from."""

    def __init__(self, texts: list[str], selection: Selection) -> None:
        specialist = selection.specialists[0]
        given = [*texts, specialist.instructions, *(guide.notes for guide in selection.guides.values())]
        self._text = "\n".join(given).casefold()
        self._terms = set(terms("\n".join(given)))
        numerals = (
            f"{unicodedata.numeric(letter):g}"
            for letter in set(self._text)
            if letter.isnumeric() and not letter.isascii()
        )
        self._figures = figures(" ".join([*given, *numerals])) + spelled_figures(self._text)

    def holds(self, value: Json) -> bool:
        if isinstance(value, list | dict):
            return all(map(self.holds, value.values() if isinstance(value, dict) else value))
        if value is None or isinstance(value, bool):
            return True
        text = str(value)
        if date := _DATE.fullmatch(text):  # its month may have been a word
            return all(re.search(rf"(?<!\d)0?{part}(?!\d)", self._text) for part in date.groups())
        if [figure.text for figure in figures(text)] == [text]:
            return any(figures(text)[0].stands_for(figure) for figure in self._figures)
        if text.casefold() in self._text or _IDENTIFIER.fullmatch(text):
            return text.casefold() in self._text
        return not self._terms.isdisjoint(terms(text))


def without_inventions(reading: Reading[Decision], known: Known, selection: Selection) -> Reading[Decision]:
    """A schema forces a value for each required param. Drop numbers and identifiers from nowhere, so a person is asked.

    Words stay, since they may be a translation or a message that the model composed. They are doubted instead.
    """
    act = reading.value.act
    if not isinstance(act, MakeCalls):
        return reading
    calls, repairs = [], list(reading.repairs)
    for call in act.calls:
        free = free_params(call.action, call.params, selection)
        dropped = [name for name, value in free.items() if _IDENTIFIER.fullmatch(str(value)) and not known.holds(value)]
        repairs += [f"dropped {call.action}'s {name}, which is not in the request or the evidence" for name in dropped]
        calls.append(
            ProposedCall(action=call.action, params={k: v for k, v in call.params.items() if k not in dropped})
        )
    return Reading(reading.value.model_copy(update={"act": act.model_copy(update={"calls": calls})}), repairs)


def free_params(action: str, params: dict[str, Json], selection: Selection) -> dict[str, Json]:
    """The params of a user's function whose values the model chose freely: no option, default, or day in words."""
    manual: Manual | None = next((manual for manual in selection.manuals if manual.name == action), None)
    if not manual or action in ("sql", "calculate", "search_documents", "read_document", "write_report"):
        return {}
    schema: Any = manual.parameters
    return {
        name: value
        for name, value in params.items()
        if not (takes_date(schema, name) and not _DATE.fullmatch(str(value)))
        and not re.search(r'"(?:enum|const|\$ref)"', to_text(spec := schema.get("properties", {}).get(name, {})))
        and value != spec.get("default")
    }
