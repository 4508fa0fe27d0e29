"""What a key holder can do with runs. The HTTP routes, the chat endpoint and the MCP tools all come through here."""

import base64
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import TypeVar

import anyio
import anyio.to_thread

from orchestrator.dispatch.local import InProcess
from orchestrator.dispatch.outbox import Dispatcher, Outbox
from orchestrator.journal import listing
from orchestrator.journal.listing import RunFilter
from orchestrator.journal.rows import ListedRun
from orchestrator.project.config import temporal_address
from orchestrator.project.workspace import Workspace
from orchestrator.runs import answers
from orchestrator.runs.events import Events
from orchestrator.runs.keys import run_with_key
from orchestrator.runs.records import HELD_UP
from orchestrator.runs.runner import Runner
from orchestrator.runs.submission import Submission
from orchestrator.runs.webhooks import keep_delivering
from orchestrator.service.access import Principal
from orchestrator_capabilities.files.attachments import by_name
from orchestrator_contracts import service as wire
from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import clean_text, one_line
from orchestrator_contracts.errors import Forbidden, InputError, NotFound, OrchestratorError
from orchestrator_contracts.owner import Owner
from orchestrator_contracts.people import Question
from orchestrator_contracts.results import ACTIVE, Run
from orchestrator_contracts.service import InboxItem, RunPage, RunSummary, SpecialistInfo, Upload

T = TypeVar("T")


class Overloaded(OrchestratorError):
    pass


