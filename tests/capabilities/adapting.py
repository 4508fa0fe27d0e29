"""Adapters loaded from TOML, and a web server on 127.0.0.1 whose replies a test scripts."""

import json
import threading
import tomllib
from contextlib import AsyncExitStack, ExitStack, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import anyio.to_thread
import pytest

from orchestrator_capabilities.adapters import Adapters
from orchestrator_capabilities.adapters.settings import HttpSettings, McpSettings, OpenApiSettings
from orchestrator_capabilities.capability import Context

CONTEXT = Context(run_id="run", task="task", idempotency_key="key-1", now=datetime(2026, 1, 1, tzinfo=UTC))
SECRET = "s3cret-t0ken"


class Loaded(dict):
    async def call(self, name, /, **params):
        return await self[name].invoke(self[name].check(params), CONTEXT)

    async def value(self, name, /, **params):
        return (await self.call(name, **params)).value

    def effects(self):
        return {name: (each.manual.effect, each.manual.approval) for name, each in self.items()}


@pytest.fixture
async def load(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    async with AsyncExitStack() as stack:

        async def load(toml):
            tables = tomllib.loads(toml)
            kinds = {"mcp": McpSettings, "http": HttpSettings, "openapi": OpenApiSettings}
            settings = [{n: kinds[kind](**table) for n, table in tables.get(kind, {}).items()} for kind in kinds]
            adapters = Adapters(*settings, tmp_path)
            stack.push_async_callback(adapters.aclose)
            loaded = Loaded({each.manual.name: each for each in await anyio.to_thread.run_sync(adapters.capabilities)})
            loaded.adapters = adapters
            return loaded

        yield load


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        self.server.requests.append(request)
        status, content, headers = self.server.reply(request)
        if status:
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server. `reply` gives each request's status, body and headers; status 0 drops the connection."""
    with ExitStack() as stack:

        def serve(reply=lambda _: (200, {"ok": True}, {})):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
            server.reply, server.requests, server.url = reply, [], f"http://127.0.0.1:{server.server_port}"
            server.stop = lambda: (server.shutdown(), server.server_close())
            threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield serve
