"""Files that come with a request. The journal keeps them, and a run's owner lays them out while it drives."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from orchestrator.project.cache import cache_dir
from orchestrator_capabilities.files.folder import File
from orchestrator_contracts.errors import InputError


def check_name(name: str) -> str:
    plain = name.isprintable() and name.strip() and not name.startswith(".") and not {"/", "\\"} & set(name)
    if not plain or len(name.encode()) > 200:
        raise InputError(f"{name[:80]!r} is not a plain file name. Give one such as sales.csv, with no folder.")
    return name


@contextmanager
def laid_out(uploads: Mapping[str, bytes]) -> Iterator[list[File]]:
    home = cache_dir() / "uploads"
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(home / "lock"):
            _remove_abandoned(home)
            scratch = Path(mkdtemp(dir=home))
            in_use = FileLock(scratch / "lock", thread_local=False)
            in_use.acquire()
        (scratch / "files").mkdir()
        files = [File(scratch / "files" / check_name(name), name, "uploaded", scratch) for name in uploads]
        for file in files:
            file.path.write_bytes(uploads[file.name])
    except OSError as error:
        raise InputError(f"Uploads can't be written in {home}: {error.strerror}. Make room there.") from None
    try:
        yield files
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        in_use.release()


def _remove_abandoned(home: Path) -> None:
    """What a killed process left."""
    for scratch in filter(Path.is_dir, home.iterdir()):
        with suppress(Timeout, OSError), FileLock(scratch / "lock", blocking=False):
            shutil.rmtree(scratch)
