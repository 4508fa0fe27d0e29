"""Holds a small model's goals to the request: each keeps the user's own words, and no part goes without a task."""

import re
from collections.abc import Collection, Sequence
from itertools import count

from orchestrator_agents import classifier
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.scripts import script_of
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.runtime import Runtime
from orchestrator_capabilities.text.sentences import sentences
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.figures import figures
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard
from orchestrator_contracts.plan import Plan, SpecialistTask, Task
from orchestrator_contracts.references import escaped

_AFTER_A_QUESTION = re.compile(r"(?<=\?)\s+")
_BETWEEN_CLAUSES = re.compile(r"[,;:]\s+|[，；：]")
_SUBJECT = re.compile(r"(?:[^\W\d]{1,20}[ #-]{0,2})?(?<![\d.,])(\d{3,})(?![.,]?\d|%)")
"""A number that may be a key, with the word before it."""
_MAX_ASKED = 4
_STRAYED = 0.15
_VERDICTS = ("asks", "tells")


def _is_plain(task: Task) -> bool:
    """Neither a branch, a fan-out, nor what one of those tests or goes through."""
    return isinstance(task, SpecialistTask) and not (task.when or task.for_each or task.output)


def in_own_words(plan: Plan, own: Collection[str], request: str) -> Plan:
    """A goal that alone stands for a sentence gives way to it, since a rewording may drift."""
    said = _sentences(request) if len(plan.tasks) > 1 else [request]
    homes = [max(said, key=lambda each: _share(t.goal, [each]) + _share(each, [t.goal])) for t in plan.tasks]
    tasks = []
    for task, home in zip(plan.tasks, homes, strict=True):
        # Words from another sentence may stand for a pronoun. One among many of its own has more likely strayed in.
        borrowed = set(terms(task.goal)).intersection(terms(request)).difference(terms(home))
        is_its_own = task.id in own and homes.count(home) == 1 and _share(task.goal, [home]) > 0
        is_its_own &= len(borrowed) * 5 <= len(terms(home))
        if is_its_own and all(map(_is_plain, plan.tasks)) and terms(task.goal) != terms(home):
            task = task.model_copy(update={"goal": escaped(home)})
        tasks.append(task)
    return plan.model_copy(update={"tasks": tasks})


def has_strayed(plan: Plan, request: str) -> bool:
    """It has copied a worked turn, say. In Latin letters, goals in other words may only be a translation."""
    goals = [task.goal for task in plan.tasks]
    is_telling = script_of(request) not in ("LATIN", "") and script_of(" ".join(goals)) == script_of(request)
    has_lost_figures = figures(request) and not any(figure.text in "".join(goals) for figure in figures(request))
    return (
        bool(is_telling or has_lost_figures) and _share(request, goals) < _STRAYED and all(map(_is_plain, plan.tasks))
    )


def with_subjects(tasks: list[Task], own: Collection[str]) -> list[Task]:
    """In "Check order 5009. If it is late, refund it", the test and the branches are about that order too."""
    tested = " ".join(task.when or "" for task in tasks)
    found = [each for task in tasks if not task.when for each in _SUBJECT.finditer(task.goal)]
    subjects = {each[1]: each[0] for each in found if each[1] not in tested}
    if len(subjects) != 1:
        return tasks
    (words,) = subjects.values()
    branches = [task for task in tasks if task.id in own and (task.when or f"${{{task.id}}}" in tested)]
    lacking = {task.id for task in branches if not _SUBJECT.search(task.goal)}
    return [t.model_copy(update={"goal": f"{t.goal} ({words})"}) if t.id in lacking else t for t in tasks]


async def left_out(runtime: Runtime, place: Place, plan: Plan, cards: Sequence[ModelCard]) -> list[SpecialistTask]:
    """A task for each clause that asks for something and is in no goal. Only a model can tell it from a greeting."""
    goals = [task.goal for task in plan.tasks]
    clauses = [c for each in _sentences(runtime.request.text) for c in _BETWEEN_CLAUSES.split(each) if terms(c)]
    lacking = [clause for clause in clauses if _share(clause, goals) < 0.3]
    # Goals in wholly other words show nothing, and a condition's words may be in no goal.
    if len(lacking) == len(clauses) or len(goals) >= len(clauses) or not all(map(_is_plain, plan.tasks)):
        return []
    taken = {task.id for task in plan.tasks}
    names = (name for number in count(1) if (name := f"t{number}") not in taken)
    tasks = []
    for number, clause in enumerate(lacking[:_MAX_ASKED], 1):
        here = Place(place.key(f"clause{number}"), "classifier")
        if await ask(runtime, here, _form(clause), cards) != ["tells"]:
            before = clauses[: clauses.index(clause)][-1:]
            needs = [max(plan.tasks, key=lambda task: _share(each, [task.goal])).id for each in before]
            tasks.append(SpecialistTask(id=next(names), agent="analyst", goal=escaped(clause), needs=needs))
    return tasks


def _form(clause: str) -> Form[list[str]]:
    prompt = job("clause").prompt(
        "classification", classifier.schema(_VERDICTS, 1), job("clause").asking(clause=clause)
    )
    return Form(lambda card, squeeze: prompt, classifier.reader(_VERDICTS), reasks=0)


def _sentences(request: str) -> list[str]:
    """People who type in lower case end a question all the same."""
    return [each for sentence in sentences(request) for each in _AFTER_A_QUESTION.split(sentence)] or [request]


def _share(text: str, others: Sequence[str]) -> float:
    """Of its terms, those that the others hold."""
    own = set(terms(text))
    return len(own.intersection(terms(" ".join(others)))) / max(len(own), 1)
