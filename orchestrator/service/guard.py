"""What every HTTP request passes before its body is read: the host, origin, key, rate and size checks."""

import math
import re
import time
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.service.access import Keys, Principal
from orchestrator.service.problems import problem
from orchestrator_contracts.service import ServiceSettings

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_PUBLIC = re.compile(r"/|/healthz|/openapi\.json|/\.well-known/agent-card\.json|/console/.*")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(
        self, app: ASGIApp, settings: ServiceSettings, keys: Keys, local: Principal, bound_to: str | None
    ) -> None:
        """With no keys, every request is `local`'s. `bound_to` is the address, if it is on loopback."""
        self._app = app
        self._settings = settings
        self._keys = keys
        self._local = local
        self._named = {_hostname(f"//{host.rpartition('//')[2]}") for host in settings.hosts}
        # Off loopback its names can't be guessed, and a key is needed anyway.
        self._hosts: Collection[str] = (
            {*_LOOPBACK, *self._named, bound_to or "localhost"} if bound_to or self._named else ()
        )
        self._allowances: dict[str, tuple[float, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, headers = 0, Headers(scope=scope)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        async def receive_counted() -> Message:
            nonlocal size
            message = await receive()
            self._check_size(size := size + len(message.get("body", b"")))
            return message

        try:
            self._check_site(headers)
            if not _PUBLIC.fullmatch(scope["path"]):
                scope["user"] = who = self._identify(headers)
                self._count(who)
            self._check_size(int(headers.get("content-length", 0)))
        except HTTPException as refusal:
            await problem(scope["path"], refusal.status_code, refusal.detail, refusal.headers)(
                scope, receive, send_guarded
            )
        else:
            await self._app(scope, receive_counted, send_guarded)

    def _check_site(self, headers: Mapping[str, str]) -> None:
        """A page elsewhere can reach loopback from a browser, directly or by pointing its own name at it."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self._hosts and _hostname(f"//{host}") not in self._hosts:
            raise HTTPException(403, "This server does not answer to that host name. Add it to service.hosts.")
        if origin is not None and origin.lower().partition("://")[2] != host and _hostname(origin) not in self._named:
            raise HTTPException(403, "Pages from another origin can't use this server.")

    def _identify(self, headers: Mapping[str, str]) -> Principal:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        who = self._keys.find(key.strip()) if scheme.lower() == "bearer" else None
        if self._keys and not who:
            raise HTTPException(
                401, "Send a valid key, as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"}
            )
        return who or self._local

    def _count(self, who: Principal) -> None:
        """A bucket that holds a minute's requests, and refills steadily."""
        rate, now = self._settings.requests_per_minute, time.monotonic()
        left, then = self._allowances.get(who.name, (rate, now))
        left = min(rate, left + (now - then) * rate / 60)
        if left < 1:
            text = f"Over {rate:,} requests a minute (service.requests_per_minute). Slow down."
            raise HTTPException(429, text, {"Retry-After": str(math.ceil((1 - left) * 60 / rate))})
        self._allowances[who.name] = left - 1, now

    def _check_size(self, size: int) -> None:
        if size > (limit := self._settings.body_megabytes) * 2**20:
            raise HTTPException(413, f"The body is over {limit} MB (service.body_megabytes). Send less at once.")


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or "?"
    except ValueError:
        return "?"
