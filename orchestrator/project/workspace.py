"""A project at work on one version of one folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.project.cache import cache_dir
from orchestrator.project.extensions import Extensions
from orchestrator_capabilities.calculator import calculator_capabilities
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.contents import EMPTY
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.reports import report_capabilities
from orchestrator_capabilities.tables import Tables
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.request import Request

_MAX_NAMED = 10
_RUN_ID = re.compile(r"[0-9a-f]{16}")
_SIZE_AND_TIME = re.compile(r"\d+--?\d+")


class Workspace:
    def __init__(
        self, extensions: Extensions, files: Sequence[File], output: Path, meaning: Meaning, offline: bool = False
    ) -> None:
        self.versions = {file.name: file.version for file in files}
        self.own: Mapping[str, str] = {}
        """Our own outputs in the folder, by name, with their kinds. A new one outdates nothing."""
        self._extensions, self._files, self._output, self._meaning = extensions, files, output, meaning
        self._readers = (Tables(files, cache_dir(), meaning), Documents(files, cache_dir(), meaning))
        built_in = [*calculator_capabilities(), *report_capabilities(output)]
        idle: set[str] = set()
        for reader in self._readers:
            capabilities = reader.capabilities()
            built_in += capabilities
            if not any(file.suffix in reader.SUFFIXES for file in files):
                idle |= {capability.manual.name for capability in capabilities}
        self.catalogue = extensions.catalogue(built_in, frozenset(idle), meaning, offline)

    def beside(self, uploads: Sequence[File]) -> "Workspace":
        """For one run. An upload hides the folder's file of the same name."""
        taken = {file.name.casefold() for file in uploads}
        files = [*uploads, *(file for file in self._files if file.name.casefold() not in taken)]
        both = Workspace(self._extensions, files, self._output, replace(self._meaning, keeps=False))
        both.versions, both.own = self.versions, self.own
        return both

    def problems(self) -> list[str]:
        """Which files can't be read. Blocking, since it loads them."""
        return [problem for reader in self._readers for problem in reader.problems()] if self._files else []

    def notices(self, request: Request) -> list[str]:
        """Which files are not read, and which have changed since the run began. Blocking."""
        notices = self.problems()
        suffixes = frozenset[str]().union(*(reader.SUFFIXES for reader in self._readers))
        if unread := [file.name for file in self._files if file.suffix not in suffixes]:
            notices.append(f"Not read, as neither a table nor a document: {_some(unread)}.")
        if self.own:
            notices.append(own_notice(self.own))
        changes = self.changes(request)
        if changed := [name for name, certain in changes.items() if certain]:
            notices.append(
                f"Input files changed since the run began, and finished steps used the old ones: {_some(changed)}."
            )
        if saved := [name for name, certain in changes.items() if not certain]:
            notices.append(
                f"Input files have a new time, and may differ from what finished steps used: {_some(saved)}."
            )
        return notices

    def changes(self, request: Request) -> dict[str, bool]:
        """The files that differ from the request's, and whether that is certain. Blocking."""
        names = sorted(self.versions.keys() | request.files.keys())
        if any(map(_SIZE_AND_TIME.fullmatch, request.files.values())):
            return self._changes_by_size_and_time(names, request)
        # An empty file counts as none, since that is what an output is until its first line is written.
        return {name: True for name in names if self.versions.get(name, EMPTY) != request.files.get(name, EMPTY)}

    def _changes_by_size_and_time(self, names: list[str], request: Request) -> dict[str, bool]:
        """Earlier releases recorded those. They listed our outputs too, and nothing in the output folder."""
        changes, own = {}, tuple(self.own)
        for name in names:
            path = Path(request.folder or "", name)
            if (
                name.startswith(own)
                or name.endswith("-shm")
                or (path.parent == self._output and name not in request.files)
            ):
                continue
            size, _, time = request.files.get(name, "0-").partition("-")
            status = path.stat() if path.is_file() else None
            if int(size) != (status.st_size if status else 0):
                changes[name] = True
            elif status and status.st_size and int(time) != status.st_mtime_ns:
                changes[name] = False
        return changes

    def close(self) -> None:
        for reader in self._readers:
            reader.close()


def own_notice(own: Mapping[str, str]) -> str:
    """A report's name and a run's id may be another user's, so those are not given."""
    names = {
        "saved reports" if kind == "report" else "saved runs" if _RUN_ID.search(name) else name
        for name, kind in own.items()
    }
    return f"Left out, as Orchestrator's own output: {_some(sorted(names))}."


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + (f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else "")
