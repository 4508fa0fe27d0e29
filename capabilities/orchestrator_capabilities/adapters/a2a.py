"""A remote agent, through the A2A SDK's client: what its card says, and the four calls that work one of its tasks."""

import logging
import math
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import takewhile
from typing import Any

import anyio
import httpx
from a2a import types as a2a
from a2a.client import A2ACardResolver, A2AClientError, Client, ClientConfig, ClientFactory
from a2a.helpers import get_message_text
from a2a.utils.errors import A2AError, InternalError, InvalidAgentResponseError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.fetching import fetch, origin
from orchestrator_capabilities.adapters.offers import Offer, Remote, RemoteError, adopt
from orchestrator_capabilities.adapters.settings import A2aSettings, AdapterSettings
from orchestrator_capabilities.capability import Capability, Output
from orchestrator_capabilities.credentials import describe
from orchestrator_contracts.base import Json, JsonObject, Schema
from orchestrator_contracts.canonical import digest, one_line, to_text
from orchestrator_contracts.errors import CapabilityError
from orchestrator_contracts.remote import Progress

_CARD_SECONDS = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_MAY_HAVE_ACTED = (A2AClientError, InternalError, InvalidAgentResponseError)
_ASSIGNMENT: Schema = {
    "type": "object",
    "properties": {"message": {"type": "string"}, "inputs": {"type": "object"}},
    "required": ["message"],
    "additionalProperties": False,
}


