"""Turns a small model's condition with a figure in it into a question for a number, which code then compares."""

from collections.abc import Collection, Sequence

from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.scripts import text_like
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.models.reading import Reading, Unreadable, read_object
from orchestrator_agents.runtime import Runtime
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.plan import SpecialistTask, Task
from orchestrator_contracts.references import escaped
from orchestrator_contracts.results import Failure
from orchestrator_contracts.selection import Selection

_NO_COMPARISON = "yes"
_SIGNS = (">", ">=", "<", "<=", "==", "!=")


async def with_comparisons(runtime: Runtime, place: Place, tasks: Sequence[Task], own: Collection[str]) -> list[Task]:
    """`own` are the tasks that a small model wrote. A condition that compares nothing stays a yes or no."""
    changed, tests = [], dict[str, str]()
    for task in tasks:
        if task.id in own and isinstance(task, SpecialistTask) and task.output == schemas.BOOLEAN:
            found = await _comparison(runtime, place.child(f"compare/{task.id}"), task.goal)
            if not isinstance(found, Failure) and found[1] != _NO_COMPARISON:
                task = task.model_copy(update={"goal": escaped(found[0]), "output": schemas.NUMBER})
                tests[f"${{{task.id}}}"] = found[1]
        for reference, test in tests.items():
            task = task.model_copy(update={"when": task.when and task.when.replace(reference, f"{reference} {test}")})
        changed.append(task)
    return changed


async def _comparison(runtime: Runtime, place: Place, words: str) -> tuple[str, str] | Failure:
    numbers = [each.value for each in (*figures(words), *spelled_figures(words)) if not isinstance(each.value, str)]
    if not numbers:
        return words, _NO_COMPARISON
    tests = [_NO_COMPARISON, *(f"{sign} {number:f}" for number in dict.fromkeys(numbers) for sign in _SIGNS)]

    async def models() -> Selection:
        return Selection(specialists=[], manuals=[], models=runtime.cards("planner"))

    def prompt(card: ModelCard, squeeze: int) -> Prompt:
        schema = schemas.closed(question=text_like(words), **{"is": schemas.one_of(tests)})
        return job("compare").prompt("plan", schema, job("compare").asking(condition=words))

    def read(card: ModelCard, content: str | None) -> Reading[tuple[str, str]]:
        reading = read_object(content, ["question"])
        question, test = str(reading.value["question"]).strip(), str(reading.value.get("is"))
        if not question or test not in tests:
            raise Unreadable(f'Give a "question", and for "is" one of: {", ".join(tests)}.')
        return Reading((question, test), reading.repairs)

    shown = await runtime.journal.once(place.gets("shortlist", "classifier"), models)
    return await ask(runtime, place, Form(prompt, read), shown.models)
