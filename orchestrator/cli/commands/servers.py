"""Commands that keep running, for others to use."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from orchestrator.cli.commands.options import ConfigFile, Files, LogFile, ModelName
from orchestrator.display.terminal import warn

if TYPE_CHECKING:
    from orchestrator.runs.runner import Runner

commands = Typer()


@commands.command()
def serve(
    files: Files = None,
    config: ConfigFile = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, metavar="N", help="0 takes a free one.")] = 8000,
    model: ModelName = None,
    log: LogFile = None,
) -> None:
    """Serve the HTTP API and the console."""
    from orchestrator.service import server

    _host(lambda r: server.serve(r, host, port), log, files=files, config=config, model=model)


@commands.command()
def mcp(files: Files = None, config: ConfigFile = None, model: ModelName = None) -> None:
    """Offer submit, status and answer as MCP tools, on standard input and output."""
    from orchestrator.service import mcp_server

    _host(mcp_server.serve, None, files=files, config=config, model=model)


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

    async def start(runner: Runner) -> None:
        if metrics_port is not None:
            runner.watchers.append(metrics := Metrics(runner.store.database, runner.scope))
            warn(f"Metrics on {metrics.publish(metrics_host, metrics_port)}")
        await work(runner, concurrency, drain)

    _host(start, log, files=files, config=config)


def _host(work: Callable[["Runner"], Awaitable[None]], log: str | None, **options: Any) -> None:
    import anyio

    from orchestrator.cli.foreground import log_to
    from orchestrator.runs.runner import Runner
    from orchestrator.telemetry.tracing import export_spans

    async def main() -> None:
        async with Runner(hosted=True, **options) as runner:
            await work(runner)

    if log:
        log_to(log)
    export_spans()
    anyio.run(main)
