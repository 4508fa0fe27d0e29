"""What a long-lived process does around its runs: `serve`, `worker` and `mcp`."""

import gc
import resource
import signal
from collections.abc import Callable
from contextlib import suppress

import anyio
import anyio.to_thread

from orchestrator.runs.runner import Runner


async def get_ready(runner: Runner) -> None:
    """Refuse a bad folder, project or journal now, and not in somebody's run."""

    def load() -> None:
        runner.ready_workspace().problems()  # which indexes the files
        runner.store.database.check()

    # Each run holds a lock file and some sockets, and the usual soft limit is 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else min(hard, 65_536)), hard))
    await anyio.to_thread.run_sync(load, abandon_on_cancel=True)
    # By default, the collector would go over every loaded module and every run in hand many times a second.
    gc.freeze()
    gc.set_threshold(20_000)


async def stop_signal(when_listening: Callable[[], object]) -> None:
    """Return at SIGTERM or Ctrl-C. A second one acts as it usually does."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        when_listening()
        await anext(signals)
