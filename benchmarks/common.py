"""What the benchmarks share."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from tests.loopback import Handler, Loopback


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty working directory, with a journal and a cache of its own."""
    with tempfile.TemporaryDirectory() as name, chdir(name):
        os.environ["ORCHESTRATOR_DATABASE_URL"] = f"sqlite:///{name}/journal.db"
        os.environ["ORCHESTRATOR_CACHE_DIR"] = f"{name}/cache"
        os.environ["ORCHESTRATOR_SIGNING_DIR"] = f"{name}/signing"
        yield Path(name)


@contextmanager
def scripted(handler: Handler) -> Iterator[Loopback]:
    with Loopback(handler) as endpoint:
        os.environ.update(ORCHESTRATOR_MODEL="scripted", OPENAI_BASE_URL=endpoint.url)
        yield endpoint


def megabytes(pid: int, field: str) -> float:
    """Of a process and its children together, from Linux's /proc. VmRSS is now, and VmHWM is the peak."""
    children = [each for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()]
    statuses = "".join(Path(f"/proc/{each}/status").read_text() for each in [pid, *children])
    return sum(map(int, re.findall(rf"{field}:\s+(\d+)", statuses))) * 1024 / 1e6
