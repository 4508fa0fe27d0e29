"""Replay is resume with live calls forbidden: it reports where today's code or prompts depart from the record."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from difflib import unified_diff
from typing import cast

from orchestrator.engine.aggregator import aggregate, result_of
from orchestrator.engine.conductor import conduct
from orchestrator.engine.session import Equipment, Kin, Session
from orchestrator.engine.upgrades import Past, check_readable, versions
from orchestrator.engine.version import VERSION
from orchestrator.journal.chain import Entry
from orchestrator.journal.journal import Journal, P
from orchestrator_agents.asking.from_capabilities import INSIDE_A_CALL
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_contracts.base import Payload
from orchestrator_contracts.canonical import shorten
from orchestrator_contracts.errors import InputError, first_leaf
from orchestrator_contracts.messages import Address, Message
from orchestrator_contracts.model import Prompt
from orchestrator_contracts.plan import DirectCall, Plan
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import Divergence, Pause, Replay, Run
from orchestrator_contracts.selection import Selection

_FROM_OUTSIDE = ("request", "answer", "cancel", "notice", "pause", "result")


class _NotRecorded(Exception):
    pass


class _Replaying(Journal):
    live = False

    def __init__(
        self, run_id: str, entries: Iterable[Entry], catalogue: Catalogue, clean: Callable[[str], str]
    ) -> None:
        super().__init__(run_id, entries, clean)
        self._catalogue = catalogue
        self._by_key = {message.key: message for message in self.messages}
        self.divergences: list[Divergence] = []
        self._past = Past(self.messages).length
        """What came before an upgrade is taken as it stands, as it was when the run went on."""
        since = self.messages[self._past :]
        self.unvisited = {m.key: m for m in since if m.kind not in _FROM_OUTSIDE and INSIDE_A_CALL not in m.key}

    async def once(self, address: Address, do: Callable[[], Awaitable[P]]) -> P:
        message = self._visit(address)
        if isinstance(message.payload, Selection):
            self.compare(message, self._as_defined_today(message.payload))
        return cast(P, message.payload)

    def say(self, address: Address, payload: P) -> P:
        message = self._visit(address)
        self.compare(message, payload)
        return cast(P, message.payload)

    def settled(self, key: str) -> Payload | None:
        message = self._by_key.get(key)
        return message.payload if message and message.seq <= self._past else None

    def compare(self, message: Message, today: Payload) -> None:
        if message.seq <= self._past:
            return
        # The record is cleaned again too, since a value that is a secret today need not have been one then.
        recorded, today = (type(p).model_validate(self._codec.storable(p)) for p in (message.payload or today, today))
        if today != recorded:
            lines = unified_diff(_lines(recorded), _lines(today), "recorded", "today", n=1, lineterm="")
            detail = shorten("\n".join(shorten(line, 300) for line in lines), 3_000)
            self.divergences.append(Divergence(seq=message.seq, key=message.key, detail=detail))

    def _visit(self, address: Address) -> Message:
        if address.key not in self._by_key:
            raise _NotRecorded(address.key)
        self.unvisited.pop(address.key, None)
        return self._by_key[address.key]

    def _as_defined_today(self, selection: Selection) -> Selection:
        specialists, capabilities = self._catalogue.specialists, self._catalogue.capabilities
        today = {
            "specialists": [specialists.get(recorded.name, recorded) for recorded in selection.specialists],
            "manuals": [capabilities[m.name].manual if m.name in capabilities else m for m in selection.manuals],
        }
        return selection.model_copy(update=today)


async def replay(run_id: str, entries: list[Entry], catalogue: Catalogue, clean: Callable[[str], str]) -> Replay:
    journal = _Replaying(run_id, entries, catalogue, clean)
    check_readable(journal.messages)
    request, last = journal.messages[0].payload, journal.messages[-1]
    if not isinstance(request, Request):
        raise InputError(f"Run {run_id} was erased, so it can be verified but not replayed.")
    if not isinstance(last.payload, Run | Pause):
        raise InputError(f"Run {run_id} is still running or was interrupted. Resume or cancel it, then replay it.")
    planned = (task for m in journal.messages if isinstance(m.payload, Plan) for task in m.payload.tasks)
    names = {task.action if isinstance(task, DirectCall) else task.agent for task in planned}
    for shown in (message.payload for message in journal.messages if isinstance(message.payload, Selection)):
        names |= {specialist.name for specialist in shown.specialists} | {manual.name for manual in shown.manuals}
    writers = versions(journal.messages)
    try:
        await conduct(Session(request, journal, Equipment(replace(catalogue, remembered=names)), _no_commit, Kin()))
    except* _NotRecorded as group:
        detail = "Today's code asks for a message that the record does not hold."
        journal.divergences.append(Divergence(seq=last.seq, key=str(first_leaf(group)), detail=detail))
    except* Exception:
        if writers[-1] == VERSION:
            raise
        # Another version may have put something else under a key that is still in use.
        detail = "Today's code can't follow the record."
        journal.divergences.append(Divergence(seq=last.seq, key=last.key, detail=detail))
    else:
        detail = "Today's code never reaches this message."
        journal.divergences += [Divergence(seq=m.seq, key=m.key, detail=detail) for m in journal.unvisited.values()]
        if isinstance(last.payload, Run):
            journal.compare(last, aggregate(journal.messages))
    first = min(journal.divergences, key=lambda divergence: divergence.seq, default=None)
    return Replay(run=result_of(journal.messages), divergence=first, versions=writers, note=_note(writers))


def _note(writers: list[str]) -> str:
    if writers == [VERSION]:
        return ""
    compared = " Only what the last one wrote is compared." if len(writers) > 1 else ""
    return (
        f"The record is intact, and was written by version {', then '.join(writers)}.{compared} "
        f"This is version {VERSION}, and replay is exact only within a version."
    )


async def _no_commit(durable: bool) -> None:
    pass


def _lines(payload: Payload) -> list[str]:
    text = "\n".join(turn.text for turn in payload.turns) if isinstance(payload, Prompt) else ""
    return [*text.splitlines(), *payload.model_dump_json(indent=1, exclude={"turns"}).splitlines()]
