"""Code's check on the calls that a small model decides on: each param must come from somewhere."""

import re
from typing import Any

from orchestrator_agents.history import Work
from orchestrator_agents.models.reading import Reading
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.decision import Decision, MakeCalls, ProposedCall
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.selection import Selection

_SWITCHES = frozenset(terms("include is has use with show return"))


def without_inventions(reading: Reading[Decision], work: Work, selection: Selection) -> Reading[Decision]:
    """The schema forces a value for each required param. Drop those that come from nowhere, so a person is asked."""
    if not isinstance(reading.value.act, MakeCalls):
        return reading
    known = work.known()
    calls, repairs = [], list(reading.repairs)
    for call in reading.value.act.calls:
        manual = next((manual for manual in selection.manuals if manual.name == call.action), None)
        params = dict(call.params)
        for name, value in call.params.items():
            if manual and manual.name not in selection.guides and _invented(value, name, manual, known):
                del params[name]
                repairs.append(f"dropped {call.action}'s {name}, which is not in the goal or the evidence")
        calls.append(ProposedCall(action=call.action, params=params))
    return Reading(reading.value.model_copy(update={"act": MakeCalls(calls=calls)}), repairs)


def _invented(value: Json, name: str, manual: Manual, known: str) -> bool:
    schema: Any = manual.parameters
    spec, words = schema.get("properties", {}).get(name, {}), set(terms(known))
    is_optional = name not in schema.get("required", ())
    if isinstance(value, bool) or re.search(r'"(?:enum|\$ref)"', to_text(spec)):
        said = terms(name if isinstance(value, bool) else f"{name} {value}")
        return is_optional and not isinstance(value, dict) and not words.intersection(said) - _SWITCHES
    if takes_date(manual.parameters, name):
        return str(value) not in known.lower() and value not in [figure.value for figure in figures(known)]
    if isinstance(value, int | float):
        stated = figures(known) + spelled_figures(known)
        return not any(claim.stands_for(figure) for claim in figures(str(value)) for figure in stated)
    if isinstance(value, list):
        return is_optional and not words.intersection(terms(to_text(value)))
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
