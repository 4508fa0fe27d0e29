"""The web application: the routes and the console, behind the guard."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from orchestrator.project.remote_agents import turn_sdk_tracing_off
from orchestrator.runs.records import current_user
from orchestrator.service import chat, problems, routes
from orchestrator.service.access import Keys, Principal
from orchestrator.service.guard import Guard
from orchestrator.service.operations import Service
from orchestrator.telemetry.metrics import Metrics
from orchestrator_contracts.service import Health, Problem

_CONSOLE = Path(__file__).with_name("console")


def create_app(service: Service, metrics: Metrics, keys: Keys, loopback_address: str | None) -> FastAPI:
    turn_sdk_tracing_off()
    from orchestrator.service import a2a

    app = FastAPI(
        title="Orchestrator",
        version=version("orchestrator"),
        # Its documentation pages load from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.respond),
        # Its logs would carry request bodies to a collector.
        telemetry={"logs": False, "metrics": False, "operation_spans": False},
    )
    app.state.service = service
    local = Principal(current_user())
    app.add_middleware(Guard, settings=service.settings, keys=keys, local=local, bound_to=loopback_address)
    app.include_router(routes.router)
    app.include_router(chat.router)
    app.router.routes += a2a.routes(service, bool(keys))
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers won't run
    app.mount("/console", StaticFiles(directory=_CONSOLE))

    @app.get("/", include_in_schema=False)
    async def console() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    @app.get("/healthz", responses=problems.documented(403, 413) | {503: {"model": Problem}})
    async def health() -> Health:
        """Whether the journal answers. It needs no key."""
        await service.in_thread(service.store.database.check)
        return Health(status="ok")

    @app.get("/metrics", response_class=PlainTextResponse, responses=problems.documented(401, 403, 413, 429))
    async def get_metrics(who: routes.Who) -> PlainTextResponse:
        """In Prometheus's text format. Needs the role `audit`."""
        who.require("audit", "read the metrics")
        text = await service.in_thread(generate_latest, metrics.registry)
        return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app
