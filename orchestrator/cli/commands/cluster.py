"""Commands for going beyond one machine."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import orchestrator
from orchestrator.cli.commands.options import ConfigFile, Files, LogFile
from orchestrator.cli.commands.servers import host_until_stopped
from orchestrator.display.terminal import say, warn

commands = Typer()


@commands.command()
def worker(
    files: Files = None,
    config: ConfigFile = None,
    concurrency: Annotated[
        int | None, Option(min=1, metavar="N", help="Runs at once. Unset, service.concurrency.")
    ] = None,
    drain: Annotated[float, Option(min=0, metavar="SECONDS", help="How long runs may go on after SIGTERM.")] = 20,
    metrics_port: Annotated[
        int | None, Option(min=0, max=65_535, metavar="N", help="Serve Prometheus metrics here, with no key.")
    ] = None,
    metrics_host: Annotated[str, Option(metavar="ADDRESS")] = "127.0.0.1",
    log: LogFile = None,
) -> None:
    """Drive the runs that servers hand to Temporal."""
    from orchestrator.dispatch.temporal.worker import work
    from orchestrator.runs.runner import Runner
    from orchestrator.telemetry.metrics import Metrics

    def announce(place: str) -> None:
        warn(f"Working on {place} (Ctrl-C stops it)")

    async def start(runner: Runner) -> None:
        if metrics_port is not None:
            runner.watchers.append(metrics := Metrics(runner.store.database, runner.scope))
            warn(f"Metrics on {metrics.publish(metrics_host, metrics_port)}")
        await work(runner, concurrency, drain, announce)

    host_until_stopped(start, log, files=files, config=config)


@commands.command()
def copy_journal(file: Annotated[Path | None, Argument(help="Unset, the default journal.")] = None) -> None:
    """Copy a SQLite journal's runs into the journal that ORCHESTRATOR_DATABASE_URL names."""
    from orchestrator.journal.sqlite import SQLite
    from orchestrator.journal.transfer import copy_runs
    from orchestrator.project.config import default_journal

    file = (file or default_journal()).expanduser().resolve()
    if not file.is_file():
        raise orchestrator.InputError(f"There is no journal at {file}. Give the path of a SQLite journal.")
    target = orchestrator.Records().store.database
    if target.place == str(file):
        raise orchestrator.InputError("Set ORCHESTRATOR_DATABASE_URL to the journal that the runs should go into.")
    copied = copy_runs(SQLite(file, must_be_journal=True), target)
    say(f"Copied {len(copied.new):,} runs into {target.place}; {copied.present:,} were there already.")
    say(f"Stop using {file}: a run that continues in both journals would repeat its side effects.")
    if copied.differing:
        say(f"Not copied again, though they have gone on in the file since: {', '.join(copied.differing)}.")
        raise Exit(1)
