"""Owns a run while it can make progress. A new run, a resumed one and an answered one are all driven by this."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import anyio

from orchestrator.engine.aggregator import aggregate, result_of
from orchestrator.engine.conductor import conduct
from orchestrator.engine.questions import CANCEL
from orchestrator.engine.session import Equipment, Kin, Session
from orchestrator.engine.upgrades import check_readable, take_up
from orchestrator.journal.chain import Tampered
from orchestrator.journal.claims import Claims
from orchestrator.journal.deliveries import Hooks
from orchestrator.journal.enclosures import Enclosures
from orchestrator.journal.journal import Journal
from orchestrator.journal.listing import turns_that_acted
from orchestrator.journal.ownership import Ownership
from orchestrator.journal.pen import Pen
from orchestrator.journal.polling import POLL_SECONDS
from orchestrator.journal.record import Record
from orchestrator.journal.store import Store
from orchestrator.journal.writer import Watcher, Writer
from orchestrator_capabilities.credentials import report
from orchestrator_contracts.canonical import digest
from orchestrator_contracts.errors import InputError, first_leaf
from orchestrator_contracts.messages import Address, unanswered
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import ENDED, Notice, Pause, Run

_RESUMED = Notice(text="The run was interrupted, and goes on from its record.")


@dataclass(frozen=True)
class Driver:
    store: Store
    equip: Callable[[str, Request, Enclosures], AbstractAsyncContextManager[Equipment]]
    hooks: Callable[[Request], Hooks]

    async def drive(self, run_id: str, watchers: Sequence[Watcher]) -> Run:
        """If another process owns the run, wait until it is done, dead or frozen."""
        while not (owner := await self.store.in_thread(Ownership.claim, self.store.database, run_id)):  # noqa: ASYNC110
            await anyio.sleep(POLL_SECONDS)
        try:
            record = await self.store.in_thread(self.store.read, run_id)
            journal = Journal(run_id, record.verified())
            await self._own(owner, record, journal, watchers)
        except BaseException as raised:
            error = first_leaf(raised)
            held = report(error) if isinstance(error, InputError | Tampered) else None
            still_due = not isinstance(error, Tampered)  # which no retry mends
            with suppress(Exception):  # the lease runs out anyway
                await self.store.commits.write(partial(owner.abandon, held, still_due), durable=False)
            if isinstance(raised, ExceptionGroup):
                raise error from None
            raise
        finally:
            owner.unlock()
        run = result_of(journal.messages)
        journal.close()
        return run

    async def _own(self, owner: Ownership, record: Record, journal: Journal, watchers: Sequence[Watcher]) -> None:
        check_readable(journal.messages)
        request, last = journal.messages[0].payload, journal.messages[-1].payload
        hooks = self.hooks(request) if isinstance(request, Request) else {}
        if not isinstance(request, Request) or isinstance(last, Run):
            await self.store.commits.write(partial(owner.release, result_of(journal.messages).status, None, None))
            return
        pen = Pen(self.store.keys, record)
        writer = Writer(self.store, owner, pen, journal, watchers, hooks)
        async with writer.running(), AsyncExitStack() as stack:
            equipment = await self._equipment(stack, journal.run_id, request)
            journal.clean_with(equipment.secrets.clean)
            if len(journal.messages) > 1 and not isinstance(last, Pause):  # else the gap would pass for a slow call
                journal.say(Address(f"resumed{len(journal.messages)}", "engine", "engine"), _RESUMED)
            take_up(journal)
            for text in [*equipment.notices, *([f"This run is not signed. {pen.problem}"] if pen.problem else [])]:
                journal.say(Address(f"notice/{digest(text)[:12]}", "engine", "user"), Notice(text=text))
            kin = Kin(claims=Claims(self.store, equipment.project_tags, request.caller.get("tenant", "")))
            if request.fork or request.conversation:
                kin = await self.store.in_thread(self._with_relatives, kin, journal.run_id)
            session = Session(request, journal, equipment, writer.commit, kin)
            while True:
                await self._advance(session, pen)
                run = self._conclude(journal)
                seen = None if run.status in ENDED else session.questions.received
                if await writer.finish(partial(owner.release, run.status, seen, _expiry(run))):
                    return

    async def _equipment(self, stack: AsyncExitStack, run_id: str, request: Request) -> Equipment:
        enclosures = Enclosures()
        if request.has_enclosures:
            enclosures = await self.store.in_thread(self.store.enclosures, run_id, request)
        try:
            return await stack.enter_async_context(self.equip(run_id, request, enclosures))
        except InputError as error:
            if CANCEL not in await self.store.in_thread(self.store.posted, run_id):
                raise InputError(f"{error} Run {run_id} can then be resumed.") from None
        # A run can be cancelled although its files or configuration are gone.
        bare: dict[str, object] = {"config": None, "folder": None, "files": {}, "given": [], "has_deps": False}
        return await stack.enter_async_context(self.equip(run_id, request.model_copy(update=bare), Enclosures()))

    async def _advance(self, session: Session, pen: Pen) -> None:
        async def watch_inbox() -> None:
            while True:
                await self.store.inboxes.wait(session.journal.run_id, session.questions.received)
                await self._receive(session, pen)

        await self._expire(session.journal, session.questions.now())
        await self._receive(session, pen)
        async with anyio.create_task_group() as group:
            group.start_soon(watch_inbox)
            received = None
            while received != session.questions.received:
                received = session.questions.received
                await conduct(session)
            group.cancel_scope.cancel()

    async def _receive(self, session: Session, pen: Pen) -> None:
        inbox = await self.store.in_thread(self.store.posted, session.journal.run_id, pen.needs_signature)
        await anyio.lowlevel.checkpoint_if_cancelled()
        session.questions.receive(inbox)

    async def _expire(self, journal: Journal, now: datetime) -> None:
        """Expiry is an answer like any other, so it can't race with a person's."""
        for question in (message.payload for message in unanswered(journal.messages)):
            if isinstance(question, Question) and question.expires and question.expires <= now:
                answer = Answer(question=question.id, verdict="expired", by="clock", at=now)
                await self.store.in_thread(self.store.post, journal.run_id, question.id, answer)

    def _conclude(self, journal: Journal) -> Run:
        run = aggregate(journal.messages)
        if run.status in ENDED:
            return journal.say(Address("result", "aggregator", "user"), run)
        if journal.messages[-1].kind != Pause.KIND:
            journal.say(Address(f"pause{len(journal.messages)}", "engine", "user"), Pause(questions=len(run.pending)))
        return run

    def _with_relatives(self, kin: Kin, run_id: str) -> Kin:
        run = self.store.listed(run_id)
        family = self.store.family(run_id) if run.forked_from else []
        turns = turns_that_acted(self.store.database, run) if run.conversation else []
        read = {other: self.store.messages(other) for other in dict.fromkeys([*family, *turns]) if other != run_id}
        for messages in read.values():
            check_readable(messages)
        return replace(kin, family=[m for other in family for m in read.get(other, ())], relatives=[*read.values()])


def _expiry(run: Run) -> float | None:
    return min((question.expires.timestamp() for question in run.pending if question.expires), default=None)
