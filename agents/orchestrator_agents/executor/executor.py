"""The executor: decide, validate, call, observe, until the goal is met."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import anyio

from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.classifier import classify_task
from orchestrator_agents.executor.cuts import cut_under
from orchestrator_agents.executor.deeds import held_to_its_calls
from orchestrator_agents.executor.ending import end
from orchestrator_agents.executor.guided import prompt as guided
from orchestrator_agents.executor.guided import reply as guided_reply
from orchestrator_agents.executor.guided.filters import vetted
from orchestrator_agents.executor.guided.openings import openings
from orchestrator_agents.executor.history import Step, Work
from orchestrator_agents.executor.prompt import step_prompt
from orchestrator_agents.executor.result import Finished, ResultCheck
from orchestrator_agents.grounding.evidence import Evidence
from orchestrator_agents.grounding.literals import Known
from orchestrator_agents.models.decisions import read_decision
from orchestrator_agents.models.reading import Reading
from orchestrator_agents.prompts import clarification
from orchestrator_agents.runtime import Called, Halt, Runtime, Waiting
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.canonical import digest, one_line
from orchestrator_contracts.decision import Clarify, Decision, GiveUp, MakeCalls, ProposedCall, Respond, Widen
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.results import Failure
from orchestrator_contracts.selection import Selection, SpecialistCard


class Executor:
    """Each handler of a decision returns the task's outcome, or None to go on."""

    def __init__(
        self, runtime: Runtime, place: Place, specialist: SpecialistCard, work: Work, evidence: Evidence
    ) -> None:
        self._runtime = runtime
        self._limits = runtime.request.limits.of(specialist)
        self._place = place
        self._specialist = specialist
        self._work = work
        self._evidence = evidence
        self._selection = Selection(specialists=[], manuals=[], models=[])
        self._number = 0
        self._rank = 0
        self._repeats: Counter[str] = Counter()
        self._failed_steps = 0
        self._unseen: list[str] = []
        self._result_check = ResultCheck(runtime, self._for_task(specialist), work, evidence)

    async def run(self) -> Finished | Halt:
        await self._select(self._place, self._work.goal)
        outcome: Finished | Halt | None = self._out_of_reach() or await self._open()
        while outcome is None and self._number < self._limits.task_steps:
            self._number += 1
            step = self._place.child(f"step{self._number}")
            decision = await self._decide(step)
            outcome = decision if isinstance(decision, Failure) else await self._act(step, decision)
        outcome = outcome or Failure(
            cause="stuck", detail=f"No answer in {self._number} steps. To allow more, raise limits.task_steps."
        )
        # An answer with marked figures beats none, unless the executor itself withdrew it.
        keep_doubted = isinstance(outcome, Failure) and outcome.cause not in ("gave_up", "person", "cancelled")
        outcome = (self._result_check.doubted or outcome) if keep_doubted else outcome
        if isinstance(outcome, Finished):
            return held_to_its_calls(outcome, self._work, self._evidence, self._selection.manuals)
        return outcome

    def _out_of_reach(self) -> Failure | None:
        """All of its data is, or all that fits the goal. A small model would answer from any other table."""
        guides, is_small = self._selection.guides.values(), self._selection.models[self._rank].guided
        down = [guide.notes for guide in guides if guide.failed]
        unfit = [guide for guide in guides if is_small and guide.dialect and not guide.matched]
        is_lost = down and len(down) + len(unfit) == len(self._shown) and not self._selection.more
        return Failure(cause="call", detail=" ".join(down)) if is_lost else None

    async def _open(self) -> Halt | None:
        """A built-in specialist's first look-ups are plain from its goal, and a small model is slow to write one."""
        is_small = self._selection.models[self._rank].guided and is_built_in(self._specialist)
        calls = openings(self._work, self._selection) if is_small else []
        return await self._call(self._place.child("opening"), calls) if calls else None

    @property
    def _shown(self) -> list[str]:
        return [manual.name for manual in self._selection.manuals]

    async def _decide(self, step: Place) -> Decision | Failure:
        address = step.sends("decision", "engine")
        decision = self._runtime.journal.settled(address.key)
        if not isinstance(decision, Decision | Failure):
            form = Form(self._prompt, self._read, self._limits.reasks)
            decision = await ask(self._runtime, step, form, self._selection.models, self._rank)
        return self._runtime.journal.say(address, decision)

    def _prompt(self, card: ModelCard, squeeze: int) -> Prompt:
        if card.guided:
            fitted = guided.Briefing(self._work, self._selection, self._runtime.request, card, squeeze).prompt()
        else:
            steps_left = self._limits.task_steps - self._number + 1
            fitted = step_prompt(self._work, self._selection, card, squeeze, self._runtime.request, steps_left)
        self._unseen = fitted.unseen
        return fitted.prompt

    def _read(self, card: ModelCard, content: str | None) -> Reading[Decision]:
        if card.guided:
            # No side effect rests on a value that is in doubt: a person is asked for it.
            texts = self._evidence.texts(doubted=all(manual.effect == "read" for manual in self._selection.manuals))
            reading = guided_reply.read(content, Known(texts, self._selection), self._selection, self._work.goal)
        else:
            reading = read_decision(content)
        act, reads = reading.value.act, {manual.name for manual in self._selection.manuals if manual.effect == "read"}
        # It is recorded, since a resumed task writes no prompt again; but not for look-ups, which may be very many.
        if not self._unseen or (
            isinstance(act, MakeCalls) and not act.final and {c.action for c in act.calls} <= reads
        ):
            return reading
        return Reading(reading.value.model_copy(update={"unseen": self._unseen}), reading.repairs)

    async def _act(self, step: Place, decision: Decision) -> Finished | Halt | None:
        match decision.act:
            case MakeCalls(calls=calls, final=final):
                if decision.guided and len(calls) == 1:
                    known = Known(self._evidence.texts(), self._selection)
                    calls = [await vetted(self._runtime, step, calls[0], self._work, known, self._selection)]
                halt = await self._call(step, calls, decision.unseen, decision.thought)
                return await self._end(step, decision) if final and halt is None else halt
            case Respond():
                return await self._end(step, decision)
            case Clarify(question=question):
                return await self._clarify(step, question)
            case Widen(need=need):
                await self._widen(step, need)
                return None
            case GiveUp(reason=reason):
                return Failure(cause="gave_up", detail=f"The {self._specialist.name} gave up: {one_line(reason)}")

    async def _call(
        self, step: Place, proposed: list[ProposedCall], unseen: Collection[str] = (), thought: str = ""
    ) -> Halt | None:
        catalogue = self._runtime.catalogue
        # A specialist added since the task began may list what the assistant was shown.
        shown = [name for name in self._shown if name in catalogue.capabilities]
        allowed = dict.fromkeys([*catalogue.allowance(self._specialist), *shown])
        distinct = {digest(call.model_dump()): call for call in proposed}
        outcomes: dict[int, Called | Halt] = {}

        async def make(number: int, call: ProposedCall) -> None:
            capability = catalogue.capabilities.get(call.action)
            origins = self._evidence.origins(capability, call.params, self._specialist.instructions)
            cut = partial(cut_under, call.params, self._work, unseen)
            outcomes[number] = await self._runtime.call(step.child(f"call{number}"), call, allowed, origins, cut)

        async with anyio.create_task_group() as group:
            for number, call in enumerate(distinct.values(), 1):
                group.start_soon(make, number, call)
        ordered = [outcomes[number] for number in sorted(outcomes)]
        if halts := [outcome for outcome in ordered if not isinstance(outcome, Called)]:
            return Waiting() if Waiting() in halts else halts[0]
        calls = [outcome for outcome in ordered if isinstance(outcome, Called)]
        return await self._observe(step, Step(self._number, calls, proposed=list(distinct.values()), thought=thought))

    async def _observe(self, step: Place, made: Step) -> Halt | None:
        calls = made.calls
        for called in calls:
            self._evidence.add_observation(called)
        times, repeated = max(((self._count(called), called) for called in calls), key=lambda pair: pair[0])
        warning = "Warning: you made this call before, with the same result. Do something else, or the task stops."
        self._work.steps.append(replace(made, remark=warning) if times > 1 else made)
        if repeated.call.missing and times == 2:
            labels = " and ".join(repeated.call.missing.values())
            return self._consult(step, f"To go on with “{one_line(self._work.goal)}”, I need: {labels}. What is it?")
        failed = all(called.observation.status == "error" for called in calls)
        self._failed_steps = self._failed_steps + 1 if failed else 0
        # A small model that has repeated a mistake only apologises for it.
        is_stuck = times > 2 or (times > 1 and failed and self._selection.models[self._rank].guided)
        if (self._failed_steps > 1 or is_stuck) and await self._hand_over(step):
            return None
        if is_stuck:
            result = repeated.observation.error or "The result was the same each time."
            return Failure(cause="stuck", detail=f"Stopped after repeating a call to {repeated.call.action}. {result}")
        return None

    def _count(self, called: Called) -> int:
        """Action, params and result count together, so polling a job whose status changes is no repeat."""
        call, seen = called.call, called.observation
        signature = digest([call.action, call.missing or (call.params, seen.value, seen.error)])
        self._repeats[signature] += 1
        return self._repeats[signature]

    async def _hand_over(self, step: Place) -> bool:
        """After repeated failures the next model takes over, if there is one."""
        if self._rank + 1 >= len(self._selection.models):
            return False
        self._rank += 1
        self._failed_steps = 0
        self._repeats.clear()
        await self._select(step.child("handover"), self._work.goal)
        return True

    async def _select(self, place: Place, need: str) -> None:
        focus = self._work.focus(need)
        found = await classify_task(self._runtime, place, self._specialist, focus, self._rank, self._shown)
        self._selection = found.model_copy(update={"specialists": [self._for_task(found.specialists[0])]})
        self._rank = min(self._rank, len(self._selection.models) - 1)

    def _for_task(self, specialist: SpecialistCard) -> SpecialistCard:
        return specialist.model_copy(update={"output": self._work.output}) if self._work.output else specialist

    async def _widen(self, step: Place, need: str) -> None:
        before = len(self._shown)
        await self._select(step, f"{need} {self._work.goal}")
        added = ", ".join(self._shown[before:])
        self._remark(f"You can now also call: {added}." if added else "There are no more capabilities.")

    async def _clarify(self, step: Place, question: str) -> Halt | None:
        """Before a person is troubled, code looks whether the files hold the answer."""
        if not self._work.steps and self._selection.guides:
            focus = self._work.focus(question)
            found = await classify_task(self._runtime, step, self._specialist, focus, self._rank, self._shown)
            searches = [
                ProposedCall(action=name, params=params)
                for name, guide in found.guides.items()
                for params in guide.openings
                if name in self._shown and len(guide.matched) * 2 > len(set(terms(question)))
            ]
            if searches:
                return await self._call(step, searches)
        return self._consult(step, question)

    def _consult(self, step: Place, text: str) -> Halt | None:
        answer = self._runtime.consult(step, Question(kind="clarification", text=text))
        if not isinstance(answer, Answer):
            return answer
        if answer.verdict == "expired":
            return Failure(cause="person", detail=answer.refusal)
        self._evidence.add_answer(answer, step.key("answer"))
        self._remark(clarification(text, answer))
        return None

    async def _end(self, step: Place, decision: Decision) -> Finished | Halt | None:
        is_last = self._number == self._limits.task_steps
        outcome = await end(self._result_check, step, decision, self._selection, is_last)
        if isinstance(outcome, str):
            self._remark(outcome)
            return None
        return outcome

    def _remark(self, text: str) -> None:
        self._work.steps.append(Step(self._number, remark=text))
