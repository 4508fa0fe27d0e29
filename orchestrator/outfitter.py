"""Finds what a run needs from what its request names, and keeps it for the next run."""

import os
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path

import anyio.to_thread

from orchestrator.config import Roles, cache_dir
from orchestrator.engine.driver import Equipment
from orchestrator.project import Project
from orchestrator.redaction import Secrets
from orchestrator.uploads import laid_out
from orchestrator.workspace import Workspace
from orchestrator_agents.catalogue import Catalogue
from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.model import Model
from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_capabilities.folder import list_files
from orchestrator_capabilities.functions import marked
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import ModelSettings
from orchestrator_contracts.request import Request

_SCRIPTED = ModelSettings(name="scripted", profile="scripted")


@dataclass
class Outfitter:
    """All but `equip` and `aclose` block."""

    given: Sequence[object]
    """Functions and specialists that a program passed in."""
    model: str | ScriptedModel | None
    """Takes every role, whatever is configured."""
    model_overrides_record: bool = True
    """Whether it also takes the runs that began with another."""
    secrets: Secrets = field(default_factory=Secrets)
    _projects: dict[str | None, Project] = field(default_factory=dict)
    _workspaces: dict[tuple[str | None, ...], Workspace] = field(default_factory=dict)
    _models: dict[tuple[ModelSettings, bool], Model] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    @asynccontextmanager
    async def equip(self, request: Request, uploads: Mapping[str, bytes]) -> AsyncIterator[Equipment]:
        def gather() -> Equipment:
            workspace = self.workspace(request.config, request.folder, request.output)
            if uploads:
                workspace = stack.enter_context(closing(workspace.beside(stack.enter_context(laid_out(uploads)))))
            loaded = {*workspace.catalogue.capabilities, *workspace.catalogue.specialists}
            if missing := [name for name in request.given if name not in loaded]:
                raise InputError(f"The program that began this run passed in {', '.join(missing)}. Pass them again.")
            models = self.connect(request.config, self.roles(request.config, workspace.catalogue, request.models))
            return Equipment(workspace.catalogue, models, workspace.notices(request.files))

        with ExitStack() as stack:
            yield await anyio.to_thread.run_sync(gather, abandon_on_cancel=not uploads)

    def project(self, config: str | None) -> Project:
        with self._lock:
            if config not in self._projects:
                self._projects[config] = Project(Path(config) if config else None, self.given)
            return self._projects[config]

    def workspace(self, config: str | None, folder: str | None, output: str | None) -> Workspace:
        """One that a changed file outdates is dropped, not closed, since a run may still be using it."""
        reports = Path(output or "reports")
        files = list_files(Path(folder)) if folder else []
        # Reports are not input, unless they are written among it.
        files = [file for file in files if output == folder or file.path.parent != reports]
        with self._lock:
            known = self._workspaces.get((config, folder, output))
            if not known or known.versions != {file.name: file.version for file in files}:
                known = self._workspaces[config, folder, output] = Workspace(self.project(config), files, reports)
                self._learn_secrets(config)
            return known

    def offline_catalogue(self, config: str | None) -> Catalogue:
        catalogue = Workspace(self.project(config), [], Path(), offline=True).catalogue
        self._learn_secrets(config)
        return catalogue

    def roles(self, config: str | None, catalogue: Catalogue, recorded: Roles | None = None) -> Roles:
        if isinstance(self.model, ScriptedModel):
            return {"default": [_SCRIPTED]}
        settings = self.project(config).config
        if recorded and not (self.model and self.model_overrides_record):
            return settings.kept_models(recorded)
        own = {name: card.model for name, card in catalogue.specialists.items() if card.model}
        return settings.models_by_role(self.model, own)

    def given_names(self) -> list[str]:
        names = (found.manual.name if (found := marked(each)) else getattr(each, "name", "") for each in self.given)
        return sorted(map(str, names))

    def connect(self, config: str | None, roles: Roles) -> dict[str, list[Model]]:
        if isinstance(self.model, ScriptedModel):
            return {"default": [self.model]}
        cached = self.project(config).config.cache_replies
        with self._lock:
            for settings in (settings for chain in roles.values() for settings in chain):
                if (settings, cached) not in self._models:
                    self.secrets.add_model(settings)
                    self._models[settings, cached] = connect(settings, cache_dir=cache_dir(), cache_replies=cached)
            return {role: [self._models[settings, cached] for settings in chain] for role, chain in roles.items()}

    async def aclose(self) -> None:
        while self._models:
            await self._models.popitem()[1].aclose()
        while self._workspaces:
            self._workspaces.popitem()[1].close()
        while self._projects:
            await self._projects.popitem()[1].adapters.aclose()

    def _learn_secrets(self, config: str | None) -> None:
        """After the project's modules have loaded, since one may have set more variables."""
        self.secrets.add_environment()
        self.secrets.add(*self.project(config).adapters.secrets())
        self.secrets.add(
            *(os.environ.get(key.key_env, "") for key in self.project(config).config.service.keys.values())
        )
