"""The last step of a run that asks for a typed answer: its finished results become one checked value."""

from copy import copy
from typing import cast

from orchestrator.engine.outcomes import finished_part
from orchestrator.engine.session import Session
from orchestrator_agents import prompts
from orchestrator_agents.asking.validation import fillable, validate
from orchestrator_agents.executor.executor import Executor
from orchestrator_agents.executor.history import Work
from orchestrator_agents.executor.result import Finished
from orchestrator_agents.grounding.evidence import Evidence
from orchestrator_agents.grounding.facts import Fact
from orchestrator_agents.grounding.fields import FieldCheck
from orchestrator_contracts.base import Schema
from orchestrator_contracts.calls import Observation
from orchestrator_contracts.messages import Place, Restart
from orchestrator_contracts.people import Answer
from orchestrator_contracts.results import Failure, Grounding, TaskResult, Validation
from orchestrator_contracts.selection import SpecialistCard


async def typed_answer(session: Session, schema: Schema, results: list[TaskResult], said: list[Fact]) -> Validation:
    current = [result for result in results if not result.superseded]
    sound = {r.id: r for r in map(finished_part, current) if r.status == "completed" and not r.doubts}
    evidence = Evidence("", [*said, *(Fact(r.value, r.id, r.sources, result=r) for r in sound.values())])
    filled = await _fill(session, fillable(schema), list(sound.values()), evidence)
    if isinstance(filled, Failure):
        return Validation(value=None, gaps=[f"There is no output. {filled.detail}"])
    # A model's own sentence is no evidence for the names in it. A fork's reused tasks have their calls in another run.
    own = (m.payload for m in session.journal.messages if (m.task or "").partition("[")[0] in sound)
    seen = [each.value for each in (*said, *own) if isinstance(each, Fact | Observation | Answer)]
    seen += [r.value for r in sound.values() if r.inherited_from and r.grounded]
    check = FieldCheck(schema, evidence, seen, is_whole=all(r.is_settled and not r.doubts for r in current))
    value = check.supported(filled.value, schema)
    cut = [f"The output covers only part of the data. {filled.cut.reason}"] if filled.cut else []
    return Validation(value=value, gaps=[*dict.fromkeys(check.gaps), *cut])


async def _fill(session: Session, form: Schema, results: list[TaskResult], evidence: Evidence) -> Finished | Failure:
    if not results:
        return Failure(cause="need", detail="No task has a result that is free of doubt.")
    only = results[0].value if len(results) == 1 else None
    row = only[0] if isinstance(only, list) and len(only) == 1 else only
    if isinstance(row, dict) and row.keys() <= form["properties"].keys() and not validate(row, form).problem:
        return Finished(row, Grounding())
    unattended = copy(session)  # what a person could be asked, the tasks have asked
    unattended.consult = lambda place, question: Failure(cause="gave_up", detail=question.text)
    place = Restart(session.past.restarts).within(Place("filling", "aggregator"))
    filler = SpecialistCard(name=place.agent, description="You fill in a form.")
    goal = prompts.render("filler", request=session.request.text, fields=form["properties"])
    executor = Executor(unattended, place, filler, Work(goal, results, goal, output=form), evidence)
    return cast(Finished | Failure, await executor.run())
