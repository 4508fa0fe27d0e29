"""Whether this machine can run a model, and on how many cores."""

import math
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np
import psutil

from orchestrator_agents.models.embedded.errors import ANOTHER_MODEL, LoadError

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def check_processor() -> None:
    # The x86 wheels are built for AVX2. numpy names that, or the level that brings it, only on x86.
    lacking = np.show_config(mode="dicts")["SIMD Extensions"].get("not found", [])
    if {"AVX2", "X86_V3"}.intersection(lacking):
        raise LoadError(
            "This processor lacks AVX2, which the engine needs. Set ORCHESTRATOR_MODEL and OPENAI_BASE_URL to use an "
            "endpoint."
        )


def check_memory(needed: float) -> None:
    limits = [int(words[0]) for words in _cgroup_limits("memory.max", "memory/memory.limit_in_bytes")]
    memory = min([psutil.virtual_memory().total, *limits])
    if memory < needed:
        raise LoadError(f"It needs {gigabytes(needed)} of memory, and has {gigabytes(memory)} here. {ANOTHER_MODEL}")


def check_disk(folder: Path, needed: float) -> None:
    free = shutil.disk_usage(next(place for place in (folder, *folder.absolute().parents) if place.exists())).free
    if free < needed:
        raise LoadError(
            f"It needs {gigabytes(needed)} of disk in {folder}, which has {gigabytes(free)} free. "
            f"Make room, or set HF_HOME to a folder on another disk. {ANOTHER_MODEL}"
        )


def cores() -> int:
    """The engine's threads wait for each other, so more of them than real cores would slow it."""
    counts = [psutil.cpu_count(logical=False) or psutil.cpu_count() or 1]
    if affinity := getattr(psutil.Process(), "cpu_affinity", None):  # macOS has none.
        counts.append(len(affinity()))
    counts += [math.ceil(int(quota) / int(period)) for quota, period in _cgroup_limits("cpu.max")]
    return min(counts)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


def _cgroup_limits(*names: str) -> Iterator[list[str]]:
    """The words of each of these files that sets a limit, in this process's control groups or above them."""
    groups = {PurePosixPath()}
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            group = PurePosixPath(line.split(":", 2)[-1].lstrip("/"))
            groups |= {group, *group.parents}
    for file in map(PurePosixPath, names):
        for group in groups:
            with suppress(OSError):
                words = (CGROUPS / file.parent / group / file.name).read_text().split()
                if words[0].isdigit():
                    yield words
