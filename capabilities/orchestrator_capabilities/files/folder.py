"""The user's folder: which files it holds, and which version of each."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from orchestrator_capabilities.files.contents import EMPTY, Content, content_of
from orchestrator_capabilities.files.own import CACHE_MARK, COMPANIONS, REPORT_MARKS, is_opened_journal
from orchestrator_contracts.canonical import clean_text, digest
from orchestrator_contracts.errors import InputError

MAX_FILES = 50_000
_NOT_DATA = {"node_modules", "__pycache__", "__MACOSX"}


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Relative to the folder, with forward slashes."""
    version: str
    """A digest of its content."""
    scratch: Path | None = None
    """Set for an upload. What is made from it goes here and not in the shared cache, so that no copy outlives it."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def attached(self) -> bool:
        return self.scratch is not None

    def is_as_listed(self) -> bool:
        """Ask after reading it. If not, what was read must not be kept under its version."""
        return self.attached or self.version == _version([content_of(p) for p in (self.path, *companions(self.path))])


@dataclass(frozen=True)
class Listing:
    files: list[File] = field(default_factory=list)
    own: dict[str, str] = field(default_factory=dict)
    """What was left out because Orchestrator wrote it: each one's name and kind."""


def companions(path: Path) -> list[Path]:
    """The files beside a database that hold its latest changes."""
    beside = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    return [other for other in beside if os.path.isfile(other) and not other.is_symlink()]  # noqa: PTH113 (a name may be too long)


def read_folder(folder: Path, cache: Path | None = None, output: Path | None = None) -> Listing:
    """Every regular file inside, by name, but for hidden ones, links that lead outside, and our own outputs."""
    if not folder.is_dir():
        problem = "is a file, not a folder" if folder.exists() else "does not exist"
        raise InputError(f"'{folder}' {problem}. Give the folder that holds your files.")
    root = folder.resolve()
    groups, own, outputs = _walk(root)
    lock, known = _memory(root)
    with lock:  # so that requests which come together read a new file once
        contents = {str(p): content_of(p, known.get(str(p)), cache) for _, paths in groups for p in paths}
        known.clear()
        known.update(contents)
    # Read last, since a report is marked before it is written.
    marks = _marks([*outputs, output] if output else outputs)
    files = []
    for name, paths in groups:
        parts = [contents[str(path)] for path in paths]
        file = File(paths[0], name, _version(parts))
        kind = (
            "report"
            if file.version in marks and _is_report(file, marks[file.version])
            else max(part.own_kind for part in parts)
        )
        if kind:
            own[name] = kind
        else:
            files.append(file)
    return Listing(sorted(files, key=lambda file: file.name), own)


@lru_cache(maxsize=32)
def _memory(root: Path) -> tuple[threading.Lock, dict[str, Content]]:
    return threading.Lock(), {}


def _walk(root: Path) -> tuple[list[tuple[str, list[Path]]], dict[str, str], list[Path]]:
    """Each file's name and path, with its companions; what is ours without being read; and the folders of reports."""
    groups, own, outputs = [], {}, []
    for parent, folders, names in os.walk(root):
        here, present = Path(parent), set(names)
        prefix = "" if here == root else clean_text(f"{here.relative_to(root).as_posix()}/")
        if CACHE_MARK in present:
            own[prefix or "./"] = "cache"
            folders.clear()
            continue
        if REPORT_MARKS in folders:
            outputs.append(here)
        locks = {name for name in folders if name.endswith(".locks") and name.removesuffix(".locks") in present}
        folders[:] = [name for name in folders if not (name.startswith(".") or name in _NOT_DATA or name in locks)]
        databases = {name.rpartition("-")[0] for name in names if name.endswith(COMPANIONS)} & present
        for name in present - {database + ending for database in databases for ending in COMPANIONS}:
            path = here / name
            if name.startswith((".", "~$")) or not path.is_file():
                continue
            if (is_link := path.is_symlink()) and not path.resolve().is_relative_to(root):
                continue
            if f"{name}.locks" in locks or (is_link and is_opened_journal(path)):
                own[prefix + clean_text(name)] = "journal"
            else:
                groups.append((prefix + clean_text(name), [path, *companions(path)] if name in databases else [path]))
        if len(groups) > MAX_FILES:
            raise InputError(f"'{root}' holds more than {MAX_FILES:,} files. Give a folder with only the data.")
    return groups, own, outputs


def _version(parts: Sequence[Content]) -> str:
    """A database that is merely open has an empty -wal."""
    latest = [part.digest for part in parts[1:] if part.digest != EMPTY]
    return digest([parts[0].digest, *latest]) if latest else parts[0].digest


def _marks(outputs: Sequence[Path]) -> dict[str, list[Path]]:
    marks: dict[str, list[Path]] = {}
    for output in set(outputs):
        for mark in (output / REPORT_MARKS).glob("*"):
            marks.setdefault(mark.name, []).append(mark)
    return marks


def _is_report(file: File, marks: list[Path]) -> bool:
    """Or a copy of one. An older file elsewhere is the user's own, which the report copied."""
    with suppress(OSError):
        return any(
            file.path.parent == mark.parent.parent or file.path.stat().st_mtime_ns >= mark.stat().st_mtime_ns
            for mark in marks
        )
    return True
