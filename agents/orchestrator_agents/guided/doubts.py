"""Why a small model's answer may be to another question than its goal, although it has a source."""

import re
from collections.abc import Iterator

from orchestrator_agents.facts import leaves
from orchestrator_agents.guided import wording
from orchestrator_agents.guided.deciding import quote_from
from orchestrator_agents.guided.inventions import inferred
from orchestrator_agents.history import Work
from orchestrator_capabilities.documents.quoting import Quote
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.selection import Selection

_SURE_SHARE = 0.33
_NAME = re.compile(r"(?:to|in|for|from|at) (?:the )?([A-Z]\w+)")
_KIND_OF_THING = re.compile(r"\b(?:for|on|of) an? ([a-z]+) ([a-z]+)(?=[.,?]|$)")
_TOTAL = wording.words(r"would .*(?:cost|owe|pay)|total|altogether|together|payable|overall|(?:add up|come) to")
_HOW_MUCH = wording.words(r"how (?:many|much)|the (?:size|number|amount)|what (?:does|would) .* cost")
_ASKS_A_NAME = wording.words(r"^(?:who|where|name the|what(?:'s| is| was) the (?:name|title))")
_ASKS_AN_AMOUNT = wording.words(
    r"^how much (?:\w+ ){0,3}(?:owed?|due|pa(?:y|id))|would (?:\w+ ){0,4}(?:have been|come to)"
)
_ASKS_MONEY = wording.words("fees?|charges?|costs?|price|bill|owe|pay")
_MONEY_OR_SHARE = re.compile(r"[$€£¥%]|\d\.\d\d\b|\b[A-Z]{3}\b|(?i:euro|dollar|pound|cent|pence|cost|fee|charge|pay)")
_FOR_EACH = wording.words(r"per|each|every|percent off?|\d+% off?|a month")


def doubts(work: Work, selection: Selection) -> Iterator[str]:
    for called in work.successes():
        if (guide := selection.guides.get(called.call.action)) and guide.doubt:
            yield guide.doubt
        yield from (f"the request does not give the {name}" for name in inferred(called, work, selection))
    yield from _about_side_effects(work)
    for last in work.successes()[-1:]:
        if selection.specialists[0].quotes and (quote := quote_from(work, last.observation)):
            yield from _about_a_quote(quote, work.goal)
        elif last.call.action == "sql":
            yield from _about_a_query(sole(last.observation.value), work)
        elif last.call.action == "calculate" and re.fullmatch(r"-?[\d.]+", str(last.call.params["expression"])):
            yield "no calculation led to it"
        elif last.call.action == "calculate" and _ASKS_MONEY.search(work.goal):
            rates = [str(each.value) for each in work.inputs if each.goal.startswith("Look up:")]
            if rates and not any(map(_MONEY_OR_SHARE.search, rates)):
                yield "the sentence that it rests on gives no price or percentage"


def _about_side_effects(work: Work) -> Iterator[str]:
    """One call for "pay invoices 7 and 8" must not read as if both were paid."""
    calls = [called.call for called in work.successes()]
    if any(call.effect != "read" and call.action != "write_report" for call in calls):
        used = figures(" ".join(text for call in calls for text in leaves(call.params)), yearless=True)
        left = [f.text for f in figures(work.goal, yearless=True) if not any(f.stands_for(other) for other in used)]
        yield from (f"the call takes no account of “{text}”" for text in left[:1])


def _about_a_quote(quote: Quote, goal: str) -> Iterator[str]:
    if quote.share < _SURE_SHARE:
        yield "the sentence holds few of the question's words"
    if missing := [name for name in _NAME.findall(goal) if set(terms(name)) - set(quote.matched)]:
        yield f"the sentence does not mention {missing[0]}"
    for kind, thing in _KIND_OF_THING.findall(goal):
        others = [other for other, same in _KIND_OF_THING.findall(quote.text) if same == thing]
        if others and set(terms(kind)) - set(quote.matched):
            yield f"the sentence says “{others[0]} {thing}”, and not “{kind} {thing}”"
    if _HOW_MUCH.match(goal) and not (figures(quote.text) or spelled_figures(quote.text)):
        yield "the sentence has no figure"
    total = None if goal.startswith("Look up:") else _TOTAL.search(goal)
    if total and _FOR_EACH.search(quote.text) and total[0].lower() not in quote.text.lower():
        yield "the sentence gives a rate, and not a total"
    elif _ASKS_AN_AMOUNT.search(goal) and {figure.percent for figure in figures(quote.text)} == {True}:
        yield "the sentence gives a percentage, and not an amount"


def _about_a_query(value: Json, work: Work) -> Iterator[str]:
    if value == 0:
        yield "no row matches, which may be a misreading"
    if _ASKS_A_NAME.match(work.goal) and isinstance(value, int | float):
        yield "the query gives a number, and not a name"
    if not isinstance(value, list):
        yield from (f"the query only gives {each.id}'s figure again" for each in work.inputs if each.value == value)
