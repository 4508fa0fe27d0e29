"""The `orchestrator` command."""

import logging
import signal
import sys

import typer

from orchestrator.cli.commands import projects, records, runs, servers, upkeep
from orchestrator_capabilities.system import on_signals, terminate_with_children

app = typer.Typer(
    help="Plan, execute and merge multi-part requests, with a source for each figure and a record of every message.",
    epilog="Exit status: 0 completed; 1 failed, tampered with or diverged; 2 bad input; 3 waiting; 4 partial.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (runs, records, projects, upkeep, servers):
    app.add_typer(module.commands)


class _Hiding(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from orchestrator_capabilities.credentials import hidden

        return hidden(super().format(record), ours=not record.exc_info)


def main() -> None:
    if logging.lastResort:  # which prints what uvicorn, asyncio and users' functions log, tracebacks and all
        logging.lastResort.setFormatter(_Hiding())
    try:
        with on_signals(terminate_with_children, signal.SIGTERM):
            app(windows_expand_args=False)  # or there, $NAME in a request would become that variable's value
    except Exception as raised:
        from orchestrator.display.terminal import warn
        from orchestrator_capabilities.credentials import report
        from orchestrator_contracts.errors import InputError, OrchestratorError, first_leaf

        text = report(error := first_leaf(raised))
        warn(f"Error: {' '.join(text.splitlines())}" if isinstance(error, OrchestratorError) else text.rstrip())
        sys.exit(2 if isinstance(error, InputError) else 1)
