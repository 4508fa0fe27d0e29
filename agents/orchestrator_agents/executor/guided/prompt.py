"""The prompt that asks a small model for its next decision: one job, a little evidence, and few choices."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orchestrator_agents import prompts
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.room import DOCUMENT, Fitted, clip, fit
from orchestrator_agents.asking.schemas import TEXT, closed
from orchestrator_agents.asking.scripts import text_like
from orchestrator_agents.asking.worked_turns import WorkedTurn, job, written
from orchestrator_agents.executor.guided import forms
from orchestrator_agents.executor.guided.doubts import SHAPES
from orchestrator_agents.executor.history import Step, Work, caveat
from orchestrator_agents.grounding.facts import has_two_figures, leaves, quoted_sentences
from orchestrator_agents.grounding.literals import deeds_named
from orchestrator_agents.prompts.fences import as_json, continued
from orchestrator_agents.runtime import Called
from orchestrator_agents.specialists.catalogue import ACCOUNTANT, UNLISTED
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_capabilities.documents.ranking import Sentence
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.calls import Call, Guide, Manual
from orchestrator_contracts.canonical import plain, to_text
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.figures import figures
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.rendering import labelled
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import TaskResult
from orchestrator_contracts.selection import Selection

_JOBS = {"calculate": "calculate", "search_documents": "documents", "read_document": "documents"}
"""The built-in capabilities that have worked turns of their own, as do all that take a query."""
_MAX_CALLS = 8
_MAX_FAILURES = 3
_STEPS_SHOWN = 3
_SENTENCES = 8
_SENTENCES_FOR = {"quote": 4, "calculate": 2, "figures": 2}
_NUMBERS = 40
_WEAKEST = 0.3
_PASSAGES = "the passages"
_FINAL: Schema = {"type": "boolean", "const": True}
_SHORT: Schema = {"type": "string", "maxLength": 120}


@dataclass(frozen=True)
class Briefing:
    work: Work
    selection: Selection
    request: Request
    card: ModelCard
    squeeze: int

    def prompt(self) -> Fitted:
        given = self.work.given(lambda value: continued(prompts.in_words(value)))
        results = {called.key: _seen(called) for step in reversed(self._steps) for called in step.calls}
        latest = [called.key for step in self._steps[-1:] for called in step.calls]
        texts = given | results | {_PASSAGES: self._passages}
        fitted = fit(self._write, texts, self.card, self.squeeze, [*given, _PASSAGES], latest)
        unseen = [key for key in fitted.unseen if key != _PASSAGES]
        unseen += self._read if _PASSAGES in fitted.unseen else []
        unseen += [each.key for each in self.work.successes() if self._job == "call" and each.key not in results]
        return Fitted(fitted.prompt, unseen)

    def _write(self, shown: Mapping[str, str]) -> Prompt:
        turns = [*self._examples(), self._asking(shown)]
        for step in self._steps:
            turns = self._after(turns, step, shown)
        return job(self._job).prompt("decision", self._schema, turns)

    @cached_property
    def _steps(self) -> list[Step]:
        """The last few. Earlier ones were tries at the same thing, except where functions are called."""
        steps = self.work.steps[-_STEPS_SHOWN:]
        if self._job == "call":
            steps = [
                step for step in self.work.window(self.card)[:-_STEPS_SHOWN] if step.results or not step.calls
            ] + steps
        else:  # what a search found is among the passages
            steps = [step for step in steps if not any(quoted_sentences(each.observation) for each in step.calls)]
            steps = [step for step in steps if step.number or self._job != "figures"]  # and its table among the rows
        if any(not step.calls for step in steps):  # once a person has given what was missing, it starts afresh
            steps = [step for step in steps if not (step.calls and all(each.call.missing for each in step.calls))]
        return steps

    @cached_property
    def _job(self) -> str:
        specialist, jobs = self.selection.specialists[0], set(map(_job_of, self.selection.manuals))
        if specialist.name == ACCOUNTANT and is_built_in(specialist) and self._rows and not specialist.output:
            return "figures"
        if not jobs or (jobs == {"documents"} and self.work.sentences()):
            return "record" if specialist.output else "quote" if specialist.quotes and jobs else "answer"
        # A query or an expression gives a bare number or a list by itself.
        is_typed = specialist.output and specialist.output not in (schemas.NUMBER, schemas.LIST)
        if jobs == {"calculate", "documents"} and not is_typed:
            return "documents" if self._lacks_a_figure() else "calculate"
        return jobs.pop() if len(jobs) == 1 and not is_typed else "call"

    @property
    def _rows(self) -> list[str]:
        return [guide.rows for guide in self.selection.guides.values() if guide.rows]

    def _lacks_a_figure(self) -> bool:
        """Arithmetic takes two. After a try that failed, it is worth a search too."""
        made = {called.call.action for step in self.work.steps for called in step.calls}
        return "search_documents" not in made and bool(made or not has_two_figures(self.work.goal, self.work.inputs))

    @cached_property
    def _sentences(self) -> list[Sentence]:
        """Those worth showing. To sum passages up takes more of them, in their own order."""
        found = self.work.sentences()
        if self._job in _SENTENCES_FOR:
            return [each for each in found[: _SENTENCES_FOR[self._job]] if each.score >= found[0].score * _WEAKEST]
        best = found if self._read else found[: _SENTENCES >> self.squeeze]
        return sorted(best, key=lambda sentence: sentence.position)

    @cached_property
    def _read(self) -> list[str]:
        """The keys of the pages to sum up. Unlike a search's passages, all of a page counts."""
        pages = [called.key for called in self.work.successes() if called.call.action == "read_document"]
        return pages if self._job in ("answer", "record") else []

    @property
    def _passages(self) -> str:
        lines = [line for each in self._sentences for line in (each.header, each.text) if line]
        if not self._read:
            return "\n".join(f"> {line}" for line in dict.fromkeys(lines))
        # Two rows that are alike are two rows. Only a table's header is not repeated.
        headers = {each.header for each in self._sentences}
        return "\n".join(f"> {line}" for at, line in enumerate(lines) if line not in headers or line not in lines[:at])

    @property
    def _room(self) -> int:
        return self.card.prompt_chars // 3 >> self.squeeze

    def _asking(self, shown: Mapping[str, str]) -> Turn:
        specialist = self.selection.specialists[0]
        manuals = [m for m in self.selection.manuals if self._job == "call" and not self._is_for_later(m)]
        if self.work.goal not in self.request.text and not self.work.document:  # a planner's goal is for one deed
            meant = deeds_named(manuals, self.work.goal)
            manuals = [manual for manual in manuals if manual.effect == "read" or manual in meant]
        guides = {m.name: guide for m in self._manuals if (guide := self.selection.guides.get(m.name)) and guide.notes}
        named = any(guide.dialect not in ("", "DuckDB") for guide in guides.values())  # unlike the worked turns
        titles = {
            name: f"For {name}, in {guide.dialect}:\n" for name, guide in guides.items() if named and guide.dialect
        }
        notes = [titles.get(name, "") + clip(guide.notes, self._room) for name, guide in guides.items()]
        text = prompts.render(
            "guided/step",
            notes=self._rows if self._job == "figures" else notes,
            manuals=manuals,
            in_full=len(to_text([manual.parameters for manual in manuals])) < self._room * 2,
            instructions="" if is_built_in(specialist) else specialist.instructions,
            caller=self.request.shown_caller,
            facts=[self._fact(result, shown[key]) for key, result in self.work.keyed.items()],
            passages=shown[_PASSAGES],
            goal=self.work.goal,
            document=shown.get(DOCUMENT, ""),
        )
        return Turn(role="user", parts=[text])

    def _fact(self, result: TaskResult, text: str) -> str:
        """An earlier count is shown as its query. Its filter is wanted again, and its number would end up in one."""
        if (
            self._job == "sql"
            and isinstance(result.value, int | float)
            and result.agent == "analyst"
            and result.sources
        ):
            text = continued(result.sources[0].excerpt)
        return labelled(result.goal, text) + caveat(result)

    def _examples(self) -> Iterator[Turn]:
        """The specialist's own, where they are of this job."""
        offered = {"finish", *(manual.name for manual in self._offered())}
        for example in self.selection.specialists[0].examples:
            calls: Any = example.decided()
            if calls[0]["action"] in offered and (self._job == "call" or self._may_finish != bool(example.calls)):
                yield from WorkedTurn(user=f"Goal: {example.goal}", reply=self._reply(calls)).turns()

    def _after(self, turns: list[Turn], step: Step, shown: Mapping[str, str]) -> list[Turn]:
        """A step as further turns, so that the engine has read all before it. Its number would pass for a figure."""
        if not step.calls:
            return [*turns[:-1], Turn(role="user", parts=[*turns[-1].parts, step.remark])]
        made: Sequence[ProposedCall | Call] = step.proposed or [called.call for called in step.calls]
        calls: list[JsonObject] = [{"action": c.action, "params": c.params} for c in made]
        seen = [shown[called.key] for called in step.calls]
        return [
            *turns,
            Turn(role="assistant", parts=[written(self._reply(calls, step.thought))]),
            Turn(role="user", parts=["\n".join([*seen, step.remark]).strip()]),
        ]

    def _reply(self, calls: list[Any], thought: str = "") -> JsonObject:
        if self._job == "call":
            return {"calls": calls}
        first: JsonObject = {"thought": thought} if thought and self._job == "sql" else {}
        return first | forms.shortened(calls[0]["action"], calls[0]["params"], self.selection.manuals)

    def _offered(self) -> list[Manual]:
        """Those of this job. Nothing, once it repeats itself or has failed too often: more tries only get worse."""
        last = self.work.steps[-_MAX_FAILURES:]
        failed = [step for step in last if step.calls and all(c.observation.status == "error" for c in step.calls)]
        if len(failed) == _MAX_FAILURES or any(step.calls and step.remark for step in last[-1:]):
            return []
        return [manual for manual in self._manuals if self.work.successes() or not self._is_for_later(manual)]

    def _is_for_later(self, manual: Manual) -> bool:
        """Shown the calculator beside a function for the job, it would make a formula up. The worked turns teach it."""
        return manual.name == "calculate" and UNLISTED in self.selection.specialists[0].capabilities

    @cached_property
    def _manuals(self) -> list[Manual]:
        """Those of this job. Of several databases, those that hold the most of the goal, or may."""
        job = "calculate" if self._job == "figures" else self._job
        manuals = [manual for manual in self.selection.manuals if job in ("call", _job_of(manual))]
        guides = [self.selection.guides.get(manual.name, Guide()) for manual in manuals]
        most = max(len(guide.matched) for guide in guides) if self._job == "sql" else 0
        return [m for m, guide in zip(manuals, guides, strict=True) if guide.failed or len(guide.matched) >= most]

    @property
    def _may_finish(self) -> bool:
        has_results = self._job == "call" and bool(self.work.successes())
        return has_results or self._job in ("quote", "answer", "record", "figures")

    @cached_property
    def _schema(self) -> Schema:
        definitions, specialist = schemas.Definitions(), self.selection.specialists[0]
        controls = {}
        if self._may_finish:
            controls["finish"] = schemas.finish_params(self._found or specialist.output, self._answer(), definitions)
        # With results it can say that they hold nothing. To give up would only have a new plan call again.
        is_empty_handed = self._job == "call" and (specialist.output or not self._may_finish)
        if is_empty_handed or self._job == "quote" or (self.work.steps and not self._may_finish):
            controls["give_up"] = closed(reason=_SHORT)
        if self._job == "call" and (is_empty_handed or any(m.effect != "read" for m in self._manuals)):
            controls["clarify"] = closed(question=_SHORT | text_like(self.work.goal))
        if self._job != "call":
            first = {"thought": schemas.one_of(SHAPES)} if self._job == "sql" else {}
            short = [forms.schema(m.name, definitions.adopt(m.name, self._params(m)), **first) for m in self._offered()]
            return definitions.root({"anyOf": [*short, *(forms.schema(*each) for each in controls.items())]})
        ends = schemas.action_branches(controls, definitions)
        lists = [closed(calls=schemas.list_of({"anyOf": ends}, minItems=1, maxItems=1))]
        # The result of a side effect is its report, so the model is not asked to retell it.
        for is_read in (True, False):
            alike = {m.name: m.parameters for m in self._offered() if (m.effect == "read") == is_read}
            if calls := schemas.action_branches(alike, definitions):
                final = {} if is_read or specialist.output else {"final": _FINAL}
                lists.append(closed(calls=schemas.list_of({"anyOf": calls}, minItems=1, maxItems=_MAX_CALLS), **final))
        return definitions.root({"anyOf": lists})

    def _params(self, manual: Manual) -> Schema:
        """A first query keeps to the names that were shown. A later one may need others, or a JOIN of its own."""
        if not manual.takes_sql:
            return manual.parameters
        pattern = "" if self.work.steps else self.selection.guides.get(manual.name, Guide()).pattern
        # Rows that a fan-out goes through are whole, so that each has its key. It would add them up instead.
        if self.selection.specialists[0].output == schemas.LIST:
            pattern = r"^SELECT (\*|DISTINCT) .+$"
        return closed(query=TEXT | {"pattern": pattern or "^(SELECT|WITH) .+$", "maxLength": schemas.MAX_STRING})

    @property
    def _found(self) -> Schema | None:
        """Made to write a bare number, a small model begins with whichever its sentence would. So it picks one."""
        if self.selection.specialists[0].output != schemas.NUMBER:
            return None
        cells = Counter[str]()
        for called in self.work.successes():  # but not what a result only repeats of its call
            cells += Counter(leaves(called.observation.value)) - Counter(leaves(called.call.params))
        found = [figure.value for cell in cells for figure in figures(cell) if not isinstance(figure.value, str)]
        return {"type": "number", "enum": [plain(each) for each in dict.fromkeys(found)][:_NUMBERS]} if found else None

    def _answer(self) -> Schema:
        if self._job != "quote":
            return TEXT
        return schemas.list_of(schemas.one_of(dict.fromkeys(s.text for s in self._sentences)), minItems=1, maxItems=3)


def _job_of(manual: Manual) -> str:
    return "sql" if manual.takes_sql else _JOBS.get(manual.name, "call")


def _seen(called: Called) -> str:
    observation = called.observation
    if observation.status != "ok":
        return continued(f"Error: {observation.error}")
    if quotes := quoted_sentences(observation):
        return f"Result: {' '.join(quote.excerpt for quote in quotes)}"
    return f"Result: {as_json(observation.value)} {continued(observation.note)}".rstrip()
