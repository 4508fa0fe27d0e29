"""The HTTP API. A route's docstring is its description in the OpenAPI document."""

from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response, Security
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent

from orchestrator.journal.exports import export_lines
from orchestrator.journal.filters import EffectFilter, MessageFilter
from orchestrator.journal.listing import RunFilter
from orchestrator.service.access import Principal
from orchestrator.service.operations import Service
from orchestrator.service.problems import documented
from orchestrator_contracts import service as wire
from orchestrator_contracts.calls import Outcome
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.errors import NotFound, OrchestratorError, pairs
from orchestrator_contracts.people import Answer, Cancel
from orchestrator_contracts.results import ACTIVE, Run, RunStatus

MAX_WAIT = 3_600
_MAX_SEQ = 2**31 - 1


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _who(request: Request, _: Annotated[object, Security(HTTPBearer(auto_error=False))]) -> Principal:
    """The guard has checked the key. The scheme is here for the document."""
    who: Principal = request.scope["user"]
    return who


Serving = Annotated[Service, Depends(_service)]
Who = Annotated[Principal, Depends(_who)]


async def _visible(run_id: str, service: Serving, who: Who) -> str:
    await service.find(who, run_id)
    return run_id


VisibleRun = Annotated[str, Depends(_visible)]
Wait = Annotated[float, Query(ge=0, le=MAX_WAIT, description="Seconds to wait for the run to end or need a person.")]
After = Annotated[int, Query(ge=0, le=_MAX_SEQ, description="Only messages with a higher `seq`.")]
Payloads = Annotated[bool, Query(description="False leaves them out, and keeps the summaries.")]
Text = Annotated[str, Query(max_length=200)]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="The same key gives the same run, and starts no other."),
]

router = APIRouter(prefix="/v1", responses=documented(401, 403, 413, 422, 429, 503))
_OF_A_RUN = documented(404, 409)
_ACCEPTED: dict[str, Any] = {
    "status_code": 202,
    "response_description": "On disk, and under way",
    "responses": {200: {"model": Run, "description": "It ended, or needs a person, within `wait`"}}
    | documented(400)
    | _OF_A_RUN,
}


async def _accepted(service: Service, who: Principal, run_id: str, wait: float, response: Response) -> Run:
    run = await service.get(who, run_id, wait)
    response.status_code = 200 if wait and run.status not in ACTIVE else 202
    response.headers["Location"] = f"/v1/runs/{run_id}"
    return run


