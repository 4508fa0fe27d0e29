"""One configuration, with all that its runs share: models, secrets, users' extensions and the files that were read."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

import anyio.to_thread

from orchestrator.engine.session import Equipment
from orchestrator.journal.enclosures import Enclosures
from orchestrator.project.cache import cache_dir
from orchestrator.project.config import read_config
from orchestrator.project.earlier_reports import EarlierReports
from orchestrator.project.extensions import Extensions
from orchestrator.project.model_roles import Models
from orchestrator.project.program import Program
from orchestrator.project.uploads import laid_out
from orchestrator.project.workspace import Workspace
from orchestrator_agents.models.model import Model
from orchestrator_agents.specialists.catalogue import Catalogue, with_assistant
from orchestrator_capabilities.credentials import add_environment, add_variable
from orchestrator_capabilities.files.folder import Listing, read_folder
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.owner import tag
from orchestrator_contracts.redaction import Secrets
from orchestrator_contracts.request import Request


class Project:
    """What is not async blocks."""

    def __init__(self, path: str | None, program: Program, reports: EarlierReports, journal_is_shared: bool) -> None:
        self.program = program
        self._journal_is_shared = journal_is_shared
        self._earlier_reports = reports
        self.path = path
        """Of its configuration file."""
        self.config = read_config(path)
        self.root = Path(path).parent if path else Path.cwd()
        self.output = str((self.root / self.config.output).resolve())
        self.secrets = Secrets()
        self.models = Models(self.config, self.secrets, program.model)
        self.extensions = Extensions(self.config, self.root, program.given, self.models.meaning)
        self._workspaces: dict[tuple[str | None, str | None], Workspace] = {}
        self._lock = threading.Lock()
        self._learn_secrets()

    def workspace(self, folder: str | None, output: str | None = None) -> Workspace:
        """One that a changed file outdates is dropped, not closed, since a run may still be using it."""
        output = output or self.output
        listing = read_folder(Path(folder), cache_dir(), Path(output)) if folder else Listing()
        listing = self._earlier_reports.leave_out(listing, Path(output))
        if live := {each.file for each in self.extensions.databases if each.file}:  # or `sql` would show what is hidden
            listing = replace(listing, files=[file for file in listing.files if file.path.resolve() not in live])
        with self._lock:
            known = self._workspaces.get((folder, output))
            if not known or known.versions != {file.name: file.version for file in listing.files}:
                known = Workspace(self.extensions, listing.files, Path(output), self.models.meaning())
                self._workspaces[folder, output] = known
                self._learn_secrets()  # the project's modules have loaded, and one may have set more variables
            known.own = listing.own
            known.catalogue = self.extensions.remote_agents.added_to(known.catalogue)
            return known

    def tags(self, folder: str | None) -> list[str]:
        """What tells its runs over this folder from another project's, and then what did before it had a name."""
        # A program with neither file nor folder is known by its own journal, or failing that by where it runs.
        home = str(self.root) if self._journal_is_shared and not (self.path or folder) else None
        unnamed = tag(self.path, folder, home)
        return [tag(self.config.project), unnamed] if self.config.project else [unnamed]

    def hook_tags(self, name: str) -> list[str]:
        """What a webhook's deliveries are queued under, and what they were before the project had a name."""
        return [tag(self.config.project or self.path, name), tag(self.path, name)]

    def check_webhooks(self) -> None:
        for name, hook in self.config.webhooks.items():
            hook.resolve(name)

    def ready_for(self, request: Request, may_change_models: bool) -> tuple[Workspace, dict[str, list[Model]]]:
        """What a request names, as it is today. Raises InputError if its run could not go on."""
        workspace = self.workspace(request.folder, request.output)
        catalogue = workspace.catalogue
        known = (catalogue.capabilities, catalogue.specialists)
        missing = [name for name in request.given if not any(name in names for names in known)]
        if missing := missing + (["`deps`"] if request.has_deps and not self.program.deps else []):
            raise InputError(f"The program that began this run passed in {', '.join(missing)}. Pass them again.")
        return workspace, self.models.connect(self.models.for_stored_run(request.models, catalogue, may_change_models))

    @asynccontextmanager
    async def equip(
        self, request: Request, enclosures: Enclosures, may_change_models: bool
    ) -> AsyncIterator[Equipment]:
        def gather() -> Equipment:
            workspace, models = self.ready_for(request, may_change_models)
            if enclosures.uploads:
                files = stack.enter_context(laid_out(enclosures.uploads))
                workspace = stack.enter_context(closing(workspace.beside(files)))
            notices = workspace.notices(request)
            catalogue = with_assistant(workspace.catalogue, request.listed)
            tags = self.tags(None)  # no folder, since the same invoice may turn up in another
            return Equipment(catalogue, models, self.secrets, notices, enclosures.caller, tags, self.program.now)

        with ExitStack() as stack:
            yield await anyio.to_thread.run_sync(gather, abandon_on_cancel=not enclosures.uploads)

    def offline_catalogue(self) -> Catalogue:
        """For a replay. It reads no file and reaches no server."""
        catalogue = Workspace(self.extensions, [], Path(), Meaning(), offline=True).catalogue
        self._learn_secrets()
        return catalogue

    async def aclose(self) -> None:
        await self.models.aclose()
        while self._workspaces:
            self._workspaces.popitem()[1].close()
        await self.extensions.adapters.aclose()

    def _learn_secrets(self) -> None:
        add_environment(self.secrets)
        for value in (*self.extensions.adapters.secrets(), *self.extensions.remote_agents.secrets()):
            self.secrets.add(value, may_be_placeholder=True)
        for database in self.extensions.databases:
            self.secrets.add(database.url)
            self.secrets.add_within(database.url)
        for key in self.config.service.keys.values():
            add_variable(self.secrets, key.key_env)
        for hook in self.config.webhooks.values():
            for variable in filter(None, (hook.secret_env, hook.url_env)):
                add_variable(self.secrets, variable)


class Projects:
    """Each is loaded once. A stored run names its own, which may not be that of the process that continues it."""

    def __init__(self, load: Callable[[str | None], Project]) -> None:
        self._load = load
        self._loaded: dict[str | None, Project] = {}
        self._lock = threading.Lock()

    def at(self, path: str | None) -> Project:
        with self._lock:
            if path not in self._loaded:
                self._loaded[path] = self._load(path)
            return self._loaded[path]

    async def aclose(self) -> None:
        while self._loaded:
            await self._loaded.popitem()[1].aclose()
