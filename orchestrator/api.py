"""The library's entry points."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import anyio
import anyio.to_thread
from anyio.from_thread import start_blocking_portal

from orchestrator.config import Config, find_config
from orchestrator.desk import Desk
from orchestrator.engine.driver import Driver
from orchestrator.engine.replay import replay
from orchestrator.journal.codec import read_messages
from orchestrator.log import log
from orchestrator.outfitter import Outfitter
from orchestrator.records import Records, StrPath, current_user, is_export
from orchestrator.submitting import GivenPlan, Submitter
from orchestrator.tracing import traced
from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_agents.specialist import Specialist
from orchestrator_contracts.base import Json
from orchestrator_contracts.messages import Message
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import Replay, Run


class Orchestrator:
    """Submits requests, and continues runs. Use it with `async with`. One instance serves many runs at once.

    A method that drives a run returns when the run has ended or waits for a person. A run that fails is a result, not
    an exception. `watch` is called with each new message, once it is stored.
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
        watch: Callable[[Message], None] | None = None,
    ) -> None:
        self.records = Records(database_url)
        self._outfitter = Outfitter([*capabilities, *specialists], model)
        self._config_was_given = config is not None
        folder = None if files is None else str(Path(files).expanduser().resolve())
        found = find_config(config)
        self._submitter = Submitter(
            self._outfitter, self.records, str(found) if found else None, folder, user or current_user()
        )
        self._watchers = [log, watch] if watch else [log]
        self._desk = Desk(self._submitter, self._watchers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._outfitter.aclose()
        self.records.close()

    async def run(
        self,
        request: str,
        *,
        plan: GivenPlan | None = None,
        conversation: str | None = None,
        caller: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> Run:
        """Answer a request. A `plan`, as a mapping or a JSON file's path, skips the planner.

        `caller` is trusted data for capabilities. A `key` that was used before continues that run, and starts none.
        """
        return await self.resume(await self._desk.submit(request, plan, conversation, caller, key=key))

    async def plan(self, request: str) -> Run:
        """Plan a request without running it. The run's `answer` is the plan, as JSON that `run` accepts."""
        return await self.resume(await self._desk.submit(request, plan_only=True))

    async def resume(self, run_id: str) -> Run:
        """Continue a run, with the files and configuration that it began with. An ended run is returned as it is."""
        driver = Driver(self.records._store, self._outfitter.equip, self._outfitter.secrets.clean)
        async with traced(self.records._store, run_id) as tracers:
            return await driver.drive(run_id, [*tracers, *self._watchers])

    async def approve(self, question_id: str) -> Run:
        return await self.resume(await self._desk.respond(question_id, "approved", None))

    async def deny(self, question_id: str, reason: str = "") -> Run:
        return await self.resume(await self._desk.respond(question_id, "denied", reason))

    async def answer(self, question_id: str, value: Json) -> Run:
        return await self.resume(await self._desk.respond(question_id, "answered", value))

    async def cancel(self, run_id: str) -> Run:
        """Stop a run, whichever process has it. A side effect that is under way is let finish."""
        return await self.resume(await self._desk.cancel(run_id))

    async def fork(self, run_id: str, task: str | None = None, *, key: str | None = None) -> Run:
        """Run again from a task, or from the start, as a new run. It inherits no approvals."""
        return await self.resume(await self._desk.fork(run_id, task, key))

    async def replay(self, run: StrPath) -> Replay:
        """Work a stored or exported run out again, with no model or capability call, and compare."""
        record = await anyio.to_thread.run_sync(self.records._record, run)
        request = read_messages(record.verified()[:1])[0].payload
        # An exported run may come from anyone, so the modules that it names are never loaded.
        recorded = request.config if isinstance(request, Request) and not is_export(run) else None
        found = await anyio.Path(recorded).is_file() if recorded else False
        config = self._submitter.config if self._config_was_given else recorded if found else None
        catalogue = await anyio.to_thread.run_sync(self._outfitter.offline_catalogue, config)
        return await replay(record.run_id, record.entries, catalogue, self._outfitter.secrets.clean)

    @property
    def _config(self) -> Config:
        return self._outfitter.project(self._submitter.config).config


def run(
    request: str,
    files: StrPath | None = None,
    *,
    plan: GivenPlan | None = None,
    conversation: str | None = None,
    caller: Mapping[str, str] | None = None,
    **options: Any,
) -> Run:
    """Answer one request, from code that is not async. `options` are those of `Orchestrator`."""

    async def main() -> Run:
        async with Orchestrator(files, **options) as orchestrator:
            return await orchestrator.run(request, plan=plan, conversation=conversation, caller=caller)

    # In a thread of its own, so that it also works where a loop is already running, as in a notebook.
    with start_blocking_portal() as portal:
        return portal.call(main)
