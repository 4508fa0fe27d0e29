"""The cache folder, which holds copies of users' data."""

import os
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path

import platformdirs

from orchestrator_capabilities.files.own import CACHE_MARK

_ENTRY = re.compile(
    rf"{CACHE_MARK}|documents-\w{{32}}\..+|(tables|replies|uploads|vectors)(/([0-9a-f-]{{41,}}\.\w+|tmp.+|lock))?"
)


def cache_dir() -> Path:
    """Private, and marked so that no listing takes it for data. Among a user's own files, it is a folder of its own."""
    folder = Path(os.environ.get("ORCHESTRATOR_CACHE_DIR") or platformdirs.user_cache_path("orchestrator"))
    with suppress(OSError):  # each cache says or bears that it can't be written
        inside = (path.relative_to(folder).as_posix() for path in chain(folder.glob("*"), folder.glob("*/*")))
        if not (all(map(_ENTRY.fullmatch, inside)) or (folder / CACHE_MARK).exists()):
            folder /= ".orchestrator"
        if not (folder / CACHE_MARK).exists():
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            (folder / CACHE_MARK).touch(mode=0o600)
            folder.chmod(0o700)
    return folder
