"""OpenAI's chat API over runs. Each reply ends by naming its run, and that is how a chat's history is recognised."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from weakref import WeakValueDictionary

from fastapi import APIRouter, Header, Request
from fastapi.responses import StreamingResponse

from orchestrator.display.markdown import inert, inert_answer
from orchestrator.display.runs import note_text, question_text, set_off, source_text
from orchestrator.journal.listing import RunFilter
from orchestrator.journal.rows import ListedRun
from orchestrator.service.access import Principal
from orchestrator.service.operations import Service
from orchestrator.service.problems import documented
from orchestrator.service.routes import MAX_WAIT, IdempotencyKey, Serving, Who
from orchestrator_contracts import chat as wire
from orchestrator_contracts.canonical import clean_text, digest, one_line, to_text
from orchestrator_contracts.errors import Conflict, InputError, NotFound, OrchestratorError
from orchestrator_contracts.people import Answer
from orchestrator_contracts.request import MAX_TEXT
from orchestrator_contracts.results import ACTIVE, Run
from orchestrator_contracts.service import Submission

_PLANNER = "orchestrator"
_LAST_LINE = re.compile(r"Run (?P<run>[0-9a-f]{16}): \w+\.(?: Reply to answer (?P<question>(?P=run)-\w+)\.)?")
_NOT_A_REQUEST = (
    "This is a chat UI's own task, such as a title, so no run was started. Give those tasks another model. "
    "If you pasted a reply into a new chat, leave out its last line, which names the run."
)
_KEEP_ALIVE_SECONDS = 5
_RETRY_WINDOW = timedelta(hours=1)
_SOURCES_SHOWN = 30
_accepting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
"""A retry must not overtake a first try that is still on its way to the disk."""


def _documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    meanings = documented(*statuses)
    return {
        status: {"description": each["description"], "model": wire.ChatProblem} for status, each in meanings.items()
    }


router = APIRouter(prefix="/v1", responses=_documented(401, 403, 413, 422, 429, 503))
_NO_MODEL: dict[int | str, dict[str, Any]] = {404: {"description": "No such model", "model": wire.ChatProblem}}


@router.get("/models")
async def list_models(service: Serving, _: Who) -> wire.ChatModels:
    """`orchestrator` plans. `orchestrator/NAME` gives the whole request to one specialist."""
    names = [_PLANNER, *(f"{_PLANNER}/{specialist.name}" for specialist in await service.specialists())]
    return wire.ChatModels(data=[wire.ChatModel(id=name) for name in names])


@router.get("/models/{model:path}", responses=_NO_MODEL)
async def get_model(model: str, service: Serving, who: Who) -> wire.ChatModel:
    if model != _PLANNER and model not in [each.id for each in (await list_models(service, who)).data]:
        raise NotFound(f"There is no model '{model[:100]}'. Use '{_PLANNER}', or another from /v1/models.")
    return wire.ChatModel(id=model)


@router.post(
    "/chat/completions",
    response_model=wire.ChatCompletion,
    responses={200: {"content": {"text/event-stream": {}}}} | _NO_MODEL | _documented(400, 409),
)
async def complete_chat(
    chat: wire.ChatRequest,
    service: Serving,
    who: Who,
    request: Request,
    idempotency_key: IdempotencyKey = None,
    x_stainless_retry_count: Annotated[int, Header(include_in_schema=False)] = 0,
    x_openwebui_task: Annotated[str, Header(include_in_schema=False)] = "",
) -> wire.ChatCompletion | StreamingResponse:
    """Run the last message, as OpenAI's clients ask. Needs the role `submit`, and never approves anything."""
    who.require("submit", "chat")
    await get_model(chat.model, service, who)
    if x_openwebui_task or _is_about_a_chat(chat.messages):
        raise InputError(_NOT_A_REQUEST)
    who = service.acting_for(who, _caller(chat))
    fingerprint = digest([who.owner, chat.model, [clean_text(message.text) for message in chat.messages]])[:16]
    async with _accepting.setdefault(fingerprint, asyncio.Lock()):
        run_id = await _accept(service, who, chat, fingerprint, idempotency_key, x_stainless_retry_count > 0)
    console = str(request.base_url)
    if chat.stream:
        events = _stream(service, who, await service.get(who, run_id), chat, console)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
    return _completion(await service.get(who, run_id, MAX_WAIT), chat.model, console)


async def _accept(
    service: Service, who: Principal, chat: wire.ChatRequest, fingerprint: str, key: str | None, is_retry: bool
) -> str:
    text = service.clean(_request_text(chat.messages[-1]))  # as the journal has it
    previous, question_id = await _previous_turn(service, who, chat.messages)
    if previous and question_id and await _answers(service, who, previous.id, question_id, text):
        return str(previous.id)
    continued: str | None = previous.conversation if previous else None
    stem = continued or f"chat-{fingerprint}-"
    if is_retry and key is None:
        # OpenAI's clients send no key with a retry. The journal is asked, since this server may have just restarted.
        alike = RunFilter(conversation=continued, words=" ".join(text.split())[:200])
        for run in (await service.runs(who, alike, 50, None)).runs:
            if (previous and run.run_id == previous.id) or datetime.now(UTC) - run.created > _RETRY_WINDOW:
                break
            if (run.conversation or "").startswith(stem) and run.request == one_line(text):
                return run.run_id
    # Chats that begin alike must not share a conversation.
    conversation = continued or stem + digest(key or secrets.token_hex())[:12]
    specialist = chat.model.partition("/")[2] or None
    follows = previous.id if previous and continued else None  # an older turn, if the user went back to edit one
    sent = Submission(
        request=text, specialist=specialist, conversation=conversation, follows=follows, caller=_caller(chat)
    )
    return await service.submit(who, sent, key)


