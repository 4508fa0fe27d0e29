"""Tells whether a run, or a plain answer, is what a case expects. It is code alone: no model judges."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

from orchestrator.evaluation.cases import Case, Expected, Gold
from orchestrator.evaluation.reruns import lost_to_an_outage
from orchestrator.runs.records import Records
from orchestrator_contracts.base import Contract, Json, JsonObject
from orchestrator_contracts.calls import Call
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.rendering import MAX_ROWS, render
from orchestrator_contracts.results import Run, RunStatus, TaskResult, Usage

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
# Of the scripts that put spaces between words: Latin, Greek, Cyrillic and their like.
_LETTER = r"[^\W\d_\u0e00-\U0010ffff]"


class Outcome(Contract):
    id: str
    request: str
    right: bool
    marked: bool = False
    """The run said that something was amiss: it fell short or had to ask, or a result is unsupported or in doubt."""
    missing: list[str] = []
    """Each expectation that was not met."""
    expected: JsonObject
    got: str
    run_id: str | None = None
    status: RunStatus | None = None
    outage: bool = False
    """The model could not be reached."""
    reused: bool = False
    """An earlier evaluation began its run."""
    usage: Usage = Usage()


def score(case: Case, run: Run, records: Records | None = None) -> Outcome:
    """`records` is needed for a case that expects calls, and to tell an outage."""
    gold, tasks = case.gold, [task for task in run.tasks if not task.superseded]
    found = [_found(task, case) for task in tasks]
    missing, got = list(_unmet(gold, found, run.answer)), [*filter(None, found), *run.gaps]
    if gold.status not in (None, run.status):
        missing.append(f"status {gold.status}")
    if gold.calls is not None:
        if records is None:
            raise TypeError("A case that expects calls can't be scored without the records.")
        calls = list(_calls(run, records))
        missing += _calls_unmet(gold, calls)
        got += [f"called {call.action} {to_text(call.params)}" for call in calls]
    outage = bool(records and lost_to_an_outage(run, records))
    if outage and not gold.expects_content:  # or a dead endpoint would pass for "fails" and "makes no call"
        missing.append("a reply from the model")
    is_routine = run.status == "waiting" and all(question.kind == "approval" for question in run.pending)
    is_short = run.status != "completed" and not is_routine
    marked = is_short or any(p.grounded is False for task in tasks for p in (task, *task.items))
    facts = {"marked": marked, "run_id": run.run_id, "status": run.status, "outage": outage, "usage": run.usage}
    return _outcome(case, missing, " | ".join(got or run.notices)).model_copy(update=facts)


def score_text(case: Case, text: str, usage: Usage | None = None) -> Outcome:
    """For an answer that has no run, and so no status or calls to check."""
    if not case.gold.expects_content:
        raise TypeError("A case that expects only a status or calls can't be scored from text.")
    missing = list(_unmet(case.gold, [text.replace(case.request, " ")], text))
    return _outcome(case, missing, text).model_copy(update={"usage": usage or Usage()})


def _outcome(case: Case, missing: list[str], got: str) -> Outcome:
    expected = case.gold.model_dump(exclude_defaults=True)
    return Outcome(
        id=case.id, request=case.request, right=not missing, missing=missing, expected=expected, got=one_line(got, 2000)
    )


def _found(task: TaskResult, case: Case) -> str:
    """What a task found, without the question or a file's name, which may hold an expected value by chance."""
    text = "; ".join(_shown(part.value) for part in task.finished)
    questions = [asked for asked in (case.request, task.goal) if " " in asked or asked.endswith(("?", "？"))]
    for echo in (*questions, *(source.name for part in task.finished for source in part.sources if "." in source.name)):
        text = text.replace(echo, " ")
    return text.strip()


def _shown(value: Json) -> str:
    """The first rows, without the columns' names, which a model chooses."""
    if isinstance(value, list) and value:
        return "; ".join(render([*row.values()] if isinstance(row, dict) else row) for row in value[:MAX_ROWS])
    return render(value)


def _unmet(gold: Gold, found: list[str], answer: str) -> Iterator[str]:
    everything, last = " | ".join(found), found[-1] if found else ""
    yield from (to_text(value) for value in gold.values if not _holds(everything, value, gold.tolerance))
    if gold.answer is not None and not _holds(last, gold.answer, gold.tolerance, final=True):
        yield f"final answer {to_text(gold.answer)}"
    if gold.answers and not any(_holds(everything, value, gold.tolerance) for value in gold.answers):
        yield " or ".join(map(to_text, gold.answers))
    if gold.max_chars and len(answer) > gold.max_chars:
        yield f"an answer of at most {gold.max_chars:,} characters"


def _holds(text: str, value: Expected, tolerance: float | None, final: bool = False) -> bool:
    if (number := _number(value)) is None:
        wanted = _folded(str(value))
        # Whole words only, or "thousand" would hold "USA".
        before, after = (next((k for k in (_LETTER, r"\d") if re.match(k, wanted[i])), "(?!)") for i in (0, -1))
        return bool(re.search(f"(?<!{before}){re.escape(wanted)}(?!{after})", _folded(text)))
    found = [figure.value for figure in figures(text)]
    numbers = [each for each in found if isinstance(each, Decimal)]
    years = [Decimal(each[:4]) for each in found if isinstance(each, str)]
    return any(_near(each, number, tolerance) for each in (numbers[-1:] or years[-1:] if final else numbers + years))


def _calls(run: Run, records: Records) -> Iterator[Call]:
    """Those that wait for approval too, and those of tasks that a retry took over from an earlier run."""
    places = [(run.run_id, None), *((task.inherited_from, task.id) for task in run.tasks if task.inherited_from)]
    messages = (message for run_id, task in places for message in records.messages(run_id, task=task, kind=Call.KIND))
    return (m.payload for m in messages if isinstance(m.payload, Call) and not m.payload.invalid)


def _calls_unmet(gold: Gold, calls: list[Call]) -> Iterator[str]:
    if calls and not gold.calls:
        yield "no calls"
    for wanted in gold.calls or ():
        if not any(c.action == wanted.action and _within(wanted.params, c.params, gold.tolerance) for c in calls):
            yield f"call {wanted.action} {to_text(wanted.params)}"


def _within(wanted: Json, given: Json, tolerance: float | None) -> bool:
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(key in given and _within(value, given[key], tolerance) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(_within(a, b, tolerance) for a, b in zip(wanted, given, strict=True))
    if (a := _number(wanted)) is not None and (b := _number(given)) is not None:
        return _near(b, a, tolerance)
    return _folded(wanted) == _folded(given) if isinstance(wanted, str) and isinstance(given, str) else wanted is given


def _number(value: Json) -> Decimal | None:
    """A number in quotes is one too, unless it has leading zeros, as a code has."""
    if type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value.strip())):
        return Decimal(str(value).replace(",", ""))
    return None


def _near(found: Decimal, gold: Decimal, tolerance: float | None) -> bool:
    return abs(found - gold) <= (_rounding(gold) if tolerance is None else Decimal(str(tolerance)))


def _rounding(gold: Decimal) -> Decimal:
    """How far honest rounding moves a number: to two decimals, or to a small one's first two digits."""
    places = max(2, min(-int(gold.normalize().as_tuple().exponent), 1 - gold.adjusted()))
    # A step that was rounded on the way may cost a cent more, which is allowed only where a cent is slight.
    return max(Decimal("0.5").scaleb(-places), min(Decimal("0.011"), abs(gold) / 1000))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
