"""What a long-lived process does around its runs: `serve`, `worker` and `mcp`."""

import gc
import resource
import signal
from collections.abc import Callable
from contextlib import suppress

import anyio
import anyio.to_thread

from orchestrator.api import Orchestrator
from orchestrator.config import temporal_address
from orchestrator.dispatch import Dispatcher, InProcess


async def get_ready(orchestrator: Orchestrator) -> None:
    """Refuse a bad folder, project or journal now, and not in somebody's run."""

    def load() -> None:
        request = orchestrator._submitter.request("?")
        orchestrator._outfitter.connect(request.config, request.models)
        orchestrator._submitter.workspace().notices({})  # which indexes the files
        orchestrator.records._store.database.check()

    orchestrator._outfitter.model_overrides_record = False  # it drives others' runs too, whose data must go nowhere new
    # Each run holds a lock file and some sockets, and the usual soft limit is 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else min(hard, 65_536)), hard))
    await anyio.to_thread.run_sync(load, abandon_on_cancel=True)
    # By default, the collector would go over every loaded module and every run in hand many times a second.
    gc.freeze()
    gc.set_threshold(20_000)


def dispatcher_for(orchestrator: Orchestrator) -> Dispatcher:
    if temporal_address():
        from orchestrator.cluster.temporal import Temporal

        return Temporal(orchestrator.records._store)
    return InProcess(orchestrator.resume, orchestrator._config.service.concurrency)


async def stop_signal(when_listening: Callable[[], object]) -> None:
    """Return at SIGTERM or Ctrl-C. A second one acts as it usually does."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        when_listening()
        await anext(signals)
