"""What a file holds, read again only if the file system has seen a change to it."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orchestrator_capabilities.files.own import own_kind
from orchestrator_capabilities.files.private import keep
from orchestrator_capabilities.system import WINDOWS
from orchestrator_contracts.canonical import digest

EMPTY = hashlib.sha256().hexdigest()
TICK_SECONDS = 2
"""Of the coarsest file system's clock. A second change within one tick leaves a file's times as they were."""
_KEPT_FROM_BYTES = 2**20


class Content(NamedTuple):
    digest: str
    """SHA-256. Our own outputs have none, since a log may be large and is always growing."""
    own_kind: str = ""
    stamp: str = ""
    """While the file has this stamp, it has this content. Empty if that can't be relied on."""


def content_of(path: Path, known: Content | None = None, cache: Path | None = None) -> Content:
    """`known` is an earlier answer. Those for large files are also kept in `cache`, for the next process."""
    try:
        now, status = time.time(), path.stat()
        # No program can set the ctime back, as it can the mtime. But on Windows it is the time of creation.
        stamp = f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if known and known.stamp == stamp:
            return known
        settled = stamp if status.st_ctime < now - TICK_SECONDS and not WINDOWS else ""
        if kind := own_kind(path):
            return Content("", kind, settled)
        is_kept = settled and status.st_size >= _KEPT_FROM_BYTES
        return Content(_kept_digest(path, stamp, cache) if cache and is_kept else _digest(path), "", settled)
    except OSError:
        return Content("unreadable")  # its reader says why


def _digest(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _kept_digest(path: Path, stamp: str, cache: Path) -> str:
    entry = cache / "digests" / digest(os.fspath(path))
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(entry.read_bytes())[stamp])
    found = _digest(path)
    keep(entry, json.dumps({stamp: found}).encode())
    return found
