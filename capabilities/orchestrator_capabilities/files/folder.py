"""The user's folder: which files it holds, and which version of each."""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.errors import InputError

MAX_FILES = 50_000
_NOT_DATA = {"node_modules", "__pycache__", "__MACOSX"}


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Relative to the folder, with forward slashes."""
    version: str
    """Changes when the file does."""
    scratch: Path | None = None
    """Set for an upload. What is made from it goes here and not in the shared cache, so that no copy outlives it."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def attached(self) -> bool:
        return self.scratch is not None


def is_alike(attached: str, name: str) -> bool:
    """An attachment comes before a file whose every word is in its name, as "My orders" does before "orders"."""
    return set() < set(terms(name)) <= set(terms(attached))


def list_files(folder: Path) -> list[File]:
    """Every regular file inside, by name. Hidden files, lock files and links that lead outside are left out."""
    if not folder.is_dir():
        problem = "is a file, not a folder" if folder.exists() else "does not exist"
        raise InputError(f"'{folder}' {problem}. Give the folder that holds your files.")
    root = folder.resolve()
    files: list[File] = []
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_DATA]
        for path in (Path(parent, name) for name in names if not name.startswith((".", "~$"))):
            if path.is_file() and (not path.is_symlink() or path.resolve().is_relative_to(root)):
                status = path.stat()
                name = clean_text(path.relative_to(root).as_posix())
                files.append(File(path, name, f"{status.st_size}-{status.st_mtime_ns}"))
        if len(files) > MAX_FILES:
            raise InputError(f"'{folder}' holds more than {MAX_FILES:,} files. Give a folder with only the data.")
    return sorted(files, key=lambda file: file.name)
