"""The core that the library, the command, the service and the workers are faces on.

Storing and driving are separate steps, which is what makes a resumed run the same code, on any worker.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from inspect import isawaitable
from pathlib import Path
from typing import Self, cast

import anyio
from anyio.to_thread import run_sync

from orchestrator.engine.aggregator import result_of
from orchestrator.engine.driver import Driver
from orchestrator.engine.questions import CANCEL
from orchestrator.engine.replay import replay
from orchestrator.engine.session import Equipment, run_context
from orchestrator.engine.upgrades import check_readable
from orchestrator.engine.version import VERSION
from orchestrator.journal.codec import read_messages
from orchestrator.journal.deliveries import Hooks
from orchestrator.journal.enclosures import Enclosures
from orchestrator.journal.journal import Journal
from orchestrator.journal.listing import EVERYONE, RunFilter, Scope, latest
from orchestrator.journal.store import Store
from orchestrator.journal.writer import Watcher
from orchestrator.project.config import find_config
from orchestrator.project.earlier_reports import EarlierReports
from orchestrator.project.program import Program, live_objects
from orchestrator.project.project import Project, Projects
from orchestrator.project.workspace import Workspace
from orchestrator.runs import answers, keys
from orchestrator.runs.answers import Response
from orchestrator.runs.forks import forked_request
from orchestrator.runs.records import Records, StrPath, current_user, is_export
from orchestrator.runs.submission import Submission, new_request
from orchestrator.runs.watchers import in_turn
from orchestrator.telemetry.log import log
from orchestrator.telemetry.tracing import traced
from orchestrator_contracts.canonical import plain
from orchestrator_contracts.errors import Conflict, InputError
from orchestrator_contracts.messages import Address, Message
from orchestrator_contracts.owner import Owner
from orchestrator_contracts.people import Answer, Cancel, Question
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import ACTIVE, ENDED, Replay, Run

_Prepared = tuple[Project, Request, Enclosures]


class Runner:
    """`submit`, `fork`, `respond` and `cancel` store what a person asked for, and say which runs to `drive`.

    `hosted` is for a server or a worker: a dispatcher sees to its runs, and it drives other processes' runs too.
    """

    def __init__(
        self,
        files: StrPath | None = None,
        config: StrPath | None = None,
        model: str | None = None,
        *,
        program: Program | None = None,
        database_url: str | None = None,
        watch: Watcher | None = None,
        hosted: bool = False,
    ) -> None:
        self.records = Records(database_url)
        self.folder = None if files is None else str(Path(files).expanduser().resolve())
        self.watchers: list[Watcher] = [log, watch] if watch else [log]
        self._config = find_config(config)
        self._config_was_given = config is not None
        self._program = program or Program(model)
        reports = EarlierReports(lambda: self.store)
        self._projects = Projects(lambda path: Project(path, self._program, reports, self.records.is_shared))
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

    @property
    def scope(self) -> Scope:
        """The runs that a host shows and drives. A journal that is named by its URL is one deployment."""
        return Scope(self.project.tags(self.folder)) if self.records.is_shared else EVERYONE

    def owner(self, user: str, caller: Mapping[str, str]) -> Owner:
        """Of a run that this user would submit now."""
        return Owner.of(self.project.tags(self.folder)[0], user, caller)

    def run_with_key(self, submission: Submission) -> str | None:
        """Blocking."""
        owner = self.owner(submission.user, submission.caller)
        return keys.run_with_key(self.store, owner, submission.key, self.project.tags(self.folder)[1:])

    def unfinished(self) -> dict[str, bool]:
        """This project's active runs that no server sees to, oldest first, and whether each is driven. Blocking."""
        rows = reversed(latest(self.store.database, RunFilter(ACTIVE, scope=Scope(self.project.tags(self.folder)))))
        return {row.id: self.store.is_driven(row.id) for row in rows if row.due is None}

    def ready_workspace(self) -> Workspace:
        """Refuses a bad folder, project or model now, and not in each run. Blocking."""
        project = self.project
        project.check_webhooks()
        workspace = project.workspace(self.folder)
        project.models.connect(project.models.for_new_run(workspace.catalogue))
        return workspace

    async def submit(self, submission: Submission) -> str:
        def prepare() -> _Prepared:
            return (project := self.project), *new_request(submission, project, self.folder, self.records)

        return await self._create(prepare, submission.key, bool(submission.conversation and not submission.uploads))

    async def fork(
        self, run_id: str, task: str | None, user: str | None = None, key: str | None = None, text: str | None = None
    ) -> str:
        def prepare() -> _Prepared:
            project, request, enclosures = forked_request(
                self.store, run_id, task, user or current_user(), self._projects, text
            )
            project.ready_for(request, may_change_models=False)  # or a fork that can't run would be left behind
            return project, request, enclosures

        return await self._create(prepare, key, inherits_files=True)

    async def respond(self, response: Response, check: Callable[[Question], None] = lambda _: None) -> list[str]:
        """`check` may refuse the user a question."""
        by_run = response.by_run()

        def post() -> None:
            given = {
                (run_id, a.question): a
                for run_id in by_run
                for a in self._answers(run_id, by_run[run_id], response, check)
            }
            if not self.store.post_all(given, self._hosted):
                posted = {name: run_id for run_id in by_run for name in self.store.posted(run_id)}
                name = next(name for name in response.questions if name in posted)
                raise Conflict(f"{name} is already answered. `orchestrator resume {posted[name]}` continues its run.")

        await run_sync(post)
        for run_id in by_run:
            self.store.inboxes.tell(run_id)
        return list(by_run)

    async def cancel(self, run_id: str, user: str | None = None) -> str:
        def post() -> None:
            if (status := result_of(self.store.messages(run_id)).status) in ENDED and status != "cancelled":
                raise Conflict(f"Run {run_id} has already ended ({status}).")
            self.store.post(run_id, CANCEL, Cancel(by=user or current_user(), at=self._program.now()), self._hosted)

        await run_sync(post)
        self.store.inboxes.tell(run_id)
        return run_id

    async def drive(self, run_id: str) -> Run:
        """Until it ends or waits for a person, with the files and configuration that it began with."""
        project: Project | None = None

        def hooks(request: Request) -> Hooks:
            nonlocal project
            with suppress(InputError):  # a run can be cancelled although its configuration is gone
                project = self._projects.at(request.config)
                return {project.hook_tags(name)[0]: hook.events for name, hook in project.config.webhooks.items()}
            return {}

        async with traced(self.store, run_id) as tracers, in_turn(self.watchers) as watchers:
            run = await Driver(self.store, self._equip, hooks).drive(run_id, [*tracers, *watchers])
        if project and project.config.webhooks and not self._hosted:
            from orchestrator.runs.webhooks import deliver_due  # httpx is slow to load

            await deliver_due(self.store, project)
        return run

    async def settle(self, response: Response) -> list[Run]:
        """Respond, and drive. Once the answers are stored, what holds a run up is a notice and not an error."""

        async def go_on(run_id: str) -> Run:
            try:
                return await self.drive(run_id)
            except InputError:
                run = await run_sync(self.records.get, run_id)
                saved = f"The answer to {', '.join(response.by_run()[run_id])} is saved."
                return run.model_copy(update={"notices": [saved, *run.notices]})

        return [await go_on(run_id) for run_id in await self.respond(response)]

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

    async def _create(self, prepare: Callable[[], _Prepared], key: str | None, inherits_files: bool) -> str:
        def record() -> tuple[Store, Journal, Request, Enclosures, str | None]:
            project, request, enclosures = prepare()
            # Bad model settings are refused now, and their credentials are known before anything is written.
            project.models.connect(request.models)
            project.check_webhooks()
            owner = Owner.of(request.project, request.by, request.caller)
            journal = Journal(keys.new_run_id(owner, key), clean=project.secrets.clean)
            request = journal.say(Address("request", "user", "engine"), request.model_copy(update={"version": VERSION}))
            earlier = keys.run_with_key(self.store, owner, key, project.tags(request.folder)[1:])
            return self.store, journal, request, enclosures, earlier

        store, journal, request, enclosures, earlier = await run_sync(record)
        if not earlier and await store.create(journal.unsaved[0], request, enclosures, self._hosted):
            for watcher in self.watchers:
                if isawaitable(told := watcher(journal.messages[0])):
                    await told
        else:
            await run_sync(keys.check_same, store, earlier or journal.run_id, request, enclosures, inherits_files)
        return earlier or journal.run_id

    def _answers(
        self, run_id: str, ids: list[str], response: Response, check: Callable[[Question], None]
    ) -> Iterator[Answer]:
        messages = self.store.messages(run_id)
        questions = list(answers.open_questions(messages, ids, now := self._program.now()))
        for question in questions:
            check(question)
        project, request = self._project_to_answer(messages), cast(Request, messages[0].payload)
        made = [answers.make_answer(question, response, request, now) for question in questions]
        if response.is_an_edit:
            catalogue = project.workspace(request.folder, request.output).catalogue
            registry = catalogue.remote if questions[0].action in catalogue.remote else catalogue.capabilities
            context = run_context(run_id, request, self.store.caller(run_id, request))
            params = answers.checked_edit(questions[0], plain(response.given), registry, context)
            made = [made[0].model_copy(update={"params": params})]
        return (Answer.model_validate(plain(answer.model_dump(), project.secrets.clean)) for answer in made)

    def _project_to_answer(self, messages: list[Message]) -> Project:
        """A call that fails must have stored nothing, so an answer is taken only if something can go on with it."""
        run_id, request = messages[0].run_id, messages[0].payload
        others_go_on = self._hosted or self.store.is_driven(run_id)
        try:
            check_readable(messages)
            assert isinstance(request, Request)  # an erased run has no open question
            project = self._projects.at(request.config)
            if not others_go_on:
                project.ready_for(request, may_change_models=True)
                self.store.enclosures(run_id, request)
        except InputError as error:
            if others_go_on:
                return self._projects.at(None)
            raise InputError(f"{error} Nothing was stored, and the question stays open.") from None
        return project

    @asynccontextmanager
    async def _equip(self, run_id: str, request: Request, enclosures: Enclosures) -> AsyncIterator[Equipment]:
        # A host drives others' runs too, whose data must not go to the model that it was started with.
        project = self._projects.at(request.config)
        async with project.equip(request, enclosures, not self._hosted) as equipment:
            if not self._program.deps or CANCEL in await self.store.in_thread(self.store.posted, run_id):
                yield equipment  # a cancelled run calls nothing
                return
            async with live_objects(self._program.deps, run_context(run_id, request, enclosures.caller)) as deps:
                yield replace(equipment, deps=deps)
