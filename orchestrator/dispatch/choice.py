"""Which dispatcher a server uses."""

from orchestrator.dispatch.local import InProcess
from orchestrator.dispatch.outbox import Dispatcher
from orchestrator.project.config import temporal_address
from orchestrator.runs.runner import Runner


def dispatcher_for(runner: Runner) -> Dispatcher:
    if temporal_address():
        from orchestrator.dispatch.temporal.dispatcher import Temporal

        return Temporal(runner.store)
    return InProcess(runner.drive, runner.project.config.service.concurrency)
