"""The connection to one MCP server, on an event loop of its own. One task opens it, reopens it and closes it."""

import logging
import math
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.offers import MAX_REPLY_BYTES, TOO_LARGE
from orchestrator_capabilities.adapters.settings import McpSettings
from orchestrator_contracts.errors import CapabilityError, first_leaf

IDEMPOTENCY_KEY: ContextVar[str | None] = ContextVar("idempotency_key", default=None)

# With no handler at all, Python would print the SDK's traceback for each stray line of a server's output.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Unauthorized(httpx2.RequestError):
    """The SDK would report it as any other error of the server's, which may have come after the effect."""


@dataclass
class Link:
    """One life of the connection."""

    settled: anyio.Event = field(default_factory=anyio.Event)
    ended: anyio.Event = field(default_factory=anyio.Event)
    client: Client | None = None
    failure: str = "it was closed"


class Connection:
    def __init__(self, settings: McpSettings, environment: Environment, root: Path) -> None:
        self.timeout, self._hide = settings.timeout, environment.secrets.clean_error
        self._url, self._headers = environment.expand(settings.url), environment.headers(settings)
        relative = len(Path(settings.command).parts) > 1 or settings.command.startswith("./")
        self._process = StdioServerParameters(
            command=str(root / Path(settings.command).expanduser()) if relative else settings.command,
            args=[environment.expand(arg) for arg in settings.args],
            env={name: environment.expand(value) for name, value in settings.env.items()},
            cwd=root / Path(settings.cwd).expanduser(),
        )
        self._link: Link | None = None

    @contextmanager
    def serving(self) -> Iterator[Self]:
        self._wanted, wanted = anyio.create_memory_object_stream[Link](math.inf)

        async def own() -> None:
            async for link in wanted:
                await self._hold(link)

        with self._wanted, wanted, start_blocking_portal() as self.portal:
            self.portal.start_task_soon(own)
            try:
                yield self
            finally:
                self.portal.call(self.portal.stop, True)

    async def live(self) -> tuple[Client, anyio.Event]:
        """On the portal's loop: a client, and the event that retires it. Connects if the last one has ended."""
        if not self._link or self._link.ended.is_set():
            self._link = Link()
            self._wanted.send_nowait(self._link)
        link = self._link
        await link.settled.wait()
        if not link.client:
            advice = "be reached, so check url and headers" if self._url else "start, so check command, args and env"
            raise CapabilityError(f"the server could not {advice}: {link.failure}")
        return link.client, link.ended

    async def _hold(self, link: Link) -> None:
        with tempfile.TemporaryFile("a+b") as stderr:
            try:
                with anyio.fail_after(self.timeout) as starting:
                    transport = self._http() if self._url else self._stdio(stderr, link.ended)
                    async with Client(transport, cache=None, validate_tool_results=False) as link.client:
                        starting.deadline = math.inf
                        link.settled.set()
                        await link.ended.wait()
            except Exception as error:
                stderr.seek(max(stderr.seek(0, os.SEEK_END) - 100_000, 0))
                said = self._hide(stderr.read().decode(errors="replace")).strip().splitlines()[-3:]
                link.failure = cause(error).rstrip(".") + (f". It wrote: {' '.join(said)[-500:]}" if said else ".")
            finally:
                link.ended.set()
                link.settled.set()

    @asynccontextmanager
    async def _stdio(self, stderr: Any, ended: anyio.Event) -> AsyncIterator[Any]:
        """Messages are relayed, since the SDK tells of a death only by failing a call, which might be a write."""
        sink, relayed = anyio.create_memory_object_stream[Any]()

        async def relay(messages: Any) -> None:
            with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await sink.send(message)
            ended.set()

        with sink, relayed:
            async with stdio_client(self._process, stderr) as (read, write), anyio.create_task_group() as tasks:
                tasks.start_soon(relay, read)
                yield relayed, write
                tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        """The SDK follows a redirect only within the origin."""
        async with (
            httpx2.AsyncClient(
                headers=self._headers | {"Accept-Encoding": "identity"},
                timeout=httpx2.Timeout(None, connect=self.timeout / 2),
                event_hooks={"request": [_add_key], "response": [_guard]},
            ) as http,
            streamable_http_client(
                self._url, http_client=http, max_sse_event_size=MAX_REPLY_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


async def _add_key(request: httpx2.Request) -> None:
    if key := IDEMPOTENCY_KEY.get():
        request.headers["Idempotency-Key"] = key


async def _guard(response: httpx2.Response) -> None:
    if response.status_code in (401, 403):
        raise Unauthorized(f"HTTP {response.status_code} {response.reason_phrase}", request=response.request)
    if response.headers.get("content-encoding", "identity") != "identity":
        raise httpx2.DecodingError("the reply is compressed, which was not asked for")
    response.stream = _Capped(response.stream)


@dataclass
class _Capped(httpx2.AsyncByteStream):
    stream: Any

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise httpx2.ReadError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()


def cause(error: BaseException) -> str:
    error = first_leaf(error)
    if isinstance(error.__cause__, httpx2.RequestError):
        error = error.__cause__
    return "no answer within the timeout" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
