"""What a long-lived process does around its runs: `serve`, `worker` and `mcp`."""

import asyncio
import gc
import signal
from collections.abc import Callable

import anyio
import anyio.to_thread

from orchestrator.runs.runner import Runner
from orchestrator_capabilities import system


async def get_ready(runner: Runner) -> None:
    """Refuse a bad folder, project or journal now, and not in somebody's run."""

    def load() -> None:
        runner.ready_workspace().problems()  # which indexes the files
        runner.store.database.check()

    # Each run holds a lock file and some sockets, and the usual soft limit is 1,024.
    system.allow_open_files(65_536)
    await anyio.to_thread.run_sync(load, abandon_on_cancel=True)
    # By default, the collector would go over every loaded module and every run in hand many times a second.
    gc.freeze()
    gc.set_threshold(20_000)


async def stop_signal(when_listening: Callable[[], object]) -> None:
    """Return at SIGTERM or Ctrl-C. A second one acts as it usually does."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own would wait for side effects again
    with system.on_signals(lambda: loop.call_soon_threadsafe(stop.set), *system.STOP_SIGNALS):
        when_listening()
        await stop.wait()
