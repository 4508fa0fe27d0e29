"""One HTTP request through the openai SDK. Importing this takes a second or so."""

import json
import os
from typing import Any

import aiohttp
import anyio
import httpx2
import openai

from orchestrator_agents.models.profiles import Address
from orchestrator_agents.models.response import Completion, Failure, interpret

CONNECT_SECONDS = 4


class Transport:
    """Belongs to the event loop that first posts with it."""

    def __init__(self, address: Address, key: str) -> None:
        self._client = openai.AsyncOpenAI(
            base_url=address.url,
            api_key=key or "none",
            default_query=address.query,
            default_headers={"Authorization": f"Basic {address.basic_auth}"} if address.basic_auth else None,
            max_retries=0,
            # The SDK's timeout starts again with every byte, so `post` sets the real deadline.
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            # A prompt goes to the address that was named, and nowhere else.
            http_client=openai.DefaultAioHttpClient(follow_redirects=False),
        )

    async def post(self, body: dict[str, Any], seconds: float) -> Completion | Failure:
        content = json.dumps(body, separators=(",", ":")).encode()
        with anyio.move_on_after(seconds):
            try:
                # The typed methods cost more CPU than the rest of the call, and validate nothing.
                response = await self._client.post("/chat/completions", cast_to=httpx2.Response, content=content)
            except openai.APIStatusError as error:
                response = error.response
            except (openai.OpenAIError, httpx2.HTTPError, aiohttp.ClientError, OSError, ValueError) as error:
                return _connection_failure(error)
            return interpret(response.status_code, response.headers, response.content)
        return Failure("timeout", f"no whole reply within {seconds:g} s")

    async def aclose(self) -> None:
        await self._client.close()


def _connection_failure(error: BaseException) -> Failure:
    # The transport calls every lost connection a time-out, so go by what aiohttp raised.
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return Failure("unavailable", f"no connection within {CONNECT_SECONDS} s", unreachable=True)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
        reason = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
        return Failure("unavailable", reason, unreachable=True)
    return Failure("unavailable", f"the connection broke: {error or type(error).__name__}")
