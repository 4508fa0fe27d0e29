"""One HTTP request through the openai SDK's HTTP client. Importing this takes a second or so."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import aiohttp
import anyio
import httpx2
import openai
from pydantic_core import to_json

from orchestrator_agents.models.profiles import EndpointAddress
from orchestrator_agents.models.response import EndpointFailure

Read = TypeVar("Read")
CONNECT_SECONDS = 4
_TIMEOUT = {"timeout": {"connect": CONNECT_SECONDS}}


class Transport:
    """Belongs to the event loop that first posts with it."""

    def __init__(self, address: EndpointAddress, key: str, as_openai: bool, path: str = "chat/completions") -> None:
        """`as_openai` adds what the SDK finds in the environment: an organisation, a project and custom headers."""
        # A prompt goes to the address that was named, and nowhere else.
        self._http = openai.DefaultAioHttpClient(follow_redirects=False)
        sdk = openai.AsyncOpenAI(base_url=address.url, api_key=key or "none", http_client=self._http)
        # The SDK's own methods work all this out again for each request, which costs about as much as sending it.
        self._url = httpx2.URL(f"{sdk.base_url}{path}", params=address.query or None)
        given: dict[str, object] = {
            "Accept": "application/json",
            "Accept-Encoding": self._http.headers["Accept-Encoding"],
            "Content-Type": "application/json",
            "User-Agent": sdk.user_agent,
            "Authorization": f"Bearer {sdk.api_key}",
        }
        given |= sdk.default_headers if as_openai else {}
        given |= {"Authorization": f"Basic {address.basic_auth}"} if address.basic_auth else {}
        self._headers = {
            name.lower(): text for name, text in given.items() if isinstance(text, str) and "Stainless" not in name
        }

    async def post(
        self, body: dict[str, Any], seconds: float, read: Callable[[int, Mapping[str, str], bytes], Read]
    ) -> Read | EndpointFailure:
        # A read time-out would start again with every byte, so the real deadline is set here.
        with anyio.move_on_after(seconds):
            try:
                # Given a stream, it leaves the Host and the length to aiohttp, which works them out in any case.
                stream = httpx2.ByteStream(to_json(body))
                request = httpx2.Request("POST", self._url, headers=self._headers, stream=stream, extensions=_TIMEOUT)
                request.read()
                response = await self._http.send(request)
            except (httpx2.HTTPError, aiohttp.ClientError, OSError, ValueError) as error:
                return _connection_failure(error)
            return read(response.status_code, response.headers, response.content)
        return EndpointFailure("timeout", f"no whole reply within {seconds:g} s")

    async def aclose(self) -> None:
        await self._http.aclose()


def _connection_failure(error: BaseException) -> EndpointFailure:
    # The transport calls every lost connection a time-out, so go by what aiohttp raised.
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return EndpointFailure("unavailable", f"no connection within {CONNECT_SECONDS} s", unreachable=True)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
        reason = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
        return EndpointFailure("unavailable", reason, unreachable=True)
    return EndpointFailure("unavailable", f"the connection broke: {error or type(error).__name__}")
