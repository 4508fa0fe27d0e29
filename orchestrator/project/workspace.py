"""A project at work on one version of one folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.project.config import cache_dir
from orchestrator.project.extensions import Extensions
from orchestrator_capabilities.calculator import calculator_capabilities
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.reports import report_capabilities
from orchestrator_capabilities.tables import Tables

_MAX_NAMED = 10


class Workspace:
    def __init__(self, extensions: Extensions, files: Sequence[File], output: Path, offline: bool = False) -> None:
        self.versions = {file.name: file.version for file in files}
        self._extensions, self._files, self._output = extensions, files, output
        self._readers = (Tables(files, cache_dir()), Documents(files, cache_dir()))
        built_in = [*calculator_capabilities(), *report_capabilities(output)]
        idle: set[str] = set()
        for reader in self._readers:
            capabilities = reader.capabilities()
            built_in += capabilities
            if not any(file.suffix in reader.SUFFIXES for file in files):
                idle |= {capability.manual.name for capability in capabilities}
        self.catalogue = extensions.catalogue(built_in, frozenset(idle), offline)

    def beside(self, uploads: Sequence[File]) -> "Workspace":
        """For one run. An upload hides the folder's file of the same name."""
        taken = {file.name.casefold() for file in uploads}
        files = [*uploads, *(file for file in self._files if file.name.casefold() not in taken)]
        both = Workspace(self._extensions, files, self._output)
        both.versions = self.versions
        return both

    def notices(self, versions_at_start: Mapping[str, str]) -> list[str]:
        """Which files can't be read, and which have changed since the run began. Blocking."""
        notices = [problem for reader in self._readers for problem in reader.problems()] if self._files else []
        suffixes = frozenset[str]().union(*(reader.SUFFIXES for reader in self._readers))
        if unread := [file.name for file in self._files if file.suffix not in suffixes]:
            notices.append(f"Not read, as neither a table nor a document: {_some(unread)}.")
        names = sorted(self.versions.keys() | versions_at_start.keys())
        if changed := [name for name in names if self.versions.get(name) != versions_at_start.get(name)]:
            notices.append(
                f"Input files changed since the run began, and finished steps used the old ones: {_some(changed)}."
            )
        return notices

    def close(self) -> None:
        for reader in self._readers:
            reader.close()


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + (f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else "")
