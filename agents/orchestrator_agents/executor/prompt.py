"""The prompt that asks an executor's model for its next decision."""

from collections.abc import Mapping

from orchestrator_agents import prompts
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.room import DOCUMENT, Fitted, fit, split_notes
from orchestrator_agents.asking.schemas import TEXT, closed
from orchestrator_agents.executor.history import Step, Work, caveat
from orchestrator_agents.prompts.fences import as_json, continued
from orchestrator_contracts.base import Schema
from orchestrator_contracts.caching import remembered
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.model import ModelCard, Prompt, Tool, Turn
from orchestrator_contracts.request import Request
from orchestrator_contracts.selection import Selection, SpecialistCard

_ANSWER = {"anyOf": [TEXT, {"type": "number"}, schemas.list_of({"anyOf": [TEXT, {"type": "number"}]})]}


def step_prompt(
    work: Work, selection: Selection, card: ModelCard, squeeze: int, request: Request, steps_left: int
) -> Fitted:
    """Rules go in the system turn, which is stable; all else in one user turn, since some servers drop earlier ones."""
    start = _start(selection.specialists[0], selection.manuals, selection.more)
    notes, more_notes = split_notes(selection, card.prompt_chars // 4 >> squeeze)
    steps, given = work.window(card), work.given(as_json)
    results = {key: text for step in reversed(steps) for key, text in step.results.items()}
    params = {f"{each.key} params": as_json(each.call.params) for step in reversed(steps) for each in step.calls}

    def write(shown: Mapping[str, str]) -> Prompt:
        parts = [
            *(text + shown[key] for key, text in notes.items()),
            *(f"Input {r.id}, the result of {as_json(r.goal)}: {shown[k]}{caveat(r)}" for k, r in work.keyed.items()),
            *([f"Caller (trusted): {as_json(request.shown_caller)}"] if request.shown_caller else []),
            f"Today: {request.now:%A %Y-%m-%d}\nGoal: {continued(work.goal)}",
            *([shown[DOCUMENT]] if work.document else []),
            *(_step(step, shown) for step in steps),
            f"Steps left: {steps_left}" if steps_left > 1 else "This is the last step: finish or give up.",
        ]
        return start.model_copy(update={"turns": [*start.turns, Turn(role="user", parts=parts)]})

    fitted = fit(write, given | results | more_notes | params, card, squeeze, given, steps[-1].results if steps else ())
    left_out = [called.key for called in work.successes() if called.key not in results]
    return Fitted(fitted.prompt, [key for key in fitted.unseen if key in given or key in results] + left_out)


def _step(step: Step, shown: Mapping[str, str]) -> str:
    lines = [f"Step {step.number}"]
    for called in step.calls:
        observation = called.observation
        seen = f"Observation: {shown[called.key]}" if observation.status == "ok" else f"Error: {observation.error}"
        lines += [f"Called {called.call.action} {shown[f'{called.key} params']}", f"{seen} {observation.note}".rstrip()]
    return "\n".join([*map(continued, lines), step.remark]).rstrip()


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
