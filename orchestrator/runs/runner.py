"""The core that the library, the command, the service and the workers are faces on.

Storing and driving are separate steps, which is what makes a resumed run the same code, on any worker.
"""

import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import anyio
from anyio.to_thread import run_sync

from orchestrator.engine.aggregator import result_of
from orchestrator.engine.driver import Driver, Equipment
from orchestrator.engine.questions import CANCEL
from orchestrator.engine.replay import replay
from orchestrator.engine.version import VERSION
from orchestrator.journal.codec import read_messages
from orchestrator.journal.journal import Journal
from orchestrator.journal.store import Store
from orchestrator.journal.writer import Watcher
from orchestrator.project.config import find_config
from orchestrator.project.earlier_reports import EarlierReports
from orchestrator.project.project import Project, Projects
from orchestrator.project.workspace import Workspace
from orchestrator.runs import answers
from orchestrator.runs.answers import Response
from orchestrator.runs.forks import forked_request
from orchestrator.runs.records import Records, StrPath, current_user, is_export
from orchestrator.runs.submission import Submission, Uploads, earlier_uploads, new_request
from orchestrator.telemetry.log import log
from orchestrator.telemetry.tracing import traced
from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_contracts.canonical import digest, plain
from orchestrator_contracts.errors import Conflict, InputError
from orchestrator_contracts.messages import Address
from orchestrator_contracts.people import Answer, Cancel, Question
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import ENDED, Replay, Run

_SUBMITTED = {"text", "plan", "caller", "conversation"}


