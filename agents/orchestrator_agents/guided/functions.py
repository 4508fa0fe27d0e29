"""Which of the user's functions a goal is about, by the words that they share."""

import re
from collections.abc import Sequence

from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.figures import figures

_ROOT = 5
"""Letters of a term that are compared, so that "capacitor" finds `capacitance`."""
_ANY_FUNCTION = (
    "calculate compute find get fetch retrieve provide return give look search determine check know need want like "
    "specific specified given particular certain based using use information detail data value number list name "
    "one two first last also help object type string integer description title default optional new"
)
VAGUE = {f"{term}?" for term in terms(_ANY_FUNCTION)}
_CURRENCY = re.compile(
    r"\b(?:(?i:euro|dollar|pound|yen|yuan|rupee|franc|peso)|USD|EUR|GBP|JPY|CNY|INR|CHF|[AC][AU]D)(?=s?\b)"
)
_PLACES_FOR_A_DATE = frozenset(terms("date day since time yyyy"))
_ENOUGH = 0.5
_CLOSE = 0.7


def roots(text: str) -> set[str]:
    """Words that any function could have stay whole, so that "integer" doesn't take "integral" with it."""
    return {f"{term}?" if f"{term}?" in VAGUE else term[:_ROOT] for term in terms(text) if not term.isdigit()}


def relevance(goal: str, manuals: Sequence[Manual]) -> dict[str, float]:
    """Of those that share a telling word with the goal, best first. A name counts most, and a param least."""
    converts = len({currency[:3].lower() for currency in _CURRENCY.findall(goal)}) > 1
    wanted = roots(goal + " currency" * converts)
    held = [_weights(manual, wanted) for manual in manuals]
    scores = {
        manual.name: sum(weight / sum(root in other for other in held) ** 0.5 for root, weight in own.items())
        - 0.1 * len(roots(manual.name) - wanted - VAGUE)
        for manual, own in zip(manuals, held, strict=True)
        if max(own.values(), default=0) >= _ENOUGH
    }
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def likeliest(goal: str, manuals: Sequence[Manual]) -> list[Manual]:
    """The best, and those about as good, for a model to choose among."""
    scores = relevance(goal, manuals)
    close = [name for name, score in scores.items() if score >= _CLOSE * max(scores.values())][:3]
    likely = [manual for manual in manuals if manual.name in close]
    # Of two that are much alike, the one with no place for the goal's date would answer for another day.
    has_date = any(isinstance(figure.value, str) for figure in figures(goal))
    return [m for m in likely if has_date and _PLACES_FOR_A_DATE.intersection(terms(to_text(m.parameters)))] or likely


def is_named(goal: str, manual: Manual) -> bool:
    """Whether the goal has most of the telling words of its name."""
    name = roots(manual.name) - VAGUE
    return len(name & roots(goal)) * 2 > len(name)


def _weights(manual: Manual, wanted: set[str]) -> dict[str, float]:
    places = ((to_text(manual.parameters.get("properties", {})), 0.3), (manual.description, 1), (manual.name, 2))
    return {root: weight * (0.05 if root in VAGUE else 1) for text, weight in places for root in roots(text) & wanted}
