"""Writing files that only their owner can read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Whole or not at all. The draft is hidden, so that no listing of the folder takes it for data."""
    with NamedTemporaryFile(dir=path.parent, prefix=".", suffix=".part", delete=False) as file:
        draft = Path(file.name)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


def keep(path: Path, content: bytes) -> None:
    """For a cache: one that can't be written costs only time, so a failure is not an error."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_private(path, content)
