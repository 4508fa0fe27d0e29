"""How long a folder takes to list, which every request does: 49,000 files of 2 KB, and 8 files of 256 MB."""

import os
import time
from pathlib import Path

from benchmarks.common import scratch
from orchestrator_capabilities.files import contents, folder


def measure(root: Path, cache: Path) -> None:
    time.sleep(contents.TICK_SECONDS)
    for when in ("first", "again", "next process"):
        if when == "next process":
            folder._memory.cache_clear()
        began = time.process_time()
        folder.read_folder(root, cache)
        print(f"{root.name}, {when}: {time.process_time() - began:.3f} s of processor time")


if __name__ == "__main__":
    with scratch() as home:
        for name, count, size in (("many", 49_000, 2**11), ("large", 8, 2**28)):
            for number in range(count):
                path = home / name / str(number % 100) / f"{number}.txt"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(os.urandom(2**11) * (size // 2**11))
            measure(home / name, home)
