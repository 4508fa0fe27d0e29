"""Code's check on the calls that a small model decides on: each param must come from somewhere."""

import re
from typing import Any

from orchestrator_agents.facts import leaves
from orchestrator_agents.history import Work
from orchestrator_agents.models.reading import Reading
from orchestrator_agents.runtime import Called
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.decision import Decision, MakeCalls, ProposedCall
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.selection import Selection

_FOLLOWS_FROM_A_PLACE = frozenset(terms("state country region county province continent currency language timezone"))
_MAY_LIST = re.compile(r"\b(?:and|or|all|every|through|[A-Z]\w+ to)\b|[,&]")
_SWITCHES = frozenset(terms("include is has use with show return"))


def without_inventions(reading: Reading[Decision], work: Work, selection: Selection) -> Reading[Decision]:
    """The schema forces a value for each required param. Drop those that come from nowhere, so a person is asked."""
    if not isinstance(reading.value.act, MakeCalls):
        return reading
    calls, repairs = [], list(reading.repairs)
    for call in reading.value.act.calls:
        if call.action not in selection.guides:
            said = {name: _as_said(value, work.known()) for name, value in call.params.items()}
            manual = _manual(call.action, selection)
            if manual and manual.effect == "read" and not _MAY_LIST.search(work.goal):
                said = {name: _named_items(value, work.known()) for name, value in said.items()}
            repairs += [
                f"put {call.action}'s {name} as the goal says it" for name in said if said[name] != call.params[name]
            ]
            call = call.model_copy(update={"params": said})
        dropped = _unknown(call.action, call.params, work.known(), selection)
        if _may_be_inferred(call, dropped, selection):
            dropped = [name for name in dropped if not _is_required(name, call.action, selection)]
        repairs += [f"dropped {call.action}'s {name}, which is not in the goal or the evidence" for name in dropped]
        calls.append(
            ProposedCall(action=call.action, params={k: v for k, v in call.params.items() if k not in dropped})
        )
    return Reading(reading.value.model_copy(update={"act": MakeCalls(calls=calls)}), repairs)


def _as_said(value: Json, known: str) -> Json:
    """A date that was given without its year goes in the user's words, since the model would make a year up."""
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value) and value[:4] not in known:
        return next((date.text for date in figures(known, yearless=True) if date.value == value[4:]), value)
    return value


def _named_items(value: Json, known: str) -> Json:
    """Asked about one thing, a small model fills a list with more of its kind."""
    if not isinstance(value, list):
        return value
    words = set(terms(known))
    return [item for item in value if not _is_words(item) or words.intersection(terms(str(item)))] or value


def inferred(called: Called, work: Work, selection: Selection) -> list[str]:
    """The required words of a call that were the model's own idea. Its result may echo them, and so is no source."""
    action = called.call.action
    words: JsonObject = {name: value for name, value in called.call.params.items() if _is_words(value)}
    unknown = _unknown(action, words, work.known(besides=called), selection)
    return [name for name in unknown if _is_required(name, action, selection)]


def _unknown(action: str, params: JsonObject, known: str, selection: Selection) -> list[str]:
    """The params of one of the user's functions that are not in the `known` text."""
    manual = _manual(action, selection)
    if not manual or action in selection.guides:
        return []
    return [name for name, value in params.items() if _invented(value, name, manual, known)]


def _may_be_inferred(call: ProposedCall, unknown: list[str], selection: Selection) -> bool:
    """A read may go ahead with one word that follows from the others, as a state does from its city. It is marked."""
    manual = _manual(call.action, selection)
    needed = [name for name in unknown if _is_required(name, call.action, selection)]
    if not manual or manual.effect != "read" or len(needed) != 1 or len(call.params) == len(unknown):
        return False
    return _is_words(call.params[needed[0]]) and bool(_FOLLOWS_FROM_A_PLACE.intersection(terms(needed[0])))


def _is_words(value: Json) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[^\W\d_]+(?: [^\W\d_]+)*", value))


def _manual(action: str, selection: Selection) -> Manual | None:
    return next((manual for manual in selection.manuals if manual.name == action), None)


def _is_required(name: str, action: str, selection: Selection) -> bool:
    manual = _manual(action, selection)
    required = manual.parameters.get("required") if manual else None
    return isinstance(required, list) and name in required


def _invented(value: Json, name: str, manual: Manual, known: str) -> bool:
    schema: Any = manual.parameters
    spec, words = schema.get("properties", {}).get(name, {}), set(terms(known))
    is_optional = name not in schema.get("required", ())
    if isinstance(value, bool) or re.search(r'"(?:enum|\$ref)"', to_text(spec)):
        said = terms(name if isinstance(value, bool) else f"{name} {value}")
        is_said = {term[:4] for term in said if term not in _SWITCHES} & {term[:4] for term in words}
        return is_optional and not isinstance(value, dict) and not is_said
    if takes_date(manual.parameters, name):
        return str(value) not in known.lower() and value not in [figure.value for figure in figures(known)]
    if isinstance(value, int | float):
        stated = figures(known) + spelled_figures(known)
        return not any(claim.stands_for(figure) for claim in figures(str(value)) for figure in stated)
    if isinstance(value, list):
        listed = set(terms(" ".join(leaves(value))))
        return len(listed - words) * 2 >= len(listed) if is_optional else bool(listed) and not listed & words
    if (
        not isinstance(value, str)
        or (value.casefold() in known.casefold() and value)
        or words.intersection(terms(value))
    ):
        return False
    # "EUR" for euros, and "GB" for Great Britain.
    initials = "".join(word[0] for word in re.findall(r"\b[A-Z]\w*", known))
    is_short_form = (
        value.isupper() and len(value) < 5 and (value[:2] in initials or value[:2].lower() in {w[:2] for w in words})
    )
    return is_optional or not is_short_form