@router.post("/runs", **_ACCEPTED)
async def submit(
    submission: wire.Submission,
    service: Serving,
    who: Who,
    response: Response,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Start a run. Needs the role `submit`."""
    return await _accepted(service, who, await service.submit(who, submission, idempotency_key), wait, response)


@router.get("/runs")
async def list_runs(
    service: Serving,
    who: Who,
    status: Annotated[list[RunStatus], Query(default_factory=list)],
    param: Annotated[
        list[Text], Query(default_factory=list, max_length=20, description="NAME=VALUE, of a side effect.")
    ],
    action: Text = "",
    outcome: Outcome | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    conversation: Text = "",
    by: Text = "",
    search: Annotated[str, Query(max_length=200, description="Words in the start of the request, or of an id.")] = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Text = "",
) -> wire.RunPage:
    """The runs that this key can see, newest first."""
    matching = RunFilter(set(status), clean_text(conversation) or None, clean_text(by) or None, clean_text(search))
    effect = EffectFilter(clean_text(action), pairs(list(map(clean_text, param)), "param"), outcome)
    matching = replace(matching, since=since, until=until, effect=effect)
    return await service.runs(who, matching, limit, cursor)


@router.get("/runs/{run_id}", responses=_OF_A_RUN)
async def get_run(run_id: str, service: Serving, who: Who, wait: Wait = 0) -> Run:
    return await service.get(who, run_id, wait)


@router.post("/runs/{run_id}/cancel", **_ACCEPTED)
async def cancel(run_id: str, service: Serving, who: Who, response: Response, wait: Wait = 0) -> Run:
    """Stop a run of your own; or any, with the role `approve`. A side effect that is under way is let finish."""
    return await _accepted(service, who, await service.cancel(who, run_id), wait, response)


@router.post("/runs/{run_id}/fork", **_ACCEPTED)
async def fork(
    run_id: str,
    service: Serving,
    who: Who,
    response: Response,
    order: wire.ForkOrder | None = None,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Run an ended run of your own again, as a new run. It inherits no approvals."""
    forked = await service.fork(who, run_id, order.task if order else None, idempotency_key)
    return await _accepted(service, who, forked, wait, response)


@router.get("/runs/{run_id}/files", responses=_OF_A_RUN)
async def list_files(run_id: VisibleRun, service: Serving) -> list[str]:
    """The names of its uploads, with those that it keeps from earlier turns."""
    store = service.store  # a turn whose request was erased may still have files of its own
    return await service.in_thread(lambda: list((store.request(run_id) or store.enclosures(run_id, None)).uploads))


@router.get("/runs/{run_id}/decisions", responses=_OF_A_RUN)
async def list_decisions(run_id: VisibleRun, service: Serving) -> dict[str, Answer | Cancel]:
    """Each answer by its question's id, and any `cancel`, from the moment that it is accepted."""
    posted = await service.in_thread(service.store.posted, run_id)
    return {name: item for name, item in posted.items() if isinstance(item, Answer | Cancel)}


@router.get("/runs/{run_id}/messages", responses=_OF_A_RUN)
async def list_messages(
    run_id: VisibleRun,
    service: Serving,
    who: Who,
    task: Text = "",
    agent: Text = "",
    kind: Text = "",
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1_000,
    payloads: Payloads = True,
) -> wire.EventPage:
    """Who told whom what. Without the role `audit`, only plans, results, questions and answers."""
    wanted = MessageFilter(task or None, agent or None, kind or None)
    return await service.events(who, run_id, after, payloads).page(limit, wanted)


@router.get("/runs/{run_id}/messages/{seq}", responses=_OF_A_RUN)
async def get_message(run_id: VisibleRun, seq: Annotated[int, Path(ge=1)], service: Serving, who: Who) -> wire.Event:
    page = await service.events(who, run_id, 0).page(1, lambda entry: entry.seq == seq)
    if not page.messages:
        raise NotFound(f"Run {run_id} has no message {seq} that this key can see.")
    return page.messages[0]


@router.get("/runs/{run_id}/events", response_class=EventSourceResponse, responses=_OF_A_RUN)
async def stream_events(
    run_id: VisibleRun,
    service: Serving,
    who: Who,
    after: After = 0,
    payloads: Payloads = True,
    last_event_id: Annotated[int, Header(ge=0, le=_MAX_SEQ)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """The same messages as they are stored, each with its `seq` as the event's id. It closes when the run ends."""
    try:
        async for event in service.events(who, run_id, max(after, last_event_id), payloads).follow(service.waiting):
            yield ServerSentEvent(raw_data=event.model_dump_json(), id=str(event.seq))
    except OrchestratorError:
        return  # the client reconnects, and is then told why


@router.get("/runs/{run_id}/verify", responses=_OF_A_RUN)
async def verify(
    run_id: VisibleRun,
    service: Serving,
    head: Annotated[str, Query(max_length=200, description="A head that you kept, which must be in the chain.")] = "",
) -> wire.Verification:
    """Check that no message was altered, removed or reordered, and say who signed."""
    return await service.in_thread(lambda: service.records.check(run_id, head=head or None))


class _JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"


@router.get("/runs/{run_id}/export", response_class=_JsonLines, responses=_OF_A_RUN)
async def export(run_id: VisibleRun, service: Serving, who: Who) -> _JsonLines:
    """The whole record, as a file for `orchestrator verify` and `replay`. Needs the role `audit`."""
    who.require("audit", "export a run")
    text = await service.in_thread(lambda: "".join(export_lines(service.records.examined(run_id))))
    return _JsonLines([text], headers={"Content-Disposition": f'attachment; filename="{run_id}.jsonl"'})


@router.get("/inbox")
async def inbox(service: Serving, who: Who) -> list[wire.InboxItem]:
    """All that waits for a person in the runs that this key can see, oldest first."""
    return await service.inbox(who)


@router.post("/inbox", status_code=202, responses=documented(400) | _OF_A_RUN)
async def settle(verdicts: wire.Verdicts, service: Serving, who: Who) -> list[Run]:
    """Approve or deny several questions in one step, all or none. Gives each of their runs."""
    reason = verdicts.reason if verdicts.verdict == "denied" else None
    run_ids = await service.respond(who, verdicts.questions, verdicts.verdict, reason, verdicts.comment)
    return [await service.get(who, run_id) for run_id in run_ids]


@router.post("/inbox/{question_id}/approve", **_ACCEPTED)
async def approve(
    question_id: str,
    service: Serving,
    who: Who,
    response: Response,
    approval: wire.Approval | None = None,
    wait: Wait = 0,
) -> Run:
    """Allow a call, or repeat one whose outcome is unknown. Needs the role `approve`."""
    approval = approval or wire.Approval()
    (run_id,) = await service.respond(who, [question_id], "approved", approval.params, approval.comment)
    return await _accepted(service, who, run_id, wait, response)


@router.post("/inbox/{question_id}/deny", **_ACCEPTED)
async def deny(
    question_id: str, service: Serving, who: Who, response: Response, denial: wire.Denial | None = None, wait: Wait = 0
) -> Run:
    """Refuse a call, a question or a result. The executor sees the reason."""
    denial = denial or wire.Denial()
    (run_id,) = await service.respond(who, [question_id], "denied", denial.reason, denial.comment)
    return await _accepted(service, who, run_id, wait, response)


@router.post("/inbox/{question_id}/answer", **_ACCEPTED)
async def answer(
    question_id: str, supplied: wire.Supplied, service: Serving, who: Who, response: Response, wait: Wait = 0
) -> Run:
    """Answer a clarification in a run of your own; or, with the role `approve`, any question that takes a value."""
    (run_id,) = await service.respond(who, [question_id], "answered", supplied.value, supplied.comment)
    return await _accepted(service, who, run_id, wait, response)


@router.get("/specialists")
async def list_specialists(service: Serving, _: Who) -> list[wire.SpecialistInfo]:
    return await service.specialists()


@router.get("/me")
async def identify(service: Serving, who: Who) -> wire.Identity:
    """This key's name and roles."""
    roles = [role for role in wire.ROLES if role in who.roles]
    return wire.Identity(name=who.name, roles=roles, body_megabytes=service.settings.body_megabytes)
