"""Files that come with a request. The journal keeps them, and a run's owner lays them out while it drives."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from orchestrator.project.cache import cache_dir
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.system import can_name_a_file
from orchestrator_contracts.errors import InputError


def check_name(name: str) -> str:
    plain = name.isprintable() and name.strip() and not name.startswith(".") and not {"/", "\\"} & set(name)
    if not plain or not can_name_a_file(name) or len(name.encode()) > 200:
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
            with file.path.open("xb") as laid:  # on macOS and Windows, A.csv would replace a.csv
                laid.write(uploads[file.name])
    except FileExistsError:
        raise InputError("Two uploads have names that this disk takes for the same. Rename one.") from None
    except OSError as error:
        raise InputError(f"Uploads can't be written in {home}: {error.strerror}. Make room there.") from None
    try:
        yield files
    finally:
        in_use.release()  # first, since Windows deletes no open file
        shutil.rmtree(scratch, ignore_errors=True)


def _remove_abandoned(home: Path) -> None:
    """What a killed process left."""
    for scratch in filter(Path.is_dir, home.iterdir()):
        with suppress(Timeout, OSError), FileLock(scratch / "lock", blocking=False):
            shutil.rmtree(scratch)
