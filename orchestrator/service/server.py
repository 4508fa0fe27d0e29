"""Listens, and serves until it is told to stop."""

import ipaddress
import socket
from contextlib import AbstractContextManager, nullcontext

import anyio
import uvicorn

from orchestrator.dispatch.process import get_ready, stop_signal
from orchestrator.display.terminal import warn
from orchestrator.runs.runner import Runner
from orchestrator.service.access import KEY_VARIABLE, Keys
from orchestrator.service.app import create_app
from orchestrator.service.operations import Service
from orchestrator.telemetry.metrics import Metrics
from orchestrator_contracts.errors import InputError


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """uvicorn would raise the signal again, before side effects under way have finished."""
        return nullcontext()


async def serve(runner: Runner, host: str, port: int) -> None:
    await get_ready(runner)
    keys = Keys(runner.project.config.service.keys)
    service = Service(runner)
    runner.watchers.append(metrics := Metrics(runner.store.database, runner.scope))
    with _listen(host, port, keys) as listener:
        address, port = listener.getsockname()[:2]
        app = create_app(service, metrics, keys, address if ipaddress.ip_address(address).is_loopback else None)
        server = _Server(
            uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                timeout_graceful_shutdown=5,
                timeout_keep_alive=75,
            )
        )
        async with service.running(), anyio.create_task_group() as group:
            group.start_soon(server.serve, [listener])
            url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
            for key in keys:  # so that one left in the environment is noticed
                warn(f"Key '{key.name}' may: {', '.join(sorted(key.roles))}")
            await stop_signal(lambda: warn("\n".join([*keys.short, f"Serving on {url} (Ctrl-C stops it)"])))
            service.stop_waiting()
            server.should_exit = True


def _listen(host: str, port: int, keys: Keys) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if (keys.short or not keys) and not ipaddress.ip_address(address[0]).is_loopback:
            advice = " ".join(keys.short) or f"Set {KEY_VARIABLE}, or service.keys."
            raise InputError(f"Other machines can reach {host}, so it needs a key. {advice}")
        listener = socket.create_server(address, family=family, backlog=2_048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(f"Can't listen on {host} port {port}: {cause}. Choose another --host or --port.") from None
    # Connections inherit it. Without it, a body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
