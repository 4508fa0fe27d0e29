"""One HTTP exchange, kept to the origin that it began at and bounded in size."""

import zlib
from functools import cache

import httpx

from orchestrator_capabilities.adapters.offers import MAX_REPLY_BYTES, TOO_LARGE, RemoteError
from orchestrator_contracts.errors import CapabilityError, InputError

_MAX_REDIRECTS = 5
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
tls = cache(httpx.create_ssl_context)


def origin(url: str | httpx.URL) -> tuple[str, str, int | None]:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError(f"'{url}' is not a URL that begins with http:// or https:// and a host.")
    return parsed.scheme, parsed.host, parsed.port


async def fetch(request: httpx.Request, seconds: float) -> httpx.Response:
    """A successful reply, read whole. Raises CapabilityError only if the server certainly did nothing."""
    request.headers["Accept-Encoding"] = "gzip"
    request.headers.setdefault("User-Agent", "orchestrator")
    # Connecting gives up before the call does, so that a host that is down is known to have done nothing.
    request.extensions["timeout"] = httpx.Timeout(seconds, connect=seconds / 2).as_dict()
    refusal: type[Exception] = CapabilityError
    # A client for each call: no cookie passes between runs, and no write is lost on a stale connection.
    async with httpx.AsyncClient(verify=tls()) as client:
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                response = await client.send(request, stream=True)
                reply = await _read(response)
            except (httpx.HTTPError, zlib.error) as error:
                kind = refusal if isinstance(error, _NEVER_SENT) else RemoteError
                raise kind(f"{type(error).__name__}: {str(error) or 'no reply'}") from None
            if reply.is_success:
                return reply
            if not response.next_request:
                kind = refusal if reply.is_client_error else RemoteError
                raise kind(f"HTTP {reply.status_code} {reply.reason_phrase}: {reply.text}".removesuffix(": "))
            request = _redirected(request, response.next_request, response.status_code)
            refusal = RemoteError  # the server may have acted before it redirected
    raise RemoteError("too many redirects")


def _redirected(sent: httpx.Request, following: httpx.Request, status: int) -> httpx.Request:
    if (following.url.scheme, following.url.host, following.url.port) != origin(sent.url):
        raise RemoteError(f"a redirect to {following.url.scheme}://{following.url.netloc.decode()} was not followed")
    if following.method != sent.method and status != httpx.codes.SEE_OTHER:
        # The GET would succeed, and pass for the write.
        raise RemoteError(f"a redirect ({status}) was not followed, as it would turn the {sent.method} into a GET")
    return following


async def _read(response: httpx.Response) -> httpx.Response:
    """Unpacked here, since httpx would inflate each chunk with no bound."""
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise RemoteError(TOO_LARGE)
    content = bytes(body)
    if content and response.headers.get("content-encoding", "identity") != "identity":
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        content = unpacker.decompress(content, MAX_REPLY_BYTES + 1)
        if len(content) > MAX_REPLY_BYTES or not unpacker.eof or unpacker.unused_data:
            raise RemoteError(TOO_LARGE if len(content) > MAX_REPLY_BYTES else "the compressed reply is damaged")
    kind = [(name, value) for name, value in response.headers.raw if name.lower() == b"content-type"]
    return httpx.Response(response.status_code, headers=kind, content=content)
