"""Adds a task for each value that a side effect needs and its goal doesn't give, such as an address or an amount.

A small planner has seen no function, and a small executor makes up what it lacks.
"""

from collections.abc import Sequence
from typing import Any

from orchestrator_agents import classifier
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.models.reading import Reading, read_object
from orchestrator_agents.runtime import Runtime
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_contracts.base import Schema
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.plan import SpecialistTask
from orchestrator_contracts.references import escaped
from orchestrator_contracts.results import Failure
from orchestrator_contracts.selection import Selection

_FINDER = "analyst"
_VALUE: Schema = {"anyOf": [{"type": "string", "maxLength": 60}, schemas.closed(find=schemas.TEXT)]}


async def with_lookups(
    runtime: Runtime, place: Place, task: SpecialistTask, earlier: Sequence[str]
) -> list[SpecialistTask]:
    """The look-ups, under the task's own condition, and then the task. `earlier` are the goals of its needs."""

    async def search() -> Selection:
        return _side_effects(runtime, task)

    def prompt(card: ModelCard, squeeze: int) -> Prompt:
        asked = job("lookups").asking(manuals=shown.manuals, earlier=earlier, goal=task.goal)
        params = {m.name: schemas.closed(**dict.fromkeys(_required(m), _VALUE)) for m in shown.manuals}
        return job("lookups").prompt(
            "decision", {"anyOf": schemas.action_branches(params, schemas.Definitions())}, asked
        )

    shown = await runtime.journal.once(place.gets("shortlist", "classifier"), search)
    if not shown.manuals:
        return [task]
    questions = await ask(runtime, place, Form(prompt, _read, reasks=0), shown.models)
    if isinstance(questions, Failure):
        return [task]
    lookups = [
        SpecialistTask(
            id=f"{task.id}_find{number}", agent=_FINDER, goal=escaped(question), needs=task.needs, when=task.when
        )
        for number, question in enumerate(questions, 1)
    ]
    return [*lookups, task.model_copy(update={"needs": [*task.needs, *(lookup.id for lookup in lookups)]})]


def _side_effects(runtime: Runtime, task: SpecialistTask) -> Selection:
    """None if there are no tables to look in."""
    catalogue, names = runtime.catalogue, list[str]()
    specialist, finder = catalogue.specialists[task.agent], catalogue.specialists[_FINDER]
    if not (is_built_in(specialist) or task.for_each) and catalogue.idle.isdisjoint(catalogue.allowance(finder)):
        names = classifier.shortlist(catalogue, specialist, task.goal, runtime.request.limits.of(specialist).shown)[0]
    manuals = (catalogue.capabilities[name].manual for name in names)
    side_effects = [manual for manual in manuals if manual.effect != "read" and _required(manual)]
    return Selection(specialists=[], manuals=side_effects, models=runtime.cards("planner"))


def _required(manual: Manual) -> list[str]:
    schema: Any = manual.parameters
    return list(schema.get("required", ()))


def _read(card: ModelCard, content: str | None) -> Reading[list[str]]:
    reading = read_object(content, ["params"])
    params = reading.value["params"]
    found = (
        value.get("find") for value in (params.values() if isinstance(params, dict) else ()) if isinstance(value, dict)
    )
    return Reading([text for text in found if isinstance(text, str) and text.strip()], reading.repairs)
