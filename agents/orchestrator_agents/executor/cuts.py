"""Whether an answer or a side effect rests on only part of something: a value that was cut, or shown in part."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from orchestrator_agents.asking.room import DOCUMENT
from orchestrator_agents.executor.history import Work
from orchestrator_agents.grounding.facts import leaves, quoted_sentences
from orchestrator_agents.runtime import Called
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Observation
from orchestrator_contracts.canonical import sole, to_text
from orchestrator_contracts.cuts import Cut, inherited, still_cut
from orchestrator_contracts.results import TaskResult

_CELLS_COMPARED = 50_000  # more than any prompt shows


def cut_under(made: Json, work: Work, unseen: Collection[str]) -> Cut | None:
    """`made` is the answer or the params, and `unseen` is what the prompt that led to it did not show whole."""
    cuts = list(dict.fromkeys(_unmended(made, work, unseen)))
    is_passed_on = any([each.observation.cut] == cuts and each.observation.value == made for each in work.successes())
    return cuts[0] if is_passed_on else inherited(cuts)


def refused_for_a_cut(work: Work) -> Cut | None:
    """A side effect that was refused, and not made after all, leaves the task in part, whatever its answer says."""
    latest = {called.call.action: called.call.cut for step in work.steps for called in step.calls}
    return inherited(latest.values())


def _unmended(made: Json, work: Work, unseen: Collection[str]) -> Iterator[Cut]:
    """A cut is mended by fetching the rest, or by a narrower look-up, if nothing is then taken from the part."""
    if work.document and DOCUMENT in unseen:
        yield _did_not_fit(work.document.name)
    if not (cuts := _cuts(work, unseen)):
        return
    calls = work.successes()
    whole = [called for called in calls if called.key not in cuts]
    given = [result.value for key, result in work.keyed.items() if key not in cuts]
    known = _terms([work.goal, *given, *_values(*whole)])
    reads = [called for called in whole if called.call.effect == "read"]
    used, asked = _terms(made), _terms([called.call.params for called in reads])
    for key, result in work.keyed.items():
        again = [called for called in reads if _share_a_source(result, called.observation)]
        # An input is the task's subject, so a query for the rows that were seen is no better than they are.
        if key in cuts and (not _is_narrower(again, result.value) or _draws_on(result.value, used | asked, known)):
            yield cuts[key]
    for at, called in ((at, called) for at, called in enumerate(calls) if called.key in cuts):
        value, later = called.observation.value, {each.key for each in calls[at + 1 :]}
        again = [each for each in reads if each.key in later and _follows_up(called, each)]
        if made in _values(*again) or _is_completed(called, calls[at + 1 :], again, called.key in unseen):
            continue
        if quoted_sentences(called.observation):  # what a search had found stands, whichever page is read after it
            again += [each for each in reads if each.call.action != called.call.action and _follows_up(called, each)]
        if not _is_narrower(again, value) or _draws_on(value, used, known | asked):
            yield cuts[called.key]


def _cuts(work: Work, unseen: Collection[str]) -> dict[str, Cut]:
    """Of its inputs and observations, by key."""
    cuts = {key: result.cut for key, result in work.keyed.items()}
    for key, result in work.keyed.items():
        if key in unseen and not _is_in(work.goal, result.value):  # a goal is never shortened
            cuts[key] = _did_not_fit(f"the result of {result.id}")
    for each in work.successes():
        cuts[each.key] = _did_not_fit(f"a result of {each.call.action}") if each.key in unseen else each.observation.cut
    lacking = still_cut(cuts.values())
    return {key: cut for key, cut in cuts.items() if cut and cut in lacking}


def _did_not_fit(what: str) -> Cut:
    return Cut(reason=f"The model was shown only part of {what}. Make it smaller, or raise the model's prompt_chars.")


def _follows_up(first: Called, then: Called) -> bool:
    """It asks the same source, or about one of the things found. Another document says nothing of this one."""
    seen = first.observation
    if _share_a_source(seen, then.observation):
        return True
    if first.call.action == then.call.action:
        return not quoted_sentences(seen)
    return not set(leaves(then.call.params)).isdisjoint(islice(leaves(seen.value), _CELLS_COMPARED))


def _is_completed(first: Called, later: Sequence[Called], whole: Sequence[Called], is_unseen: bool) -> bool:
    """A whole result shows the same again, or ends the further rows, which come to as many as the list has."""
    rows, cut = first.observation.value, first.observation.cut
    if is_unseen or quoted_sentences(first.observation) or not (cut and isinstance(rows, list) and rows):
        return rows in _values(*whole)
    for each in later:
        more = each.observation.value
        if each.call.action == first.call.action and isinstance(more, list) and more and more[0] not in rows:
            rows = rows + more if _columns(more[0]) == _columns(rows[0]) else rows
            if each in whole and rows[-1] is more[-1] and cut.total in (0, len(rows)):
                return True
    return False


def _columns(row: Json) -> object:
    return list(row) if isinstance(row, dict) else type(row)


def _is_narrower(again: Sequence[Called], value: Json) -> bool:
    """Further pages, which pushed this one out of the prompt, are not."""
    return bool(again) and len(to_text(_values(*again))) < len(to_text(value))


def _draws_on(value: Json, used: set[str], known: set[str]) -> bool:
    """Whether one of its cells was used that nothing whole holds."""
    cells = (set(terms(cell)) for cell in set(islice(leaves(value), _CELLS_COMPARED)))
    return any(cell <= used and not cell <= known for cell in cells)


def _share_a_source(one: TaskResult | Observation, other: Observation) -> bool:
    return not {source.name for source in one.sources}.isdisjoint(source.name for source in other.sources)


def _is_in(goal: str, value: Json) -> bool:
    return (text if isinstance(text := sole(value), str) else to_text(text)) in goal


def _values(*calls: Called) -> list[Json]:
    return [called.observation.value for called in calls]


def _terms(value: Json) -> set[str]:
    return set(terms("\n".join(leaves(value))))
