"""The library's entry points."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Self, TypedDict, Unpack

import anyio
from anyio.from_thread import start_blocking_portal
from anyio.to_thread import run_sync

from orchestrator.dispatch.background import Background
from orchestrator.journal.writer import Watcher
from orchestrator.project.program import Program
from orchestrator.runs.answers import Choice, Response
from orchestrator.runs.events import Events
from orchestrator.runs.records import StrPath, current_user
from orchestrator.runs.runner import Runner
from orchestrator.runs.submission import GivenOutput, GivenPlan, Submission
from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_agents.specialists.specialist import Specialist
from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.files.attachments import Attachments, read_attachments
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.results import Replay, Run
from orchestrator_contracts.service import Event


class RunOptions(TypedDict, total=False):
    plan: GivenPlan | None
    """A mapping, or a JSON file's path. It skips the planner, as one `specialist` does."""
    specialist: str | None
    output: GivenOutput | None
    """A Pydantic model or a JSON Schema, for a typed answer."""
    conversation: str | None
    caller: Mapping[str, str] | None
    """Trusted data for capabilities."""
    files: Attachments
    """For this run alone, beside the folder's."""
    key: str | None
    """One that this user and tenant gave the same request before continues that run, and starts none."""
    user: str | None


class Decider(TypedDict, total=False):
    user: str | None
    comment: str


class Orchestrator:
    """Submits requests, and continues runs. Use it with `async with`. One instance serves many runs and users at once.

    A method that drives a run returns when the run has ended or waits for a person. A run that fails is a result, not
    an exception. `watch` is called with each new message, once it is stored. `deps` is called whenever a run is driven,
    and its functions find the result at `Context.deps`.
    """

    def __init__(
        self,
        files: StrPath | None = None,
        *,
        config: StrPath | None = None,
        model: str | ScriptedModel | None = None,
        capabilities: Sequence[Callable[..., Any]] = (),
        specialists: Sequence[Specialist] = (),
        database_url: str | None = None,
        user: str | None = None,
        watch: Watcher | None = None,
        deps: Callable[[Context], Any] | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        program = Program(model, [*capabilities, *specialists], deps, clock)
        self._runner = Runner(files, config, program=program, database_url=database_url, watch=watch)
        self._default_user = user or current_user()
        self._background: Background | None = None
        self.records = self._runner.records

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        with anyio.CancelScope(shield=True):
            if background := self._background:
                self._background = None
                await background.aclose()
            await self._runner.__aexit__(*error)

    async def run(self, request: str, **options: Unpack[RunOptions]) -> Run:
        """Answer a request."""
        return await self._runner.drive(await self._store(request, options))

    async def submit(self, request: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run, and return at once. It goes on for as long as this instance is open."""

        async def start() -> str:
            self._drive_later(run_id := await self._store(request, options))
            return run_id

        # A run that is stored must be driven, whether anyio or asyncio cancels its caller.
        with anyio.CancelScope(shield=True):
            run_id = await asyncio.shield(start())
        return await self.get(run_id)

    async def get(self, run_id: str, *, wait: float = 0) -> Run:
        """As it stands, once it has ended or waits for a person, or after `wait` seconds."""
        await run_sync(lambda: self.records.store.listed(run_id))  # `records` would take a path too
        with anyio.move_on_after(wait):
            await self.records.store.until_stopped(run_id)
        return await run_sync(self.records.get, run_id)

    def events(self, run_id: str, *, after: int = 0) -> AsyncIterator[Event]:
        """Each message past the `seq` in `after`, as it is stored: through pauses, until the run ends."""
        return Events(self.records.store, run_id, after).follow(anyio.CancelScope)

    async def plan(self, request: str, *, user: str | None = None) -> Run:
        """Plan a request without running it. The run's `answer` is the plan, as JSON that `run` accepts."""
        submission = Submission(request, self._user(user), plan_only=True)
        return await self._runner.drive(await self._runner.submit(submission))

    async def resume(self, run_id: str) -> Run:
        """Continue a run, with the files and configuration that it began with. An ended run is returned as it is."""
        return await self._runner.drive(run_id)

    async def recover(self) -> list[str]:
        """Continue, in the background, this project's runs that nobody is driving. Returns their ids.

        The others are taken up if their driver stops short, as the last deployment's may.
        """
        for run_id in (driven := await run_sync(self._runner.unfinished)):
            self._drive_later(run_id)
        return [run_id for run_id in driven if not driven[run_id]]

    async def approve(self, question_id: str, *, params: JsonObject | None = None, **who: Unpack[Decider]) -> Run:
        """With `params`, the call is made with those, in place of the ones that were proposed."""
        return (await self._settle([question_id], "approved", params, **who))[0]

    async def deny(self, question_id: str, reason: str = "", **who: Unpack[Decider]) -> Run:
        return (await self._settle([question_id], "denied", reason, **who))[0]

    async def answer(self, question_id: str, value: Json, **who: Unpack[Decider]) -> Run:
        return (await self._settle([question_id], "answered", value, **who))[0]

    async def approve_all(self, question_ids: Sequence[str], **who: Unpack[Decider]) -> list[Run]:
        """In one step, and all or none. They may be of several runs."""
        return await self._settle(question_ids, "approved", None, **who)

    async def deny_all(self, question_ids: Sequence[str], reason: str = "", **who: Unpack[Decider]) -> list[Run]:
        return await self._settle(question_ids, "denied", reason, **who)

    async def cancel(self, run_id: str, *, user: str | None = None) -> Run:
        """Stop a run, whichever process has it. A side effect that is under way is let finish."""
        return await self._runner.drive(await self._runner.cancel(run_id, self._user(user)))

    async def fork(
        self, run_id: str, task: str | None = None, *, key: str | None = None, user: str | None = None
    ) -> Run:
        """Run again from a task, or from the start, as a new run. It inherits no approvals."""
        return await self._runner.drive(await self._runner.fork(run_id, task, self._user(user), key))

    async def replay(self, run: StrPath) -> Replay:
        """Work a stored or exported run out again, with no model or capability call, and compare."""
        return await self._runner.replay(run)

    async def _store(self, request: str, options: RunOptions) -> str:
        given: dict[str, Any] = {
            **options,
            "user": self._user(options.get("user")),
            "caller": options.get("caller") or {},
        }
        uploads = await run_sync(read_attachments, files) if (files := given.pop("files", None)) else {}
        return await self._runner.submit(Submission(request, uploads=uploads, **given))

    async def _settle(
        self, ids: Sequence[str], verdict: Choice, given: Json, user: str | None = None, comment: str = ""
    ) -> list[Run]:
        return await self._runner.settle(Response(ids, verdict, given, self._user(user), comment))

    def _user(self, user: str | None) -> str:
        """An empty name is refused, and never taken for the login's."""
        if not (user is None or (isinstance(user, str) and user.strip() and user.isprintable() and len(user) <= 200)):
            raise InputError("A user's name is text of 1 to 200 printable characters.")
        return user or self._default_user

    def _drive_later(self, run_id: str) -> None:
        self._background = self._background or Background(self._runner)
        self._background.drive(run_id)


def run(request: str, files: StrPath | None = None, **options: Any) -> Run:
    """Answer one request, from code that is not async. `options` are those of `Orchestrator`, and of its `run`."""
    own: Any = {name: options.pop(name) for name in RunOptions.__annotations__ if name in options}

    async def main() -> Run:
        async with Orchestrator(files, **options) as orchestrator:
            return await orchestrator.run(request, **own)

    # In a thread of its own, so that it also works where a loop is already running, as in a notebook.
    with start_blocking_portal() as portal:
        return portal.call(main)
