"""kill -9 at seeded random moments of a run, then resume it and check it. Usage: python -m benchmarks.kills [KILLS]"""

import random
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import anyio

from benchmarks.common import scratch, scripted
from tests import payroll
from tests.processes import kill_payroll


async def main(folder: Path, kills: int) -> None:
    chance, outcomes = random.Random(1), Counter[str]()
    with scripted(payroll.script()) as endpoint:
        whole = min(kill_payroll(folder / f"whole{number}", None)[1] for number in range(3))
        for number in count():
            run_id, _, killed = kill_payroll(folder / str(number), chance.uniform(0, whole))
            unknown = await payroll.resume_and_check(run_id, folder / str(number), endpoint)
            if killed:
                outcomes["asked about an unknown outcome first" if unknown else "went straight to the result"] += 1
            if outcomes.total() == kills:
                break
    print(f"{kills} kills: no write repeated, effects as the world saw them, every chain verified and replayed")
    print(dict(outcomes))


if __name__ == "__main__":
    with scratch() as folder:
        anyio.run(main, folder, int(sys.argv[1]) if sys.argv[1:] else 1_000)
