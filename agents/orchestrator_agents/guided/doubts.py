"""Why a small model's answer may be to another question than its goal, although it has a source."""

import re
from collections.abc import Iterator

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.deciding import quote_from
from orchestrator_agents.guided.inventions import inferred
from orchestrator_agents.history import Work
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.selection import Selection

_SURE_SHARE = 0.33
_TOTAL = wording.words(r"would .*(?:cost|owe|pay)|total|altogether|together|payable|overall")
_HOW_MUCH = wording.words(r"how (?:many|much)|the (?:size|number|amount)|what (?:does|would) .* cost")
_FOR_EACH = wording.words("per|each|every|percent of|a month")


def doubts(work: Work, selection: Selection) -> Iterator[str]:
    guides = (selection.guides.get(called.call.action) for called in work.successes())
    yield from (guide.doubt for guide in guides if guide and guide.doubt)
    for called in work.successes():
        yield from (f"the request does not give the {name}" for name in inferred(called, work, selection))
    for last in work.successes()[-1:]:
        if selection.specialists[0].quotes and (quote := quote_from(work, last.observation)):
            if quote.share < _SURE_SHARE:
                yield "the sentence holds few of the question's words"
            if _HOW_MUCH.match(work.goal) and not (figures(quote.text) or spelled_figures(quote.text)):
                yield "the sentence has no figure"
            total = None if work.goal.startswith("Look up:") else _TOTAL.search(work.goal)
            if total and _FOR_EACH.search(quote.text) and total[0].lower() not in quote.text.lower():
                yield "the sentence gives a rate, and not a total"
        if last.call.action == "calculate" and re.fullmatch(r"-?[\d.]+", str(last.call.params["expression"])):
            yield "no calculation led to it"
        value = sole(last.observation.value)
        if last.call.action == "sql" and value == 0:
            yield "no row matches, which may be a misreading"
        if last.call.action == "sql" and wording.REFERS_BACK.search(work.goal) and not isinstance(value, list):
            yield from (f"the query only gives {each.id}'s figure again" for each in work.inputs if each.value == value)
