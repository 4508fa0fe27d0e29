"""The prompt that asks an executor's model for its next decision."""

from orchestrator_agents import prompts
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.schemas import TEXT, closed
from orchestrator_agents.executor.history import Work, clip
from orchestrator_contracts.base import Schema
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.model import ModelCard, Prompt, Tool, Turn
from orchestrator_contracts.remembering import remembered
from orchestrator_contracts.request import Request
from orchestrator_contracts.selection import Selection, SpecialistCard

_ANSWER = {"anyOf": [TEXT, {"type": "number"}, schemas.list_of({"anyOf": [TEXT, {"type": "number"}]})]}


def step_prompt(
    work: Work, selection: Selection, card: ModelCard, squeeze: int, request: Request, steps_left: int
) -> Prompt:
    """Rules go in the system turn, which is stable; all else in one user turn, since some servers drop earlier ones."""
    start = _start(selection.specialists[0], selection.manuals, selection.more)
    limit = card.prompt_chars // 8
    for_input = max(limit * 2 // max(len(work.inputs), 2) >> squeeze, 100)
    parts = [
        *(
            f"Data for {name}:\n{clip(g.notes, limit * 2 >> squeeze)}"
            for name, g in selection.guides.items()
            if g.notes
        ),
        *(
            f"Input {result.id}, the result of {to_text(result.goal)}: {clip(to_text(result.value), for_input)}"
            for result in work.inputs
        ),
        *([f"Caller (trusted): {to_text(request.shown_caller)}"] if request.shown_caller else []),
        f"Today: {request.now:%A %Y-%m-%d}\nGoal: {work.goal}",
        *work.recent_steps(limit, squeeze),
        f"Steps left: {steps_left}" if steps_left > 1 else "This is the last step: finish or give up.",
    ]
    return start.model_copy(update={"turns": [*start.turns, Turn(role="user", parts=parts)]})


@remembered
def _start(specialist: SpecialistCard, manuals: list[Manual], more: bool) -> Prompt:
    """All that is the same for every step, task and run of a specialist."""
    system = prompts.render("executor", specialist=specialist, manuals=manuals, more=more)
    return Prompt(
        turns=[Turn(role="system", parts=[system])],
        schema_name="decision",
        reply_schema=_schema(specialist, manuals, more),
        tools=[Tool(name=m.name, description=m.description, parameters=m.parameters) for m in manuals],
    )


def _schema(specialist: SpecialistCard, manuals: list[Manual], more: bool) -> Schema:
    definitions = schemas.Definitions()
    actions = {manual.name: manual.parameters for manual in manuals} | {
        "finish": schemas.finish_params(specialist.output, _ANSWER, definitions),
        "clarify": closed(question=TEXT),
        "give_up": closed(reason=TEXT),
    }
    if more:
        actions["more_capabilities"] = closed(need=TEXT)
    calls = schemas.list_of({"anyOf": schemas.action_branches(actions, definitions)}, minItems=1)
    return definitions.root(closed(thought=TEXT, calls=calls))
