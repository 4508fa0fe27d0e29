"""A user's project: its configuration, and the capabilities and specialists that it adds."""

import importlib.util
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.config import read_config
from orchestrator_agents.catalogue import BUILT_IN_SPECIALISTS, Catalogue, read_specialist
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.functions import marked
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.canonical import digest, one_line
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.selection import Specialist


class Project:
    def __init__(self, config_path: Path | None, functions: Sequence[Callable[..., Any]]) -> None:
        self.config = read_config(config_path)
        self.root = config_path.parent if config_path else Path.cwd()
        self._functions = functions

    def catalogue(self, built_in: Sequence[Capability], idle: frozenset[str]) -> Catalogue:
        registry = Registry([*built_in, *self._capabilities])
        # A user's specialist replaces a built-in one of the same name.
        paths = [*sorted(BUILT_IN_SPECIALISTS.glob("*.md")), *self._specialist_files()]
        specialists = {specialist.name: specialist for specialist in (read_specialist(p, registry) for p in paths)}
        claimed = set(registry.allowance(name for each in specialists.values() for name in each.capabilities))
        if unclaimed := [
            capability.manual for capability in self._capabilities if capability.manual.name not in claimed
        ]:
            description = one_line(" ".join(manual.description for manual in unclaimed[:8]), 600)
            names = [manual.name for manual in unclaimed]
            specialists.setdefault(
                "assistant", Specialist(name="assistant", description=description, capabilities=names)
            )
        roles = [*specialists, "default", "planner", "classifier"]
        for role in self.config.roles.keys() - roles:
            raise InputError(f"roles.{role} names no specialist or role.{suggest(role, roles)}")
        return Catalogue(specialists, registry, idle)

    @cached_property
    def _capabilities(self) -> list[Capability]:
        for function in self._functions:
            if not marked(function):
                raise InputError(f"{function!r} is not a capability. Decorate it with @capability.")
        values = [*self._functions, *(value for name in self.config.modules for value in _load(self.root / name))]
        return list({id(found): found for value in values if (found := marked(value))}.values())

    def _specialist_files(self) -> list[Path]:
        files = []
        for path in (self.root / name for name in self.config.specialists):
            if not path.exists():
                raise InputError(f"The configuration names the specialists at {path}, which does not exist.")
            inside = [file for file in sorted(path.glob("*")) if file.suffix.lower() == ".md"]
            files += [file for file in inside if file.stem.lower() != "readme"] if path.is_dir() else [path]
        return files


def _load(path: Path) -> list[object]:
    """A module's top-level values. It may import its neighbours, as a script may."""
    spec = importlib.util.spec_from_file_location(f"orchestrator_user_{digest(str(path))[:8]}.{path.stem}", path)
    if not (spec and spec.loader and path.is_file()):
        raise InputError(f"The configuration names the module {path}, which is not a Python file.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {one_line(cause)}") from None
    return list(vars(module).values())
