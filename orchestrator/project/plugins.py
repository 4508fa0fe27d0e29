"""Loads users' code: the configuration's modules, and installed packages' entry points."""

import importlib.util
import sys
import traceback
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from orchestrator_capabilities.credentials import describe
from orchestrator_contracts.canonical import digest
from orchestrator_contracts.errors import InputError

ENTRY_POINTS = "orchestrator.plugins"


def module_values(path: Path) -> list[object]:
    """A module's top-level values. It may import its neighbours, as a script may."""
    spec = importlib.util.spec_from_file_location(f"orchestrator_user_{digest(str(path))[:8]}.{path.stem}", path)
    if not (spec and spec.loader and path.is_file()):
        raise InputError(f"The configuration names the module {path}, which is not a Python file.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Loaded once, whether the configuration or a neighbour comes to it first.
    imported = sys.modules.get(path.stem)
    if imported and getattr(imported, "__file__", None) == str(path):
        return list(vars(imported).values())
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {describe(error)}") from None
    if not imported and getattr(PathFinder.find_spec(path.stem), "origin", None) == str(path):
        sys.modules[path.stem] = module
    return list(vars(module).values())


def installed_values() -> list[object]:
    """What each entry point names: a module's top-level values, or one capability, specialist or folder's Path."""
    values: list[object] = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plugin {entry.value} can't be loaded: {describe(error)}. Mend or uninstall it."
            ) from None
        is_module = isinstance(loaded, ModuleType)
        values += [value for value in vars(loaded).values() if not isinstance(value, Path)] if is_module else [loaded]
    return values
