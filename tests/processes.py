"""Real processes, to kill, freeze and race."""

import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import anyio

from orchestrator import Orchestrator
from orchestrator_contracts.messages import PAYLOADS
from tests import payroll

# Children fork from a server that has done the slow imports, so that a kill lands in the run and not in start-up.
FORKING = multiprocessing.get_context("forkserver")
FORKING.set_forkserver_preload(["tests.processes", "orchestrator.api", "openai", "aiohttp", "alembic.command"])


for payload in PAYLOADS.values():
    payload.model_rebuild()


def start(*arguments, **options):
    command = [sys.executable, "-m", "orchestrator", *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.005)
    return value


def _run_payroll(folder, environment):
    os.environ.clear()
    os.environ.update(environment, PAYROLL_PAUSE="0.02")

    async def main():
        def watch(message):
            if message.seq == 1:
                (folder / "run.tmp").write_text(message.run_id)
                (folder / "run.tmp").rename(folder / "run.txt")

        async with Orchestrator(config=folder / "orchestrator.toml", watch=watch) as orchestrator:
            run = await orchestrator.run(payroll.REQUEST)
            await payroll.settle(orchestrator, run.run_id, folder)

    anyio.run(main)


def kill_payroll(folder: Path, after: float | None):
    """Run the payroll in a child, and kill -9 it that many seconds into the run.

    Returns the run's id, how long the child ran, and whether it was still running when it was killed.
    """
    payroll.set_up(folder)
    child = FORKING.Process(target=_run_payroll, args=(folder, dict(os.environ)))
    child.start()
    wait_for((folder / "run.txt").exists)
    began = time.monotonic()
    child.join(after)
    child.kill()
    child.join()
    return (folder / "run.txt").read_text(), time.monotonic() - began, child.exitcode == -9
