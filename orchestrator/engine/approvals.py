"""Whether a call waits for a person, and why. It is decided once, and recorded with the call."""

from collections.abc import Callable, Sequence
from functools import cached_property

import anyio

from orchestrator.engine.effects import place_of_call
from orchestrator.journal.journal import Journal
from orchestrator_capabilities.capability import Capability, Context
from orchestrator_capabilities.credentials import describe
from orchestrator_contracts.calls import Call, Intent
from orchestrator_contracts.messages import Message, Place
from orchestrator_contracts.model import ModelCard
from orchestrator_contracts.request import Request
from orchestrator_contracts.selection import Selection


class Approvals:
    def __init__(
        self, request: Request, journal: Journal, relatives: Sequence[Message], cards: Callable[[str], list[ModelCard]]
    ) -> None:
        self._request = request
        self._journal = journal
        self._relatives = relatives
        self._cards = cards

    async def decide(self, place: Place, call: Call, capability: Capability, context: Context) -> Call:
        if call.effect != "read" and self._request.inputs_changed and self._acted_before:
            # The ledger knows a repeat by its params, which new inputs may have changed.
            reason = f"Run {self._acted_before} already had a side effect for this request, before its inputs changed."
        elif capability.rule:
            reason = f"Its approval rule did not decide in {capability.timeout:g} s."
            with anyio.move_on_after(capability.timeout):
                try:
                    reason = "Its approval rule asks for it." if await capability.rule(call.params, context) else ""
                except (Exception, SystemExit) as error:
                    reason = f"Its approval rule failed: {describe(error, 200, context.caller)}"
        elif call.effect != "read" and not (call.approval or capability.unattended) and self._guided(place):
            reason = "It has a side effect, and a small model may have misread the request."
        else:
            return call
        return call.model_copy(update={"approval": bool(reason), "reason": reason})

    @cached_property
    def _acted_before(self) -> str | None:
        """An erased run may have."""
        reads = {
            m.key.removesuffix("call") for m in self._relatives if isinstance(m.payload, Call) and m.payload.undeclared
        }
        begun = (m for m in self._relatives if m.kind == Intent.KIND and f"{place_of_call(m)}/" not in reads)
        return next((message.run_id for message in begun), None)

    def _guided(self, place: Place) -> bool:
        """Whether a small model may have had a say in the call. A direct call is the engine's."""
        own = [] if place.agent == "engine" else self._cards(place.agent)
        return any(card.guided for card in own) or self._planner_guided

    @cached_property
    def _planner_guided(self) -> bool:
        """The record counts too: a plan outlives its model in a fork, or after `resume --model`."""
        if self._request.plan:
            return False
        inherited = self._relatives if self._request.fork and self._request.fork.plan else ()
        shown = (m.payload for m in (*inherited, *self._journal.messages) if m.task is None)
        recorded = [card for each in shown if isinstance(each, Selection) for card in each.models]
        return any(card.guided for card in (*self._cards("planner"), *recorded))