def _is_about_a_chat(messages: list[wire.ChatMessage]) -> bool:
    """A UI asks for a title or suggestions by quoting a chat in a new one. A run could do what the quote asks again."""
    is_new = all(message.role != "assistant" for message in messages)
    return is_new and any(map(_LAST_LINE.fullmatch, messages[-1].text.splitlines()))


def _caller(chat: wire.ChatRequest) -> dict[str, str]:
    user = chat.safety_identifier or chat.user
    return {"user": clean_text(user)} if user else {}


async def _answers(service: Service, who: Principal, run_id: str, question_id: str, text: str) -> bool:
    """False if the question was closed in another way than by this request, or its first try."""
    try:
        await service.respond(who, [question_id], "answered", text)
    except Conflict:
        given = (await service.in_thread(service.store.posted, run_id)).get(question_id)
        return isinstance(given, Answer) and (given.by, str(given.value).strip()) == (who.name, text.strip())
    return True


def _request_text(message: wire.ChatMessage) -> str:
    if other := next((part for part in message.parts if part.type != "text"), None):
        raise InputError(f"Only text can be read here, not '{other.type[:50]}'. POST /v1/runs takes files.")
    if message.role != "user" or not 0 < len(message.text) <= MAX_TEXT:
        raise InputError(f"The last message must be the user's request, in 1 to {MAX_TEXT:,} characters.")
    return clean_text(message.text)


async def _previous_turn(
    service: Service, who: Principal, messages: list[wire.ChatMessage]
) -> tuple[ListedRun | None, str | None]:
    """The run behind our latest reply, if it is this owner's; and the clarification that the reply asked for."""
    last_lines = (each.text.rpartition("\n")[2] for each in reversed(messages) if each.role == "assistant")
    if named := next(filter(None, map(_LAST_LINE.fullmatch, last_lines)), None):
        with suppress(NotFound):
            return await service.find(who, named["run"]), named["question"]
    return None, None


def _completion(run: Run, model: str, console: str) -> wire.ChatCompletion:
    used = run.usage
    return wire.ChatCompletion(
        id=f"chatcmpl-{run.run_id}",
        created=int(run.created.timestamp()),
        model=model,
        choices=[wire.ChatChoice(message=wire.ChatReply(content=_reply_text(run, console)))],
        usage=wire.ChatUsage(
            prompt_tokens=used.input_tokens, completion_tokens=used.output_tokens, total_tokens=used.total_tokens
        ),
        run_id=run.run_id,
    )


def _reply_text(run: Run, console: str) -> str:
    asked = next((question for question in run.pending if question.kind == "clarification"), None)
    sources = [f"- {inert(source_text(source))}" for source in run.sources[:_SOURCES_SHOWN]]
    sections = [
        set_off(inert_answer(run.answer) if run.parts else inert(run.answer), ">", laid_out=bool(run.parts)),
        "\n".join(["Sources", *sources]) if sources else "",
        *(inert(note_text(notice)) for notice in run.notices),
        *(
            f"{inert(question_text(question))}\n\nChat can't approve. Settle it in the inbox at {console}"
            for question in run.pending
            if question.kind != "clarification"
        ),
        set_off(inert(asked.text), ">") if asked else "",
        f"The run has not ended yet. Follow it at {console}" if run.status in ACTIVE else "",
        f"Run {run.run_id}: {run.status}." + (f" Reply to answer {asked.id}." if asked else ""),
    ]
    return "\n\n".join(filter(None, sections))


async def _stream(
    service: Service, who: Principal, run: Run, chat: wire.ChatRequest, console: str
) -> AsyncIterator[str]:
    """The answer comes in one piece, since code merges it only at the end."""
    common = _completion(run, chat.model, console).model_dump(exclude={"choices", "usage"})

    def chunk(**fields: object) -> str:
        return f"data: {to_text(common | {'object': 'chat.completion.chunk'} | fields)}\n\n"

    def piece(finish_reason: str | None = None, **delta: str) -> str:
        return chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    yield piece(role="assistant", content="")
    try:
        while run.status in ACTIVE and not service.closing:
            yield ": working\n\n"
            run = await service.get(who, run.run_id, _KEEP_ALIVE_SECONDS)
    except OrchestratorError:  # its text may name the database
        yield chunk(error={"message": f"Run {run.run_id} can't be read now. See {console}", "type": "server_error"})
        return
    whole = _completion(run, chat.model, console)
    yield piece(content=whole.choices[0].message.content) + piece("stop")
    if chat.stream_options and chat.stream_options.include_usage:
        yield chunk(choices=[], usage=whole.usage.model_dump())
    yield "data: [DONE]\n\n"
