"""Commands that keep running, for others to use."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, Typer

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
    from orchestrator.service.access import Keys

    def announce(url: str, keys: Keys) -> None:
        for key in keys:  # so that one left in the environment is noticed
            warn(f"Key '{key.name}' may: {', '.join(sorted(key.roles))}")
        for advice in keys.short:
            warn(advice)
        warn(f"Serving on {url} (Ctrl-C stops it)")

    host_until_stopped(lambda r: server.serve(r, host, port, announce), log, files=files, config=config, model=model)


@commands.command()
def mcp(files: Files = None, config: ConfigFile = None, model: ModelName = None) -> None:
    """Offer submit, status and answer as MCP tools, on standard input and output."""
    from orchestrator.service import mcp_server

    host_until_stopped(mcp_server.serve, None, files=files, config=config, model=model)


def host_until_stopped(work: Callable[["Runner"], Awaitable[None]], log: str | None, **options: Any) -> None:
    import anyio

    from orchestrator.cli.foreground import log_to
    from orchestrator.runs.runner import Runner
    from orchestrator.telemetry.tracing import export_spans
    from orchestrator_contracts.errors import first_leaf

    async def main() -> None:
        async with Runner(hosted=True, **options) as runner:
            await work(runner)

    if log:
        log_to(log)
    export_spans(warn)
    try:
        anyio.run(main)
    except KeyboardInterrupt:
        raise Exit(130) from None
    except ExceptionGroup as group:
        raise first_leaf(group) from None
