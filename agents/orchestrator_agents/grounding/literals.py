"""Checks that the values in a small model's calls come from the request or the evidence, in any language."""

import calendar
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from orchestrator_agents.models.reading import Reading
from orchestrator_capabilities.params.coercion import takes_date
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.decision import Decision, MakeCalls, ProposedCall
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.selection import Selection

_IDENTIFIER = re.compile(r"(?=.*[0-9@])[!-~]+")
_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)")


class Known:
    """All that a task's values may come from."""

    def __init__(self, texts: list[str], selection: Selection) -> None:
        specialist = selection.specialists[0]
        shown = [specialist.instructions, *(guide.notes for guide in selection.guides.values())]
        given = [*texts, *shown]
        self._given = "\n".join(given)
        self._text = self._given.casefold()
        self.said = set(terms("\n".join(texts)))
        """The terms of the request and of results, without what the model was only shown."""
        self._terms = self.said.union(*map(terms, shown))
        self._described = to_text([manual.parameters for manual in selection.manuals]).casefold()
        self._only_reads = all(manual.effect == "read" for manual in selection.manuals)
        # Not the instructions' number words: "make one call" gives no 1.
        self._figures = figures("\n".join(given)) + spelled_figures(" ".join(texts))

    def holds(self, text: str) -> bool:
        if date := _DATE.fullmatch(text):
            return text in self._text or self._holds_date(*map(int, date.groups()))
        if (stated := figures(text)) and stated[0].text == text:
            # In 298K the letter may be a unit, and no scale. No side effect rests on that reading.
            is_bare = self._only_reads and re.search(rf"(?<![\w.,]){re.escape(text)} ?[a-z]", self._text)
            return bool(is_bare) or any(stated[0].stands_for(figure) for figure in self._figures)
        if text.casefold() in self._text or is_identifier(text):
            return text.casefold() in self._text
        return text.casefold() in self._described or not self._terms.isdisjoint(terms(text))

    def _holds_date(self, year: int, month: int, day: int) -> bool:
        """One that was said in another form. Beside its year, the month may be any word, and stand for its two ends."""
        said = Counter(int(digits) for digits in re.findall(r"\d{1,4}", _DATE.sub(" ", self._text)))
        if year in said:
            return day in {*said, 1, calendar.monthrange(year, month)[1]}
        in_words = f"-{month:02}-{day:02}" in (figure.value for figure in figures(self._given, yearless=True))
        return f"{year}-" in self._text and (in_words or Counter([month, day]) <= said)


def is_identifier(value: Json) -> bool:
    """A number, date, code or address, as against words."""
    return not isinstance(value, list | dict) and bool(_IDENTIFIER.fullmatch(str(value)))


def without_inventions(reading: Reading[Decision], known: Known, selection: Selection, goal: str) -> Reading[Decision]:
    """A schema forces a value for each required param. Drop an identifier from nowhere, so that a person is asked.

    The rest is doubted instead. Words may be a translation, and without an optional param the call means another thing.
    """
    act = reading.value.act
    if not isinstance(act, MakeCalls):
        return reading
    calls: list[ProposedCall] = []
    repairs = list(reading.repairs)
    for call in act.calls:
        required = _schema_of(call, selection).get("required", ())
        free = {name: value for name, value in free_params(call, selection).items() if name in required}
        dropped = [name for name, value in free.items() if is_identifier(value) and not known.holds(str(value))]
        if dropped and calls and _is_named(calls[0].action, goal) and not _is_named(call.action, goal):
            repairs.append(f"dropped a call to {call.action}, which the goal neither names nor has the values for")
            continue
        repairs += [f"dropped {call.action}'s {name}, which is not in the request or the evidence" for name in dropped]
        calls.append(
            ProposedCall(action=call.action, params={k: v for k, v in call.params.items() if k not in dropped})
        )
    return Reading(reading.value.model_copy(update={"act": act.model_copy(update={"calls": calls})}), repairs)


def deeds_named(manuals: Sequence[Manual], goal: str) -> list[Manual]:
    """The side effects that the goal names, or else all. "Booking" does not name `credit_booking(booking_id)`."""
    deeds, asked = [manual for manual in manuals if manual.effect != "read"], set(terms(goal))
    params = {manual.name: cast(JsonObject, manual.parameters.get("properties", {})) for manual in deeds}
    keys = {name: [each for each in params[name] if len(terms(each)) > 1] for name in params}
    return [m for m in deeds if asked.intersection(terms(m.name)).difference(*map(terms, keys[m.name]))] or deeds


def _is_named(action: str, goal: str) -> bool:
    return not set(terms(action)).isdisjoint(terms(goal))


def _schema_of(call: ProposedCall, selection: Selection) -> Any:
    return next((manual.parameters for manual in selection.manuals if manual.name == call.action), {})


def free_params(call: ProposedCall, selection: Selection) -> dict[str, Json]:
    """The params of a user's function whose values the model chose freely: no option, default, or day in words."""
    is_a_query = any(manual.takes_sql for manual in selection.manuals if manual.name == call.action)
    if is_a_query or call.action in (
        "calculate",
        "search_documents",
        "read_document",
        "list_documents",
        "write_report",
    ):
        return {}
    schema = _schema_of(call, selection)
    return {
        name: value
        for name, value in call.params.items()
        if not (takes_date(schema, name) and not _DATE.fullmatch(str(value)))
        and not re.search(r'"(?:enum|const|\$ref)"', to_text(spec := schema.get("properties", {}).get(name, {})))
        and value != spec.get("default")
    }
