"""The files that a program attaches to one request."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from orchestrator_contracts.errors import InputError

Attachments = Sequence[str | os.PathLike[str]] | Mapping[str, bytes]


def read_attachments(files: Attachments) -> dict[str, bytes]:
    if isinstance(files, Mapping):
        return by_name(files.items())
    try:
        paths = map(Path, [files] if isinstance(files, str | Path) else files)
        return by_name([(path.name, path.read_bytes()) for path in paths])
    except OSError as error:
        raise InputError(f"{error.filename} can't be read: {error.strerror}. Name each file to upload.") from None


def by_name(files: Collection[tuple[str, bytes]]) -> dict[str, bytes]:
    if len({name.casefold() for name, _ in files}) < len(files):
        raise InputError("Two files have the same name. Rename one.")
    if not all(isinstance(content, bytes) for _, content in files):
        raise InputError("A file's content is bytes. Encode text, or give the file's path.")
    return dict(files)
