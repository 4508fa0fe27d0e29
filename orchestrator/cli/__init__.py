"""The command. Commands import what they need when they run, so that --help loads no model client or database."""

import sys

import typer

from orchestrator.cli import cluster, keeping, projects, reading, running, serving

app = typer.Typer(
    help="Plan, execute and merge multi-part requests, with a source for each figure and a record of every message.",
    epilog="Exit status: 0 completed; 1 failed, tampered with or diverged; 2 bad input; 3 waiting; 4 partial.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (running, reading, projects, keeping, serving, cluster):
    app.add_typer(module.commands)


def main() -> None:
    try:
        app()
    except Exception as error:
        from orchestrator.cli.terminal import warn
        from orchestrator_contracts.errors import InputError, OrchestratorError

        if not isinstance(error, OrchestratorError):
            raise
        warn(f"Error: {' '.join(str(error).splitlines())}")
        sys.exit(2 if isinstance(error, InputError) else 1)
