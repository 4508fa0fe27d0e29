"""Finds what a run needs from what its request names, and keeps it for the next run."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio.to_thread

from orchestrator.config import Roles, cache_dir
from orchestrator.engine.driver import Equipment
from orchestrator.project import Project
from orchestrator.redaction import Secrets
from orchestrator.workspace import Workspace
from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.model import Model
from orchestrator_capabilities.folder import list_files
from orchestrator_contracts.model import ModelSettings
from orchestrator_contracts.request import Request


@dataclass
class Outfitter:
    functions: Sequence[Callable[..., Any]]
    model: str | None
    """Takes every role, whatever is configured."""
    secrets: Secrets = field(default_factory=Secrets)
    _projects: dict[str | None, Project] = field(default_factory=dict)
    _workspaces: dict[tuple[str | None, ...], Workspace] = field(default_factory=dict)
    _models: dict[tuple[ModelSettings, bool], Model] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    async def equip(self, request: Request) -> Equipment:
        def gather() -> Equipment:
            workspace = self.workspace(request.config, request.folder, request.output)
            config = self.project(request.config).config
            # With no model named today, the run keeps those that it began with.
            models = self.connect(config.chosen_models(self.model) or request.models, config.cache_replies)
            return Equipment(workspace.catalogue, models, workspace.notices(request.files))

        return await anyio.to_thread.run_sync(gather, abandon_on_cancel=True)

    def project(self, config: str | None) -> Project:
        with self._lock:
            if config not in self._projects:
                self._projects[config] = Project(Path(config) if config else None, self.functions)
            return self._projects[config]

    def workspace(self, config: str | None, folder: str | None, output: str | None) -> Workspace:
        """Blocking. One that a changed file outdates is dropped, not closed, since a run may still be using it."""
        reports = Path(output or "reports")
        # A run's own reports are not its input.
        files = (
            [file for file in list_files(Path(folder)) if reports == Path(folder) or file.path.parent != reports]
            if folder
            else []
        )
        with self._lock:
            known = self._workspaces.get((config, folder, output))
            if not known or known.versions != {file.name: file.version for file in files}:
                known = self._workspaces[config, folder, output] = Workspace(self.project(config), files, reports)
            return known

    def connect(self, roles: Roles, cached: bool) -> dict[str, list[Model]]:
        with self._lock:
            for settings in (settings for chain in roles.values() for settings in chain):
                if (settings, cached) not in self._models:
                    self.secrets.add(settings)
                    self._models[settings, cached] = connect(settings, cache_dir=cache_dir(), cache_replies=cached)
            return {role: [self._models[settings, cached] for settings in chain] for role, chain in roles.items()}

    async def aclose(self) -> None:
        while self._models:
            await self._models.popitem()[1].aclose()
        while self._workspaces:
            self._workspaces.popitem()[1].close()
