"""Runs as A2A tasks, through the SDK's server. The caller is an agent, so it can't approve anything."""

import base64
import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, NoReturn

from a2a import types as a2a
from a2a.helpers import new_data_part, new_text_part
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler, validate_request_params
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import DefaultServerCallContextBuilder, create_jsonrpc_routes
from a2a.utils import errors
from google.protobuf.json_format import ParseDict
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from orchestrator.service.operations import Overloaded, Service
from orchestrator.telemetry.log import trouble
from orchestrator_capabilities.adapters.a2a import json_of
from orchestrator_capabilities.credentials import report
from orchestrator_contracts.base import explain
from orchestrator_contracts.canonical import digest, plain, to_text
from orchestrator_contracts.errors import Conflict, Forbidden, InputError, NotFound
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.results import ACTIVE, ENDED, Run
from orchestrator_contracts.service import Submission

_ABOUT = "Answers requests of several parts about its tables and documents, with sources, and has work done."
_STATES = {"queued": "SUBMITTED", "running": "WORKING", "completed": "COMPLETED", "cancelled": "CANCELED"}
_OPTIONS = ("plan", "specialist", "output", "caller")
# The SDK's client gives up after 5 seconds of silence.
_WAIT_SECONDS = 3


def routes(service: Service, has_keys: bool) -> list[Route]:
    logging.getLogger("a2a").setLevel(logging.CRITICAL)  # it logs each bad request, with the caller's text
    handler = _Handler(service, has_keys)

    async def card(request: Request) -> JSONResponse:
        """It needs no key, so a server with keys names its specialists only in the extended card."""
        return JSONResponse(agent_card_to_dict(await handler.card(str(request.base_url), not has_keys)))

    rpc = create_jsonrpc_routes(handler, "/a2a", _Contexts(), enable_v0_3_compat=True)
    return [Route("/.well-known/agent-card.json", card), *rpc]


