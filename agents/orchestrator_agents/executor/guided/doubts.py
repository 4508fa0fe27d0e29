"""Why a small model's answer may be to another question than its goal, although it has a source."""

import re
from collections.abc import Iterator

from orchestrator_agents.executor.history import Step, Work
from orchestrator_agents.grounding.facts import leaves
from orchestrator_agents.grounding.literals import Known, free_params, is_identifier
from orchestrator_agents.specialists.catalogue import ACCOUNTANT
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Guide
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.selection import Selection

_NEEDS_NO_SOURCE = re.compile(r"[01]$|\d{4}-")  # a flag, or a date that bounds a period
_FROM_ITSELF = re.compile(r"(?<![\d.])([\d.]+) ?- ?\1(?![\d.]| ?[-*/%])")
_SENTENCES_COMPARED = 4
_EXTREME = re.compile(r"\b(MAX|MIN)\(", re.IGNORECASE)
_ONE_NUMBER, _ONE_ROW = "one number", "one row"
SHAPES = (_ONE_NUMBER, _ONE_ROW, "rows")


def about_calls(work: Work, known: Known, selection: Selection) -> Iterator[str]:
    """What the capability doubts, values from nowhere, and figures of the goal that went unused."""
    made = [called for called in work.successes() if called.call.action != "search_documents"]
    latest = _latest(work)
    for proposed, called in zip(latest.proposed, latest.calls, strict=False):
        call, observation = called.call, called.observation
        if called not in made:
            continue
        yield from observation.doubts
        if call.action == "calculate" and (same := _FROM_ITSELF.search(to_text(call.params))):
            yield f"the expression takes {same[1]} from itself"
        # The words of a side effect may be a message of the model's own.
        free = [v for v in leaves(free_params(proposed, selection)) if call.effect == "read" or is_identifier(v)]
        for value in [*(text for text in observation.literals if not _NEEDS_NO_SOURCE.match(text)), *free]:
            if not known.holds(value) and value not in work.meant:
                yield f"{call.action} was given “{one_line(value, 60)}”, which is not in the request or the evidence"
    # A figure such as a year may have picked a row or a column, of those that it was shown.
    shown = [guide.rows for guide in selection.guides.values() if selection.specialists[0].name == ACCOUNTANT]
    shown += [sentence.text for sentence in work.sentences()] if shown else []
    written = to_text([*(called.call.params for called in made), *work.focus().facts, *shown])
    used = figures(written)
    for figure in figures(work.goal) if made else ():
        if figure.text not in written and not any(figure.stands_for(each) for each in used):
            yield f"no call takes account of “{figure.text}”"


def about_cells(work: Work, selection: Selection, answer: Json) -> Iterator[str]:
    """Cells that the goal names, of which neither the query nor its result has a word."""
    latest = _latest(work)
    for called in latest.calls if latest.number else ():  # code's own opening reads a whole table
        guide, used = (
            selection.guides.get(called.call.action, Guide()),
            set(terms(to_text([called.call.params, answer]))),
        )
        if unused := [cell for cell in guide.named if used.isdisjoint(terms(cell))]:
            yield f"the query takes no account of “{one_line(unused[0], 60)}”"


def uncalled(work: Work, selection: Selection) -> Iterator[str]:
    """Functions that the goal names, by words that nothing which was called accounts for."""
    made = [called.call for step in work.steps for called in step.calls]
    used = [manual for manual in selection.manuals if manual.name in {call.action for call in made}]
    accounted = set(terms(to_text([[m.name, m.description, m.parameters] for m in used] + [c.params for c in made])))
    for manual in selection.manuals if not is_built_in(selection.specialists[0]) else ():
        own = set(terms(manual.name)) - accounted
        if made and own and own <= set(terms(work.goal)) and manual.effect == "read" and manual.name != "calculate":
            yield f"the goal seems to ask for {manual.name} too, which was not called"


def about_shape(work: Work, wanted: str, answer: Json) -> Iterator[str]:
    """`wanted` is what the model said that the goal asks for, before it wrote its query."""
    rows = len(answer) if isinstance(answer, list) else 1
    if rows > 1 and wanted == _ONE_NUMBER:
        yield f"the goal asks for one number, and the query gives {rows:,} rows, which SUM would add up"
    # It says "one row" of many a list, so that counts only where the query seeks an extreme.
    if rows > 1 and wanted == _ONE_ROW and _EXTREME.search(to_text([c.call.params for c in _latest(work).calls])):
        yield f"the goal asks for one row, and the query gives {rows:,}, for lack of ORDER BY and LIMIT"


def guesses(work: Work, known: Known, selection: Selection) -> Iterator[str]:
    """Tables and filters that the goal has no word for. It may use a synonym, so these are only marked."""
    for text in work.dropped:
        yield f"the filter {one_line(text, 80)} was left out, as nobody seemed to ask for it"
    for called in _latest(work).calls:
        guide = selection.guides.get(called.call.action, Guide())
        texts = [text for text in called.observation.literals if terms(text) and not is_identifier(text)]
        words = [text for text in texts if text not in work.meant]
        unsaid = [text for text in words if known.said.isdisjoint(terms(text))]
        if guide.tables > 1 and not guide.matched and unsaid == texts:
            yield "no table has a word of the goal, so the query may read the wrong one"
        # One cell that the goal names in part is a short name. Several are cells that share a word by chance.
        partly = [text for text in words if text not in unsaid and not known.said.issuperset(terms(text))]
        unsaid += partly if len(partly) > 1 else []
        if len(unsaid) < len(words) or partly[1:]:
            yield from (f"the query also filters on “{one_line(text, 60)}”, which nobody mentioned" for text in unsaid)


def about_quotes(work: Work, answer: Json) -> Iterator[str]:
    """Another sentence holds two words of the goal, or of a name found for it, that those quoted do not."""
    found, said = work.sentences(), set(leaves(answer))
    quoted = [sentence for sentence in found if sentence.text in said]
    wanted = terms(" ".join([work.goal, *work.names]))
    unmet = {term for term in wanted if not any(sentence.holds(term) for sentence in quoted)}
    for sentence in found[:_SENTENCES_COMPARED] if quoted else ():
        if len(unmet & sentence.own) > 1:
            yield f"the answer leaves out “{one_line(sentence.text, 120)}”"


def _latest(work: Work) -> Step:
    """The last step with calls. Those of an earlier one were mended by it, or led to it."""
    return next((step for step in reversed(work.steps) if step.calls), Step(0))