class Runner:
    """`submit`, `fork`, `respond` and `cancel` store what a person asked for, and return the id of a run to `drive`.

    `given` holds the functions and specialists that a program passed in. `hosted` is for a server or a worker: a
    dispatcher sees to its runs, and it drives other processes' runs too.
    """

    def __init__(
        self,
        files: StrPath | None = None,
        config: StrPath | None = None,
        model: str | ScriptedModel | None = None,
        *,
        given: Sequence[object] = (),
        database_url: str | None = None,
        watch: Watcher | None = None,
        hosted: bool = False,
    ) -> None:
        self.records = Records(database_url)
        self.folder = None if files is None else str(Path(files).expanduser().resolve())
        self.watchers: list[Watcher] = [log, watch] if watch else [log]
        self._config = find_config(config)
        self._config_was_given = config is not None
        self._projects = Projects(given, model, EarlierReports(lambda: self.store))
        self._hosted = hosted

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._projects.aclose()
        self.records.close()

    @property
    def project(self) -> Project:
        """That of new runs. Loaded on first use, since continuing a run needs only the run's own."""
        return self._projects.at(self._config)

    @property
    def store(self) -> Store:
        return self.records.store

    def ready_workspace(self) -> Workspace:
        """Refuses a bad folder, project or model now, and not in each run. Blocking."""
        project = self.project
        workspace = project.workspace(self.folder)
        project.models.connect(project.models.for_new_run(workspace.catalogue))
        return workspace

    async def submit(self, submission: Submission) -> str:
        def prepare() -> tuple[Project, Request, Uploads]:
            project, uploads = self.project, submission.uploads or earlier_uploads(submission, self.records)
            return (
                project,
                new_request(replace(submission, uploads=uploads), project, self.folder, self.records),
                uploads,
            )

        inherits_files = submission.conversation and not submission.uploads
        return await self._create(prepare, submission.key, _SUBMITTED if inherits_files else {*_SUBMITTED, "uploads"})

    async def fork(
        self, run_id: str, task: str | None, user: str | None = None, key: str | None = None, text: str | None = None
    ) -> str:
        def prepare() -> tuple[Project, Request, Uploads]:
            messages = self.store.messages(run_id)
            project, request = forked_request(messages, task, user or current_user(), self._projects, text)
            return project, request, self.store.uploads(run_id, request)

        return await self._create(prepare, key, {"text", "fork"})

    async def respond(self, response: Response, check: Callable[[Question], None] | None = None) -> str:
        """`check` may refuse the user this question."""
        run_id = answers.run_of(response.question)

        def post() -> None:
            messages = self.store.messages(run_id)
            question = answers.open_question(messages, response.question)
            if check:
                check(question)
            answer = answers.make_answer(question, response)
            answer = Answer.model_validate(plain(answer.model_dump(), self._cleaner(messages[0].payload)))
            if not self.store.post(run_id, question.id, answer, self._hosted):
                raise Conflict(f"{question.id} is already answered. `orchestrator resume {run_id}` continues its run.")

        return await self._post(run_id, post)

    async def cancel(self, run_id: str, user: str | None = None) -> str:
        def post() -> None:
            if (status := result_of(self.store.messages(run_id)).status) in ENDED and status != "cancelled":
                raise Conflict(f"Run {run_id} has already ended ({status}).")
            self.store.post(run_id, CANCEL, Cancel(by=user or current_user(), at=datetime.now(UTC)), self._hosted)

        return await self._post(run_id, post)

    async def drive(self, run_id: str) -> Run:
        """Until it ends or waits for a person, with the files and configuration that it began with."""
        async with traced(self.store, run_id) as tracers:
            return await Driver(self.store, self._equip).drive(run_id, [*tracers, *self.watchers])

    async def replay(self, run: StrPath) -> Replay:
        record = await run_sync(self.records.record, run)
        request = read_messages(record.verified()[:1])[0].payload
        # An exported run may come from anyone, so the modules that it names are never loaded.
        recorded = request.config if isinstance(request, Request) and not is_export(run) else None
        found = await anyio.Path(recorded).is_file() if recorded else False
        config = self._config if self._config_was_given else recorded if found else None
        project = await run_sync(self._projects.at, config)
        catalogue = await run_sync(project.offline_catalogue)
        return await replay(record.run_id, record.entries, catalogue, project.secrets.clean)

    async def _create(
        self, prepare: Callable[[], tuple[Project, Request, Uploads]], key: str | None, same: set[str]
    ) -> str:
        """To a server's users, a key stands for one request: the fields in `same` must not differ."""

        def record() -> tuple[Store, Journal, Request, Uploads]:
            project, request, uploads = prepare()
            request = request.model_copy(update={"version": VERSION})
            # Bad model settings are refused now, and their credentials are known before anything is written.
            project.models.connect(request.models)
            journal = Journal(run_id_of(key), clean=project.secrets.clean)
            return self.store, journal, journal.say(Address("request", "user", "engine"), request), uploads

        store, journal, request, uploads = await run_sync(record)
        if await store.create(journal.unsaved[0], request, uploads, self._hosted):
            for watcher in self.watchers:
                watcher(journal.messages[0])
        elif self._hosted:
            first = await run_sync(store.request, journal.run_id)
            if first and first.model_dump(include=same) != request.model_dump(include=same):
                raise Conflict(f"That Idempotency-Key belongs to another request, run {journal.run_id}. Use a new one.")
        return journal.run_id

    async def _post(self, run_id: str, post: Callable[[], None]) -> str:
        await run_sync(post)
        self.store.inboxes.tell(run_id)
        return run_id

    def _cleaner(self, request: object) -> Callable[[str], str]:
        """An answer is taken although its run's configuration can't be read now."""
        try:
            return self._projects.at(request.config if isinstance(request, Request) else None).secrets.clean
        except InputError:
            return self._projects.at(None).secrets.clean

    @asynccontextmanager
    async def _equip(self, request: Request, uploads: Mapping[str, bytes]) -> AsyncIterator[Equipment]:
        # A host drives others' runs too, whose data must not go to the model that it was started with.
        project = self._projects.at(request.config)
        async with project.equip(request, uploads, may_change_models=not self._hosted) as equipment:
            yield equipment


def run_id_of(key: str | None) -> str:
    return secrets.token_hex(8) if key is None else digest(key)[:16]