class _Contexts(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state.update(who=request.user, url=str(request.base_url))
        return context


class _Handler(RequestHandler):
    def __init__(self, service: Service, has_keys: bool) -> None:
        self._service = service
        self._has_keys = has_keys

    async def card(self, url: str, in_full: bool) -> a2a.AgentCard:
        specialists = {each.name: each.description for each in await self._service.specialists()} if in_full else {}
        skills = {"orchestrator": "Plans a request, and merges what its specialists find."} | specialists
        card = a2a.AgentCard(
            name="Orchestrator",
            description=_ABOUT,
            version=version("orchestrator"),
            supported_interfaces=[
                a2a.AgentInterface(url=f"{url}a2a", protocol_binding="JSONRPC", protocol_version=each)
                for each in ("1.0", "0.3")
            ],
            capabilities=a2a.AgentCapabilities(streaming=True, extended_agent_card=True),
            default_input_modes=["text/plain", "application/json"],
            default_output_modes=["text/plain", "application/json"],
            skills=[a2a.AgentSkill(id=name, name=name, description=text, tags=[name]) for name, text in skills.items()],
        )
        if self._has_keys:
            card.security_schemes["key"].http_auth_security_scheme.scheme = "bearer"
            card.security_requirements.add().schemes.get_or_create("key")
        return card

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> a2a.AgentCard:
        with _as_a2a_errors():
            return await self.card(context.state["url"], True)

    @validate_request_params
    async def on_message_send(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> a2a.Task:
        run = await self._accept(params, context)
        while run.status in ACTIVE and not (params.configuration.return_immediately or self._service.closing):
            run = await self._get(run.run_id, context, _WAIT_SECONDS)
        return _task(run)

    @validate_request_params
    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async for event in self._events(await self._accept(params, context), context):
            yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        if (run := await self._get(params.id, context)).status in ENDED:
            raise errors.UnsupportedOperationError("That task has ended. Get it instead.")
        async for event in self._events(run, context):
            yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        return _task(await self._get(params.id, context))

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: ServerCallContext) -> a2a.Task:
        with _as_a2a_errors(errors.TaskNotCancelableError):
            await self._service.cancel(context.state["who"], params.id)
        return _task(await self._get(params.id, context, _WAIT_SECONDS))

    async def on_list_tasks(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("Tasks are not listed here. GET /v1/runs lists them.")

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _accept(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> Run:
        """A message's id is its key, so one that is sent again starts no run and answers no further question."""
        message, service, who = params.message, self._service, context.state["who"]
        key = f"a2a-{digest(message.message_id)[:24]}"
        if any(part.url or (part.HasField("raw") and message.task_id) for part in message.parts):
            raise errors.ContentTypeNotSupportedError("Send a file's content, not its URL, in a task's first message.")
        texts = (to_text(json_of(part.data)) if part.HasField("data") else part.text for part in message.parts)
        text = "\n\n".join(filter(None, texts))
        with _as_a2a_errors():
            if not message.task_id:
                return await service.get(who, await service.submit(who, _submission(params, text, key), key))
            run = await service.get(who, message.task_id)
            if message.context_id not in ("", run.conversation or run.run_id):
                raise InputError("That task belongs to another context. Leave the context id out.")
            given = (await service.in_thread(service.store.posted, run.run_id)).values()
            if not any(isinstance(each, Answer) and each.comment == key for each in given):
                if not (asked := _clarification(run)):
                    raise Conflict("That task awaits no answer from you. Send a new request with no task id.")
                await service.respond(who, [asked.id], "answered", text, key)
            return await service.get(who, run.run_id)

    async def _get(self, run_id: str, context: ServerCallContext, wait: float = 0) -> Run:
        with _as_a2a_errors():
            return await self._service.get(context.state["who"], run_id, wait)

    async def _events(self, run: Run, context: ServerCallContext) -> AsyncGenerator[Event]:
        yield _task(run)
        while run.status in ACTIVE and not self._service.closing:
            task = _task(run := await self._get(run.run_id, context, _WAIT_SECONDS))
            ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
            for artifact in task.artifacts:
                yield a2a.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
            yield a2a.TaskStatusUpdateEvent(status=task.status, **ids)


def _submission(params: a2a.SendMessageRequest, text: str, key: str) -> Submission:
    options = json_of(params.message.metadata) | json_of(params.metadata)
    attached = (part for part in params.message.parts if part.HasField("raw"))
    files = [{"name": part.filename, "base64": base64.b64encode(part.raw).decode()} for part in attached]
    fields = {"request": text, "conversation": params.message.context_id or key, "files": files}
    sent = Submission.model_validate(fields | {name: options[name] for name in _OPTIONS if name in options})
    return sent.model_copy(update={"caller": sent.caller | {"tenant": params.tenant}}) if params.tenant else sent


def _clarification(run: Run) -> Question | None:
    return next((each for each in run.pending if each.kind == "clarification" and run.status == "waiting"), None)


@contextmanager
def _as_a2a_errors(conflict: type[errors.A2AError] = errors.UnsupportedOperationError) -> Iterator[None]:
    try:
        yield
    except (Forbidden, Overloaded) as error:  # the protocol leaves these to HTTP
        raise HTTPException(403 if isinstance(error, Forbidden) else 429, report(error)) from None
    except ValidationError as error:
        raise errors.InvalidParamsError("; ".join(explain(error))) from None
    except InputError as error:
        kinds: dict[type, type[errors.A2AError]] = {NotFound: errors.TaskNotFoundError, Conflict: conflict}
        raise kinds.get(type(error), errors.InvalidParamsError)(report(error)) from None
    except Exception as error:  # its text may name the database or a path
        trouble("request failed", error, path="/a2a")
        raise errors.InternalError("The server can't do that now. Try again; its log has the cause.") from None


@_as_a2a_errors()
def _task(run: Run) -> a2a.Task:
    """A run that is only partly answered has failed, so that no caller takes it for whole."""
    state, name, text = _STATES.get(run.status, "FAILED"), "end", "\n".join([*run.gaps, *run.notices])
    if asked := _clarification(run):
        state, name, text = "INPUT_REQUIRED", asked.id, asked.text
    elif run.status == "waiting":
        state, name = "AUTH_REQUIRED", run.pending[0].id
        text = f"A person must settle {', '.join(each.id for each in run.pending)} in this server's inbox."
    task = a2a.Task(id=run.run_id, context_id=run.conversation or run.run_id, status={"state": f"TASK_STATE_{state}"})
    if text and run.status not in ACTIVE:
        said = {"messageId": f"{run.run_id}/{name}", "taskId": task.id, "contextId": task.context_id}
        ParseDict(said | {"role": "ROLE_AGENT", "parts": [{"text": text}]}, task.status.message)
    if run.status in ENDED:
        sources = {"sources": plain(run.sources)}
        task.artifacts.add(artifact_id="answer", name="answer", parts=[new_text_part(run.answer)], metadata=sources)
        for name, data in {"output": run.output, "effects": plain(run.effects) or None}.items():
            if data is not None:
                task.artifacts.add(artifact_id=name, name=name, parts=[new_data_part(data, "application/json")])
    return task
