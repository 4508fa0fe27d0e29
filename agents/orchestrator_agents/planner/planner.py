"""The planner: a request in, a checked task graph out."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count

from orchestrator_agents import prompts
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.room import DOCUMENT, fit, size, split_notes
from orchestrator_agents.classifier import classify_request, show_more
from orchestrator_agents.models.reading import Reading, read_object
from orchestrator_agents.planner import coverage, guided
from orchestrator_agents.planner.assigner import Draft, assign
from orchestrator_agents.planner.guided_forms import in_full
from orchestrator_agents.prompts import clarification, fences
from orchestrator_agents.runtime import Halt, Runtime
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.decision import Clarify
from orchestrator_contracts.graph import InvalidPlan, read_plan, renamed
from orchestrator_contracts.messages import Place, Restart
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.plan import DirectCall, Plan, SpecialistTask, Task
from orchestrator_contracts.references import escaped
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Selection

_MAX_QUESTIONS = 3
_STRAYED = "The small model planned for something else than the request. Reword it, or name a larger model."


class Planner:
    """Makes one revision of the plan. `tasks` and `results` are those of the revisions before it."""

    def __init__(
        self, runtime: Runtime, revision: int, tasks: Sequence[Task], results: Sequence[TaskResult], restart: Restart
    ) -> None:
        self._runtime = runtime
        self._place = restart.within(Place(f"planning{revision}", "planner"))
        self._first_place = restart.within(Place("planning1", "planner"))
        self._tasks = tasks
        self._results = results
        self._clarifications = list(restart.clarifications)
        self._objected = False
        self._request, self._document = runtime.request, ""
        if name := runtime.request.document:
            self._request = runtime.request.model_copy(update={"text": fences.in_place_of_document(name, alone=True)})
            self._document = fences.document(name, runtime.request.text)

    async def plan(self) -> Plan | Halt:
        request = self._request
        subject = " ".join([request.text, *(exchange.request for exchange in request.memory.recent[-1:])])
        selection = await classify_request(self._runtime, self._place, subject)
        if self._has_nothing_to_plan(selection):
            return Plan(
                tasks=[SpecialistTask(id="t1", agent=selection.specialists[0].name, goal=escaped(request.text))]
            )
        # A small model can't learn from a failure, so a fallback revises its plan, if there is one.
        first = next((rank for rank, card in enumerate(selection.models) if self._results and not card.guided), 0)
        # Without one, it would be asked the same and say the same. So its first reply is read again, from the journal.
        repeats = all(card.guided for card in selection.models) and not self._clarifications
        for turn in range(1, _MAX_QUESTIONS + 2):
            here = self._place.child(f"round{turn}")
            asked_at = self._first_place.child(f"round{turn}") if repeats else here
            form = Form(partial(self._prompt, selection), partial(self._read, selection))
            outcome = await ask(self._runtime, asked_at, form, selection.models, first)
            if isinstance(outcome, Draft):
                outcome = await self._completed(asked_at, outcome, selection) if outcome.is_cut else outcome
            if isinstance(outcome, Draft):
                return self._with_new_ids(await assign(self._runtime, here, outcome, self._results))
            if isinstance(outcome, Failure):
                return outcome
            if isinstance(outcome, list):
                selection = await show_more(self._runtime, here, selection, outcome)
            elif turn <= _MAX_QUESTIONS:
                answer = self._runtime.consult(here, Question(kind="clarification", text=outcome.question))
                if not isinstance(answer, Answer):
                    return answer
                self._clarifications.append(clarification(outcome.question, answer))
        return Failure(cause="stuck", detail=f"The planner had no plan after {_MAX_QUESTIONS} questions.")

    @property
    def _says_it_all(self) -> bool:
        """A follow-up's goals hold more than it says, and a document's or a typed answer's hold other things."""
        return not (self._request.memory.recent or self._request.document or self._request.output_schema)

    def _has_nothing_to_plan(self, selection: Selection) -> bool:
        """One specialist would get every task. A small model's cuts would only part the values from their calls."""
        is_sole = len(selection.specialists) == 1 and all(card.guided for card in selection.models)
        return is_sole and self._says_it_all and not (self._tasks or self._request.house_rules or selection.indirect)

    async def _completed(self, place: Place, draft: Draft, selection: Selection) -> Draft | Failure:
        if coverage.has_strayed(draft.plan, self._request.text):
            return Failure(cause="stuck", detail=_STRAYED)
        if more := await coverage.left_out(self._runtime, place, draft.plan, selection.models):
            plan = draft.plan.model_copy(update={"tasks": [*draft.plan.tasks, *more]})
            return Draft(plan, draft.kinds | {task.id: "data" for task in more})
        return Draft(coverage.in_own_words(draft.plan, draft.kinds, self._request.text), draft.kinds)

    def _prompt(self, selection: Selection, card: ModelCard, squeeze: int) -> Prompt:
        notes, more_notes = split_notes(selection, card.prompt_chars // 14 >> 2 * squeeze)
        rules = [f"House rule: {fences.continued(rule)}" for rule in self._request.house_rules]
        texts, system = {DOCUMENT: self._document}, ""

        def write(shown: Mapping[str, str]) -> Prompt:
            if card.guided:
                return guided.prompt(self._request, shown[DOCUMENT], [*rules, *self._clarifications])
            return self._write(selection, system, [text + shown[key] for key, text in notes.items()], shown)

        if not card.guided:
            card = card.model_copy(update={"prompt_chars": card.prompt_chars * 5 // 6})  # a correction may follow
            texts |= more_notes | {result.id: fences.as_json(result.value) for result in self._results}
            rest = size(write(dict.fromkeys(texts, " "))) + min(sum(map(len, texts.values())), card.prompt_chars // 7)
            system = _system(selection, rules, (card.prompt_chars - rest) >> squeeze)
        # Tasks get the document and the results themselves, so a plan loses nothing by what is shortened here.
        return fit(write, texts, card, squeeze, texts).prompt

    def _write(self, selection: Selection, system: str, notes: list[str], shown: Mapping[str, str]) -> Prompt:
        request = self._request
        work = prompts.render(
            "planning",
            request=request.text,
            output=request.output_schema,
            document=shown[DOCUMENT],
            values=shown,
            today=request.now.strftime("%A %Y-%m-%d"),
            memory=request.memory,
            clarifications=self._clarifications,
            results=self._results,
        )
        turns = [Turn(role="system", parts=[system]), Turn(role="user", parts=[*notes, work])]
        return Prompt(turns=turns, schema_name="plan", reply_schema=_schema(selection, bool(self._results)))

    def _read(self, selection: Selection, card: ModelCard, content: str | None) -> Reading[Draft | Clarify | list[str]]:
        """A list holds the names of the specialists that it asks to be shown."""
        reading = read_object(content, ["tasks", "question", "action", "show"])
        if isinstance(asked := reading.value.get("show"), list) and any(name in selection.others for name in asked):
            return Reading([name for name in selection.others if name in asked], reading.repairs)
        if question := _question(reading.value):
            return Reading(Clarify(question=question), reading.repairs)
        catalogue = self._runtime.catalogue
        reply, kinds = in_full(reading.value, self._runtime.request.text) if card.guided else (reading.value, {})
        specialists = catalogue.specialists.keys() | catalogue.remembered
        capabilities = catalogue.capabilities.keys() | catalogue.remembered | selection.indirect.keys()
        finished = [result.id for result in self._results if result.is_settled or result.finished_items]
        plan = read_plan(reply, specialists, capabilities, finished if self._results else None)
        called = {task.action for task in plan.tasks if isinstance(task, DirectCall)}
        if kept := {name: " or ".join(holders) for name, holders in selection.indirect.items() if name in called}:
            raise InvalidPlan([f"'{name}' takes no direct call. Give that work to {to}." for name, to in kept.items()])
        if card.guided and not self._objected and (problems := list(guided.drift(plan, self._request))):
            self._objected = True  # once, since the model may have its reasons
            raise InvalidPlan(problems)
        plan, repairs = guided.with_implied_needs(plan, kinds, self._request)
        is_whole = bool(kinds) or not self._tasks  # a revision in the usual form holds only what is left to do
        return Reading(Draft(plan, kinds, card.guided and is_whole and self._says_it_all), [*reading.repairs, *repairs])

    def _with_new_ids(self, plan: Plan | Failure) -> Plan | Failure:
        """Finished work that is planned again is kept, not redone. Any other id that was used before gets a suffix."""
        if isinstance(plan, Failure) or not self._tasks:
            return plan
        completed = {result.id for result in self._results if result.status == "completed"}
        finished = [task for task in self._tasks if task.id in completed]
        fresh = [task for task in plan.tasks if task not in finished]
        if not fresh:
            return Failure(cause="gave_up", detail="The planner had nothing new to try.")
        used = {task.id for task in self._tasks}
        taken = used | {task.id for task in fresh}
        names = {
            task.id: next(name for number in count(2) if (name := f"{task.id[:70]}_{number}") not in taken)
            for task in fresh
            if task.id in used
        }
        return Plan(tasks=[renamed(task, names) for task in fresh], replaces=plan.replaces)


def _system(selection: Selection, rules: list[str], room: int) -> str:
    """Whole if it fits. If not, descriptions are cut to a width and manuals are brief, and then the last go."""
    manuals = len(selection.manuals)
    for width, kept in [(0, manuals), (300, manuals), *((100, fewer) for fewer in range(manuals, -1, -1))]:
        if len(text := prompts.render("planner", **dict(selection), rules=rules, width=width, kept=kept)) <= room:
            break
    return text


def _question(reply: JsonObject) -> str | None:
    params = reply.get("params")
    question = (params if reply.get("action") == "clarify" and isinstance(params, dict) else reply).get("question")
    return question.strip() if isinstance(question, str) and not reply.get("tasks") else None


def _schema(selection: Selection, revising: bool) -> Schema:
    text, definitions = schemas.TEXT, schemas.Definitions()
    each = {"anyOf": [text, schemas.list_of(text), {"type": "null"}]}
    shared = {"goal": text, "asked": text, "needs": schemas.list_of(text), "when": text, "for_each": each}
    forms = [schemas.closed(id=text, agent=schemas.one_of(s.name for s in selection.specialists), **shared)]
    forms += [
        schemas.closed(id=text, action=schemas.one_of([manual.name]), params=_referable(manual, definitions), **shared)
        for manual in selection.manuals
    ]
    fields = {"tasks": schemas.list_of({"anyOf": forms}), "question": schemas.nullable(text)}
    fields |= {"show": schemas.list_of(text)} if selection.others else {}
    return definitions.root(schemas.closed(**fields, **({"replaces": schemas.list_of(text)} if revising else {})))


def _referable(manual: Manual, definitions: schemas.Definitions) -> Schema:
    """A capability's params, where any may also be a reference, which is a string."""
    schema = definitions.adopt(manual.name, manual.parameters)
    properties = {
        name: spec if spec.get("type") == "string" and "enum" not in spec else {"anyOf": [spec, schemas.TEXT]}
        for name, spec in schema.get("properties", {}).items()
    }
    return schema | {"properties": properties}
