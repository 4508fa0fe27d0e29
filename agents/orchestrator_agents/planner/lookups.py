"""Adds a task for each value that a side effect needs and the request doesn't give, such as an address or an amount.

A small planner has seen no function. So the model drafts the call, and what it had to make up is looked up first.
"""

from collections.abc import Sequence
from typing import Any

from orchestrator_agents import classifier, prompts
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.grounding.literals import Known, deeds_named, free_params, is_identifier
from orchestrator_agents.models.decisions import read_decision
from orchestrator_agents.models.reading import Reading, read_object
from orchestrator_agents.runtime import Runtime
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_contracts.base import Schema
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.decision import Decision, MakeCalls
from orchestrator_contracts.figures import figures
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.plan import SpecialistTask
from orchestrator_contracts.references import escaped
from orchestrator_contracts.selection import Selection

_FINDER = "analyst"
_DRAFT_CHARS = 40  # enough for an address, and no time goes on a letter


async def with_lookups(
    runtime: Runtime, place: Place, task: SpecialistTask, earlier: Sequence[str]
) -> list[SpecialistTask]:
    """The look-ups, under the task's own condition, and then the task. `earlier` are the goals of its needs."""

    async def search() -> Selection:
        return _side_effects(runtime, task)

    def prompt(card: ModelCard, squeeze: int) -> Prompt:
        blank: dict[str, object] = dict.fromkeys(("notes", "instructions", "caller", "passages", "document"), "")
        text = prompts.render(
            "guided/step", **blank, manuals=shown.manuals, in_full=True, facts=earlier, goal=task.goal
        )
        definitions = schemas.Definitions()
        drafts = schemas.action_branches({each.name: _draft(each) for each in shown.manuals}, definitions)
        schema = definitions.root(schemas.closed(calls=schemas.list_of({"anyOf": drafts}, minItems=1, maxItems=1)))
        return job("call").prompt("decision", schema, [Turn(role="user", parts=[text])])

    shown = await runtime.journal.once(place.gets("shortlist", "classifier"), search)
    if not shown.manuals:
        return [task]
    draft = await ask(runtime, place, Form(prompt, lambda card, text: read_decision(text), reasks=0), shown.models)
    lacking = _made_up(draft, shown, runtime.request.text) if isinstance(draft, Decision) else []
    lookups = []
    for number, label in enumerate(lacking, 1):
        form = _question(task.goal, label, earlier)
        question = await ask(runtime, place.child(f"question{number}"), form, shown.models)
        if isinstance(question, str):
            changes = {"id": f"{task.id}_find{number}", "agent": _FINDER, "goal": escaped(question), "asked": ""}
            lookups.append(task.model_copy(update=changes | {"needs": []}))
    return [*lookups, task.model_copy(update={"needs": [*task.needs, *(lookup.id for lookup in lookups)]})]


def _question(goal: str, label: str, earlier: Sequence[str]) -> Form[str]:
    def read(card: ModelCard, content: str | None) -> Reading[str]:
        reading = read_object(content, ["question"])
        return Reading(str(reading.value["question"]).strip() or label, reading.repairs)

    turns = job("lookup").asking(goal=goal, label=label, earlier=earlier)
    return Form(lambda card, squeeze: job("lookup").prompt("plan", schemas.closed(question=schemas.TEXT), turns), read)


def _side_effects(runtime: Runtime, task: SpecialistTask) -> Selection:
    """None if there are no tables to look in, or if the planner has said where the task's values come from."""
    catalogue, names = runtime.catalogue, list[str]()
    specialist, finder = catalogue.specialists[task.agent], catalogue.specialists[_FINDER]
    is_supplied = task.for_each or (task.needs and not task.when)
    if not (is_built_in(specialist) or is_supplied) and catalogue.idle.isdisjoint(catalogue.allowance(finder)):
        names = classifier.shortlist(catalogue, specialist, task.goal, runtime.request.limits.of(specialist).shown)[0]
    # Without the value that one of them lacks, the model would rather draft another.
    manuals = deeds_named([catalogue.capabilities[name].manual for name in names], task.goal)
    return Selection(specialists=[specialist], manuals=manuals, models=runtime.cards("planner"))


def _draft(manual: Manual) -> Schema:
    """Its required params alone."""
    schema: Any = manual.parameters
    specs = {name: schema.get("properties", {}).get(name, {}) for name in schema.get("required", ())}
    short = {
        name: {"maxLength": _DRAFT_CHARS} | spec if spec.get("type") == "string" else spec
        for name, spec in specs.items()
    }
    return {**schema, **schemas.closed(**short)}


def _made_up(draft: Decision, shown: Selection, request: str) -> list[str]:
    """The labels of those params. A share, as in "10% of it", is not yet an amount."""
    without_shares = request
    for share in (figure.text for figure in figures(request) if "%" in figure.units):
        without_shares = without_shares.replace(share, " ")
    labels = []
    for call in draft.act.calls if isinstance(draft.act, MakeCalls) else ():
        for name, value in free_params(call, shown).items():
            schema: Any = next((manual.parameters for manual in shown.manuals if manual.name == call.action), {})
            spec = schema.get("properties", {}).get(name, {})
            label = str(spec.get("description") or spec.get("title") or name).rstrip(".。")
            takes_a_share = any(word in f"{name} {label}".lower() for word in ("%", "percent", "pct"))
            known = Known([request if takes_a_share else without_shares], shown)
            if is_identifier(value) and not known.holds(str(value)):
                labels.append(label)
    return labels
