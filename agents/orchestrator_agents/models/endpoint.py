"""A model at an OpenAI-compatible endpoint, with the one retry policy."""

import asyncio
import random
import re
import time
from contextlib import aclosing
from importlib import import_module
from typing import TYPE_CHECKING

import anyio

from orchestrator_agents.models.profiles import OPENAI_KEY, address_for, card_for, key_advice, key_variable, profile_for
from orchestrator_agents.models.replies import make_reply
from orchestrator_agents.models.request import ANY_LIMIT, ModelRequest, build, chosen, named_in_refusal
from orchestrator_agents.models.response import Completion, EndpointFailure, interpret, interpret_vectors
from orchestrator_agents.models.traffic import Traffic, traffic_at
from orchestrator_capabilities.credentials import declare, hidden
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.model import Fault, ModelSettings, Prompt, Reply
from orchestrator_contracts.redaction import Secrets

if TYPE_CHECKING:
    from orchestrator_agents.models.transport import Transport

FIRST_DELAY = 0.25
MAX_DELAY = 8.0
MAX_RETRY_AFTER = 60.0
EMBEDDING_SECONDS = 30.0
UNREACHABLE_SECONDS = 1.0
"""How long to keep trying an address that has never answered, which is more likely wrong than busy."""

_HIDDEN = "[hidden]"
_PART_OF_A_KEY = re.compile(r"\bsk-[\w*-]{6,}")  # as providers echo one
_PASSING = ("rate_limit", "unavailable", "timeout")
_ADVICE = {
    "quota": "The account's quota or credit is spent.",
    "rate_limit": "Try later, or set a lower concurrency or requests_per_minute.",
    "unavailable": "Check the server, or try later.",
    "timeout": "Raise the model's timeout if it is just slow.",
    "overflow": "The prompt is too long: lower prompt_chars, or give the model more context.",
    "format": "It is asked again without that.",
    "rejected": "Check the model's name, profile and settings, and that the address is whole (most end in /v1).",
}
_HELD_BACK = "not sent, since the last requests all failed"


class EndpointModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.card = card_for(settings)
        self._settings = settings
        self._profile = profile_for(settings)
        self._address = address_for(settings)
        self._variable = key_variable(settings)
        self._key = declare(self._variable) if self._variable else ""
        self._secrets = Secrets()
        for secret in (self._key, *self._address.secrets):
            self._secrets.add(secret, _HIDDEN)
        self.refused: set[str] = set()
        """The modes and parameters that it has been found not to take."""
        self._transports: dict[asyncio.AbstractEventLoop, Transport] = {}

    async def prepare(self) -> None:
        await self._connected()

    async def aclose(self) -> None:
        if transport := self._transports.pop(asyncio.get_running_loop(), None):
            with anyio.CancelScope(shield=True):
                await transport.aclose()

    async def complete(self, prompt: Prompt) -> Reply:
        await self.prepare()
        started = time.monotonic()
        traffic = traffic_at(self._address.url, self._profile.concurrency)
        traffic.restrict(self._settings.concurrency, self._settings.requests_per_minute)
        self.refused = traffic.refused.setdefault(self._settings.name, self.refused)
        suspects: set[str] = set()
        faults: list[Fault] = []
        retries = 0
        while True:
            request = build(prompt, self._settings, self._profile, self.refused | suspects)
            outcome = self._key_problem() or await self._send(request, traffic)
            if isinstance(outcome, Completion):
                # Only now is it known that they were the cause. A limit that was raised for one reply says little.
                self.refused |= suspects - {ANY_LIMIT} if prompt.room > 1 else suspects
                return make_reply(self._settings, prompt, outcome, mode=request.mode, retried=faults, started=started)
            if (suspect := self._suspect(request, outcome)) and suspect not in suspects:
                suspects.add(suspect)
                faults.append(self._fault(EndpointFailure("format", outcome.message, outcome.status)))
                continue
            fault = self._fault(outcome)
            hopeless = outcome.unreachable and not traffic.reached and time.monotonic() - started > UNREACHABLE_SECONDS
            delay = None if hopeless or retries == self._settings.retries else retry_delay(outcome, retries)
            if delay is None:
                return make_reply(self._settings, prompt, fault, mode=request.mode, retried=faults, started=started)
            faults.append(fault)
            retries += 1
            await anyio.sleep(delay)

    async def ask_once(self, request: ModelRequest) -> Completion | Fault:
        """Exactly this request, with no retry and no stepping down."""
        outcome = self._key_problem() or await self._post(request)
        return self._fault(outcome) if isinstance(outcome, EndpointFailure) else outcome

    async def embed(self, texts: list[str]) -> list[list[float]]:
        """On a connection of its own, with no retry: a search has words to go by meanwhile. Raises OSError."""
        from orchestrator_agents.models.transport import Transport

        body = self._settings.extra_body | {"model": self._settings.name, "input": texts}
        seconds = self._settings.timeout or EMBEDDING_SECONDS
        async with aclosing(Transport(self._address, self._key, self._variable == OPENAI_KEY, "embeddings")) as line:
            problem = self._key_problem()
            outcome = problem if problem else await line.post(body, seconds, interpret_vectors)
        if isinstance(outcome, EndpointFailure):
            raise OSError(self._fault(outcome).detail)
        return outcome

    async def _send(self, request: ModelRequest, traffic: Traffic) -> Completion | EndpointFailure:
        async with traffic.turn():
            number = traffic.breaker.admit(self._settings.name, time.monotonic())
            if number is None:
                return EndpointFailure("unavailable", _HELD_BACK, unreachable=not traffic.reached)
            outcome = await self._post(request)
        if isinstance(outcome, EndpointFailure) and outcome.kind in ("unavailable", "timeout"):
            traffic.breaker.failed(number, time.monotonic())
        else:
            traffic.breaker.succeeded()
        traffic.reached |= isinstance(outcome, Completion) or not outcome.unreachable
        return outcome

    async def _post(self, request: ModelRequest) -> Completion | EndpointFailure:
        transport = await self._connected()
        return await transport.post(request.body, self._settings.timeout or self._profile.timeout, interpret)

    async def _connected(self) -> "Transport":
        loop = asyncio.get_running_loop()
        if loop not in self._transports:
            module = await anyio.to_thread.run_sync(import_module, "orchestrator_agents.models.transport")
            if loop not in self._transports:  # Another task may have been quicker.
                self._transports[loop] = module.Transport(self._address, self._key, self._variable == OPENAI_KEY)
        return self._transports[loop]

    def _key_problem(self) -> EndpointFailure | None:
        if not self._key and self._profile.hosted_at(self._address.host):
            return EndpointFailure("auth", "no key is set")
        if not (self._key.isascii() and self._key.isprintable()):
            return EndpointFailure("auth", "the key has a character that can't be sent")
        return None

    def _suspect(self, request: ModelRequest, failure: EndpointFailure) -> str | None:
        """What to leave out of the request, in the hope that it is then taken."""
        if failure.kind not in ("rejected", "overflow") and failure.status not in (500, 501):
            return None
        named = named_in_refusal(request, failure.complaint)
        if named in chosen(self._settings, self._profile):
            return None
        if failure.kind == "overflow":
            return named if named == ANY_LIMIT else None
        # Some servers refuse a format without saying so.
        unexplained = self._profile.name == "unknown" and failure.status in (400, 422) and request.mode != "prompt"
        return named or (request.mode if unexplained else None)

    def _fault(self, failure: EndpointFailure) -> Fault:
        said = one_line(_PART_OF_A_KEY.sub(_HIDDEN, hidden(self._secrets.clean_error(failure.message)))).rstrip(".")
        if failure.unreachable:
            detail = f"Can't reach {self._address.url} ({said}). Check that the server is running, and the address."
        else:
            status = f" (HTTP {failure.status})" if failure.status else ""
            advice = key_advice(self._settings) if failure.kind == "auth" else _ADVICE[failure.kind]
            detail = f"{self._settings.name} at {self._address.url} failed{status}: {said}. {advice}"
        return Fault(kind=failure.kind, detail=detail, status=failure.status)


def retry_delay(failure: EndpointFailure, retries: int) -> float | None:
    """Seconds to wait before trying again, or None if that would not help."""
    asked = failure.retry_after if failure.retry_after and failure.retry_after > 0 else 0
    if failure.kind not in _PASSING or asked > MAX_RETRY_AFTER:
        return None
    if failure.kind == "rate_limit" and failure.retry_after is None:
        # Most limits are by the minute, so the default four waits outlast one.
        return min(8 * FIRST_DELAY * 5.0**retries, MAX_RETRY_AFTER) * random.uniform(0.5, 1)
    return asked + min(FIRST_DELAY * 2.0**retries, MAX_DELAY) * random.uniform(0.5, 1)