class Service:
    def __init__(self, runner: Runner) -> None:
        self.records = runner.records
        self.store = runner.store
        self.settings = runner.project.config.service
        self.clean = runner.project.secrets.clean
        self.closing = False
        self._runner = runner
        self._served = runner.scope
        self._dispatcher = _dispatcher_for(runner)
        self._outbox = Outbox(self.store, self._served, self._dispatcher)
        self._waits: set[anyio.CancelScope] = set()
        self._admitted = 0
        # Its own threads, so that readers can't starve the runs.
        self._threads = anyio.CapacityLimiter(4)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs that a crash left unfinished continue now."""
        async with self._dispatcher.running(), anyio.create_task_group() as group:
            group.start_soon(self._outbox.keep_handing_over)
            group.start_soon(keep_delivering, self.store, self._runner.project)
            yield
            group.cancel_scope.cancel()

    def stop_waiting(self) -> None:
        """Let every request that waits or streams end, so that the server can."""
        self.closing = True
        for scope in self._waits:
            scope.cancel()

    @contextmanager
    def waiting(self) -> Iterator[anyio.CancelScope]:
        """A block that `stop_waiting` cuts short."""
        with anyio.CancelScope() as scope:
            if self.closing:
                scope.cancel()
            self._waits.add(scope)
            try:
                yield scope
            finally:
                self._waits.discard(scope)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)

    async def submit(self, who: Principal, sent: wire.Submission, key: str | None = None) -> str:
        who.require("submit", "submit a request")
        plan = sent.plan.model_dump() if sent.plan else None
        uploads = by_name([(upload.name, _content(upload)) for upload in sent.files])
        caller = who.caller_for(sent.caller)
        submission = Submission(
            sent.request, who.name, plan, sent.conversation, caller, sent.specialist, sent.output, uploads, key
        )
        submission = replace(submission, follows=sent.follows)
        async with self._room_for(self._runner.owner(who.name, caller), key):
            try:
                run_id = await self._runner.submit(submission)
            except InputError:
                await self._workspace()  # which raises first, if the fault is the server's
                raise
        return self._dispatched(run_id)

    async def fork(self, who: Principal, run_id: str, task: str | None, key: str | None = None) -> str:
        # A fork has its parent's caller data, so nobody else may make one.
        run = await self.find(replace(who, tenants=frozenset()), run_id)
        if not who.owns(run):
            await self.find(who, run_id)
            raise Forbidden("Only the key that submitted a run can fork it.")
        caller = await self.in_thread(self._caller_of, run_id)
        if caller is not None and who.caller_for(caller) != caller:
            raise Forbidden("That run has other caller data than this key has now. Submit its request again.")
        async with self._room_for(Owner.of(run.project, who.name, caller or {}), key):
            return self._dispatched(await self._runner.fork(run_id, task, who.name, key))

    async def cancel(self, who: Principal, run_id: str) -> str:
        if not who.owns(await self.find(who, run_id)):
            who.require("approve", "cancel another key's run")
        return self._dispatched(await self._runner.cancel(run_id, who.name))

    async def respond(
        self, who: Principal, questions: list[str], verdict: answers.Choice, given: Json, comment: str = ""
    ) -> list[str]:
        def check(question: Question) -> None:
            if not who.may_answer(question, runs[answers.run_of(question.id)]):
                who.require("approve", f"settle this {question.kind.replace('_', ' ')}")

        response = answers.Response(questions, verdict, given, who.name, comment)
        runs = {run_id: await self.find(who, run_id) for run_id in response.by_run()}
        return [self._dispatched(run_id) for run_id in await self._runner.respond(response, check)]

    def events(self, who: Principal, run_id: str, after: int, payloads: bool = True) -> Events:
        """Of a run that `find` has let this key see."""
        return Events(self.store, run_id, after, payloads, who.sees, self._threads)

    def acting_for(self, who: Principal, caller: Mapping[str, str]) -> Principal:
        """The same key, seeing only the runs that it has submitted with such caller data."""
        return replace(who, owner=self._runner.owner(who.name, who.caller_for(caller)))

    async def find(self, who: Principal, run_id: str) -> ListedRun:
        """Every id that comes from outside passes here first, so none is taken for a path."""
        run = await self.in_thread(self.store.listed, run_id)
        if not who.within(self._served).holds(run):
            raise NotFound.run(run_id)
        return run

    async def get(self, who: Principal, run_id: str, wait: float = 0) -> Run:
        """As it stands, once it has ended or waits for a person, or after `wait` seconds."""
        if (await self.find(who, run_id)).status in ACTIVE and wait:
            with self.waiting(), anyio.move_on_after(wait):
                await self.store.until_stopped(run_id)
        result = await self.in_thread(self.records.get, run_id)
        if "audit" in who.roles:
            return result
        # The cause names paths on the server.
        notices = [f"{HELD_UP}the server's log has the cause." if n.startswith(HELD_UP) else n for n in result.notices]
        return result.model_copy(update={"notices": notices})

    async def runs(self, who: Principal, matching: RunFilter, limit: int, cursor: str | None) -> RunPage:
        created, _, last_id = clean_text(cursor or "").replace("_", "+").partition("~")
        before = (created, last_id) if cursor else None
        matching = replace(matching, scope=who.within(self._served), before=before)

        def read() -> RunPage:
            found = list(self.records.search(matching, limit + 1))
            runs = [_summary(*each) for each in found[:limit]]
            last = found[limit - 1][0] if len(found) > limit else None
            return RunPage(runs=runs, next=f"{last.created}~{last.id}".replace("+", "_") if last else None)

        return await self.in_thread(read)

    async def inbox(self, who: Principal) -> list[InboxItem]:
        found = await self.in_thread(listing.open_questions, self.store.database, who.within(self._served))
        return [
            InboxItem(**dict(question), run_id=run.id, by=run.submitter, answerable=who.may_answer(question, run))
            for run, question in found
        ]

    async def specialists(self) -> list[SpecialistInfo]:
        catalogue = (await self._workspace()).catalogue
        with_files = replace(catalogue, idle=frozenset())
        return [
            SpecialistInfo(
                name=name,
                description=card.description,
                capabilities=sorted((catalogue.capabilities[n].manual for n in allowed), key=lambda m: not m.approval),
                capability_count=len(allowed),
                idle=sorted(catalogue.idle.intersection(allowed)),
            )
            for name, card in catalogue.specialists.items()
            for allowed in [with_files.allowance(card)]
        ]

    async def _workspace(self) -> Workspace:
        try:
            return await self.in_thread(self._runner.project.workspace, self._runner.folder)
        except InputError as error:
            raise OrchestratorError(str(error)) from None

    def _caller_of(self, run_id: str) -> dict[str, str] | None:
        request = self.store.request(run_id)
        return self.store.caller(run_id, request) if request else None

    @asynccontextmanager
    async def _room_for(self, owner: Owner, key: str | None) -> AsyncIterator[None]:
        """Those still on their way to the disk count too. A retry of an accepted request is always let through."""
        ahead = self._admitted
        self._admitted += 1
        try:
            backlog = await self.in_thread(listing.backlog, self.store.database, self._served)
            if ahead + backlog >= self.settings.queue and not await self.in_thread(
                run_with_key, self.store, owner, key
            ):
                raise Overloaded(
                    f"{self.settings.queue:,} runs are queued or running (service.queue). Try again later."
                )
            yield
        finally:
            self._admitted -= 1

    def _dispatched(self, run_id: str) -> str:
        self._outbox.tell(run_id)
        return run_id


def _dispatcher_for(runner: Runner) -> Dispatcher:
    if temporal_address():
        from orchestrator.dispatch.temporal.dispatcher import Temporal

        return Temporal(runner.store)
    return InProcess(runner.drive, runner.project.config.service.concurrency)


def _content(upload: Upload) -> bytes:
    if upload.base64 is None:
        return clean_text(upload.text or "").encode()
    try:
        return base64.b64decode("".join(upload.base64.split()), validate=True)
    except ValueError:
        raise InputError(f"The content of {upload.name} is not base64. Encode it, or send it as `text`.") from None


def _summary(row: ListedRun, run: Run, found: wire.Verification) -> RunSummary:
    shared = {name: getattr(run, name) for name in ("run_id", "status", "created", "conversation", "usage")}
    shared["outcomes"] = Counter(effect.outcome for effect in run.effects)
    return RunSummary(
        **shared, request=one_line(run.request or " ".join(run.notices)), by=row.submitter, record=found.state
    )