class RemoteAgent(httpx.AsyncBaseTransport):
    """It is its client's transport too, so that whatever the card says, every request goes to the configured origin."""

    def __init__(self, name: str, settings: A2aSettings, environment: Environment) -> None:
        self._name, self._settings, self._environment = name, settings, environment
        self._url = environment.expand(settings.url).removesuffix("/.well-known/agent-card.json")
        self._origin, self._address = origin(self._url), digest(self._url)[:16]
        self._headers = environment.headers(settings)
        self.description = settings.description
        self.calls = self._calls()

    def _calls(self) -> list[Capability]:
        """The operator's settings are for the message that begins a task. The rest only see that task through."""

        def made(call: Callable[..., Awaitable[Output]], schema: Schema, settings: AdapterSettings) -> Capability:
            remote = Remote(schema, call, address=self._url)
            offer = Offer(self._name, "", settings is not self._settings, lambda: remote)
            return adopt([offer], self._name, settings, self._environment)[0]

        def step(name: str, call: Callable[..., Awaitable[Output]], **changes: Any) -> Capability:
            read = made(call, {"type": "object", "additionalProperties": True}, AdapterSettings.model_validate({}))
            return replace(read, manual=read.manual.model_copy(update={"name": f"{self._name}.{name}"}), **changes)

        return [
            made(self._begin, _ASSIGNMENT, self._settings),
            step("status", self._status, timeout=math.inf),
            # The gate never repeats an undeclared call by itself, and doesn't list it as an effect of its own.
            step("answer", self._answer, timeout=math.inf, undeclared=True),
            step("cancel", self._cancel, timeout=min(self._settings.timeout, 10)),
        ]

    async def read_card(self) -> None:
        try:
            with anyio.fail_after(_CARD_SECONDS):
                async with self._connected() as (_, card):
                    texts = [card.description, *(f"{skill.name}: {skill.description}" for skill in card.skills)]
        except (CapabilityError, TimeoutError) as error:
            logging.getLogger("orchestrator").warning("[a2a.%s] is not available: %s", self._name, describe(error))
        else:
            said = one_line(self._environment.secrets.clean(" ".join(texts)), 600)
            self.description = f"A remote agent, in its own words: {to_text(said)}"

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if (request.url.scheme, request.url.host, request.url.port) != self._origin:
            elsewhere = f"{request.url.scheme}://{request.url.netloc.decode()}"
            raise CapabilityError(
                f"Its card points to {elsewhere}, so nothing was sent. If that is right, set url to it."
            )
        return await fetch(request, self._settings.timeout)

    @asynccontextmanager
    async def _connected(self, address: Json = None) -> AsyncIterator[tuple[Client, a2a.AgentCard]]:
        if address not in (None, self._address):
            raise CapabilityError("Its address has changed since the task was sent.")
        async with httpx.AsyncClient(transport=self, headers=self._headers) as http:
            config = ClientConfig(False, True, http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
            try:
                card = await A2ACardResolver(http, self._url).get_agent_card()
                client = ClientFactory(config).create(card)
            except Exception as error:  # whatever it is, no message has gone out
                raise CapabilityError(f"The card of {self._name} can't be read: {describe(error)}") from None
            try:
                yield client, card
            except A2AError as error:
                kind = RemoteError if isinstance(error, _MAY_HAVE_ACTED) else CapabilityError
                raise kind(f"{self._name} replied: {error}") from error

    async def _begin(self, params: JsonObject, _: str, key: str | None) -> Output:
        # As text, since many agents read nothing else, and a data part rounds long numbers.
        inputs = f"\n\nInputs, as JSON: {to_text(params['inputs'])}" if params.get("inputs") else ""
        return await self._send(f"{params['message']}{inputs}", key)

    async def _answer(self, params: JsonObject, *_: object) -> Output:
        asked = Progress.model_validate(params["to"])
        now = await self._poll(asked, lambda _: True)
        if now.differs_from(asked):  # it no longer asks that
            return _output(now)
        return await self._send(str(params["message"]), None, asked)

    async def _status(self, params: JsonObject, *_: object) -> Output:
        seen = Progress.model_validate(params)
        return _output(await self._poll(seen, lambda now: now.differs_from(seen)))

    async def _cancel(self, params: JsonObject, *_: object) -> Output:
        async with self._connected(params["address"]) as (client, _card):
            try:
                task = await client.cancel_task(a2a.CancelTaskRequest(id=str(params["task"])))
            except (A2AError, CapabilityError):  # it may have ended meanwhile
                task = await client.get_task(a2a.GetTaskRequest(id=str(params["task"])))
        return _output(self._progress(task))

    async def _send(self, text: str, key: str | None, asked: Progress | None = None) -> Output:
        message = a2a.Message(role=a2a.Role.ROLE_USER, message_id=key or uuid.uuid4().hex, parts=[a2a.Part(text=text)])
        if asked:
            message.task_id, message.context_id = asked.task, asked.context
        async with self._connected() as (client, _):
            (reply,) = [each async for each in client.send_message(a2a.SendMessageRequest(message=message))]
        if reply.HasField("task"):
            return _output(self._progress(reply.task))
        said = a2a.TaskStatus(state=a2a.TaskState.TASK_STATE_COMPLETED, message=reply.message)
        return _output(asked or self._progress(a2a.Task(status=said)))

    async def _poll(self, seen: Progress, is_awaited: Callable[[Progress], bool]) -> Progress:
        """The agent may be away for as long as `timeout`, as when it restarts."""
        heard, pause = anyio.current_time(), _FIRST_PAUSE
        while True:
            try:
                async with self._connected(seen.address) as (client, _):
                    while not is_awaited(
                        now := self._progress(await client.get_task(a2a.GetTaskRequest(id=seen.task)))
                    ):
                        heard = anyio.current_time()
                        await anyio.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE))
                    return now
            except (CapabilityError, RemoteError) as error:
                is_lost = isinstance(error.__cause__, TaskNotFoundError) or seen.address != self._address
                if is_lost or anyio.current_time() - heard > self._settings.timeout:
                    raise
            await anyio.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE))

    def _progress(self, task: a2a.Task) -> Progress:
        status = task.status
        found = [value for artifact in task.artifacts for value in _values(artifact, "")]
        # What it said before our last message was a question, and no result.
        latest = [status.message, *takewhile(lambda each: each.role == a2a.Role.ROLE_AGENT, reversed(task.history))]
        found = found or next(filter(None, (_values(each, "\n") for each in latest)), [])
        is_done = status.state == a2a.TaskState.TASK_STATE_COMPLETED
        return Progress(
            address=self._address,
            task=task.id,
            context=task.context_id,
            state=a2a.TaskState.Name(status.state).removeprefix("TASK_STATE_").lower(),
            time=status.timestamp.ToJsonString(),
            message=status.message.message_id,
            said=get_message_text(status.message) or " ".join(map(to_text, _values(status.message, ""))),
            result=(found[0] if len(found) == 1 else found or None) if is_done else None,
        )


def json_of(data: Message) -> Any:
    """Protobuf has only floats, so whole numbers are made whole again."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: restored(each) for name, each in sorted(value.items())}
        if isinstance(value, list):
            return list(map(restored, value))
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value

    return restored(MessageToDict(data))


def _values(holder: a2a.Artifact | a2a.Message, between: str) -> list[Json]:
    """Its text as one, since an artifact's comes in chunks; then its data and files. No link is followed."""
    text = between.join(part.text for part in holder.parts if part.text)
    others = (part for part in holder.parts if not part.HasField("text"))
    return [text] * bool(text) + [json_of(part.data if part.HasField("data") else part) for part in others]


def _output(progress: Progress) -> Output:
    return Output(progress.model_dump(exclude_defaults=True), operands=[])
