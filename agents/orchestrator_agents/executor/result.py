"""What stands between an executor's answer and its task's result: validation, review and grounding."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from orchestrator_agents.asking.validation import fillable, validate, without_ratings
from orchestrator_agents.executor.history import Work
from orchestrator_agents.grounding.evidence import Evidence, with_doubts
from orchestrator_agents.prompts.fences import continued
from orchestrator_agents.runtime import Halt, Runtime
from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import one_line, sole, to_text
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.messages import Place
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.rendering import Format
from orchestrator_contracts.results import Failure, Grounding, Validation
from orchestrator_contracts.selection import SpecialistCard


@dataclass(frozen=True)
class Finished:
    value: Json
    grounding: Grounding
    note: str = ""
    cut: Cut | None = None
    formats: dict[str, Format] = field(default_factory=dict)
    failure: Failure | None = None
    """Why the task has failed, whatever its model said. The value is then kept only for the record."""


@dataclass
class ResultCheck:
    runtime: Runtime
    specialist: SpecialistCard
    work: Work
    evidence: Evidence
    doubted: Finished | None = None
    """An answer with unsupported figures or a doubt, which the executor was asked to mend."""
    _invalid: int = 0

    async def conclude(
        self, step: Place, answer: Json, doubts: list[str], last_step: bool, cut: Cut | None
    ) -> Finished | Halt | str:
        """The task's outcome, or what to tell the executor so that it tries again."""
        if self.specialist.output:
            checked = await self._validate(step, answer, {"goal": self.work.in_full})
            if checked.problem:
                self._invalid += 1
                if last_step or self._invalid > self.runtime.request.limits.of(self.specialist).reasks:
                    return await self._review(step, checked)
                return f"Your answer {one_line(to_text(answer))} is not valid: {checked.problem}. Finish again."
            answer = checked.value
        finished = replace(self._traced(step, answer, doubts), cut=cut)
        if not (finished.grounding.unsupported or doubts) or self.doubted or last_step:
            return finished
        self.doubted = finished
        if not finished.grounding.unsupported:
            return continued(f"Check that, and mend it if it is wrong: {'; '.join(doubts)}.")
        return (
            f"You answered {one_line(to_text(answer))}, but these figures have no source: "
            f"{one_line(', '.join(finished.grounding.unsupported))}. Get them from a capability, using only figures "
            "that have a source, or leave them out. Keep each one's minus sign, scale and unit."
        )

    async def _review(self, step: Place, checked: Validation) -> Finished | Halt:
        """Nothing invalid moves downstream, not even from a person."""
        wanted = self.runtime.request.output_schema
        if wanted and self.work.output == fillable(wanted):  # a program expects this value, and no question about it
            return Failure(cause="stuck", detail=f"The answer does not fit the output schema: {checked.problem}")
        number = 0
        while True:
            number += 1
            place = step.child(f"review{number}")
            text = f"The result of “{one_line(self.work.goal)}” fails validation: {checked.problem}"
            question = Question(kind="review", text=text, draft=checked.value, result_schema=self.specialist.output)
            answer = self.runtime.consult(place, question)
            if not isinstance(answer, Answer):
                return answer
            if answer.verdict != "answered":
                return Failure(cause="person", detail=answer.refusal)
            checked = await self._validate(place, answer.value, None)
            if not checked.problem:
                self.evidence.add_answer(answer.model_copy(update={"value": checked.value}), place.key("answer"))
                return self._traced(place, checked.value)

    async def _validate(self, place: Place, value: Json, context: dict[str, str] | None) -> Validation:
        """Recorded, since a Pydantic model is the user's code, which a replay may not have."""

        async def check() -> Validation:
            model = None if self.work.output else self.runtime.catalogue.outputs.get(self.specialist.name)
            return validate(value, self.specialist.output or {}, model, context)

        return await self.runtime.journal.once(place.gets("validation", "engine"), check)

    def _traced(self, place: Place, answer: Json, doubts: Sequence[str] = ()) -> Finished:
        grounding = self.evidence.trace(without_ratings(answer, self.specialist.output))
        grounding = with_doubts(grounding, self.work.inputs, doubts)
        seen = (called.observation for called in reversed(self.work.successes()))
        note, formats = next(((o.note, o.formats) for o in seen if answer in (o.value, sole(o.value))), ("", {}))
        grounding = self.runtime.journal.say(place.gets("grounding", "engine"), grounding)
        return Finished(answer, grounding, note, formats=formats)
