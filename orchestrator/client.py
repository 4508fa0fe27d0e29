"""A client for `orchestrator serve`. It loads neither the engine nor the web framework."""

import base64
import json
import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from orchestrator.journal.chain import Tampered
from orchestrator_capabilities.files.attachments import Attachments, read_attachments
from orchestrator_contracts import service as wire
from orchestrator_contracts.base import Json, JsonObject, explain
from orchestrator_contracts.calls import Outcome
from orchestrator_contracts.errors import Conflict, Forbidden, InputError, NotFound, OrchestratorError
from orchestrator_contracts.results import ACTIVE, ENDED, Run, RunStatus

T = TypeVar("T")
StrPath = str | os.PathLike[str]
_POLL_SECONDS = 25.0
_PAUSE_SECONDS = 0.5
_ERRORS = {400: InputError, 403: Forbidden, 404: NotFound, 409: Conflict, 413: InputError, 422: InputError}


class Client:
    """Use it with `with`. `key` defaults to ORCHESTRATOR_API_KEY.

    A method with `wait` returns when the run has ended or needs a person, or else after that many seconds. A server
    that restarts or is overloaded is tried again for `retry_seconds`.
    """

    def __init__(self, url: str, key: str | None = None, *, retry_seconds: float = 30) -> None:
        key = (os.environ.get("ORCHESTRATOR_API_KEY", "") if key is None else key).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("A key is printable ASCII. Check `key`, or ORCHESTRATOR_API_KEY.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=_address(url), headers=headers, timeout=httpx.Timeout(60, connect=5))
        self._retry_seconds = retry_seconds
        self._was_reached = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self,
        request: str,
        *,
        plan: Mapping[str, Any] | None = None,
        specialist: str | None = None,
        output: type[BaseModel] | Mapping[str, Any] | None = None,
        conversation: str | None = None,
        caller: Mapping[str, str] | None = None,
        files: Attachments = (),
        key: str | None = None,
        wait: float = 0,
    ) -> Run:
        """Start a run, with `files` as uploads. A `key` that was used before gives that run, and starts none."""
        body = {"request": request, "plan": plan and dict(plan), "specialist": specialist, "conversation": conversation}
        schema = output.model_json_schema() if isinstance(output, type) else output
        contents = {"caller": dict(caller or {}), "files": _uploads(files), "output": schema}
        return self._post("/v1/runs", body | contents, wait, key or secrets.token_hex(16))

    def run(self, request: str, **options: Any) -> Run:
        """Submit, and wait until the run has ended or needs a person. `options` are those of `submit`."""
        return self.submit(request, **{"wait": math.inf, **options})

    def get(self, run_id: str, *, wait: float = 0) -> Run:
        deadline = time.monotonic() + wait
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), _POLL_SECONDS)
            run = self._get(Run, f"/v1/runs/{_quoted(run_id)}", wait=seconds)
            if run.status not in ACTIVE or time.monotonic() >= deadline:
                return run

    def runs(
        self,
        limit: int | None = 20,
        *,
        status: RunStatus | Sequence[RunStatus] = (),
        conversation: str | None = None,
        by: str | None = None,
        search: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        action: str | None = None,
        params: Mapping[str, object] | None = None,
        outcome: Outcome | None = None,
    ) -> Iterator[wire.RunSummary]:
        """Newest first. Pages are fetched as they are needed."""

        def every(cursor: str | None = "") -> Iterator[wire.RunSummary]:
            filters: dict[str, Any] = {"status": status, "conversation": conversation, "by": by, "search": search}
            filters |= {
                "since": since and since.astimezone().isoformat(),
                "until": until and until.astimezone().isoformat(),
            }
            filters |= {"action": action, "outcome": outcome, "param": [f"{k}={v}" for k, v in (params or {}).items()]}
            while cursor is not None:
                page = self._get(wire.RunPage, "/v1/runs", limit=min(limit or 200, 200), cursor=cursor, **filters)
                yield from page.runs
                cursor = page.next

        return islice(every(), limit)

    def cancel(self, run_id: str, *, wait: float = math.inf) -> Run:
        return self._post(f"/v1/runs/{_quoted(run_id)}/cancel", {}, wait)

    def fork(self, run_id: str, task: str | None = None, *, key: str | None = None, wait: float = math.inf) -> Run:
        return self._post(f"/v1/runs/{_quoted(run_id)}/fork", {"task": task}, wait, key or secrets.token_hex(16))

    def messages(
        self, run_id: str, *, task: str | None = None, agent: str | None = None, kind: str | None = None
    ) -> list[wire.Event]:
        return list(self._messages(run_id, 0, task=task, agent=agent, kind=kind))

    def events(self, run_id: str, *, after: int = 0) -> Iterator[wire.Event]:
        """Each message past the `seq` in `after`, as it is stored: through pauses and restarts, until the run ends."""
        while True:
            path, headers = f"/v1/runs/{_quoted(run_id)}/events", {"Last-Event-ID": str(after)}
            response = self._send(self._http.build_request("GET", path, headers=headers), stream=True)
            with closing(response), suppress(httpx.TransportError):
                for data in _event_data(response.iter_bytes()):
                    event = _read(wire.Event, data)
                    after = event.seq
                    yield event
            # The stream also closes when the server stops.
            if self.get(run_id).status in ENDED:
                yield from self._messages(run_id, after)
                return
            time.sleep(_PAUSE_SECONDS)

    def inbox(self) -> list[wire.InboxItem]:
        return self._get(list[wire.InboxItem], "/v1/inbox")

    def approve(
        self, question_id: str, *, params: JsonObject | None = None, comment: str = "", wait: float = math.inf
    ) -> Run:
        return self._post(f"/v1/inbox/{_quoted(question_id)}/approve", {"params": params, "comment": comment}, wait)

    def approve_all(self, question_ids: Sequence[str], *, comment: str = "", wait: float = math.inf) -> list[Run]:
        return self._settle({"questions": list(question_ids), "verdict": "approved", "comment": comment}, wait)

    def deny_all(
        self, question_ids: Sequence[str], reason: str = "", *, comment: str = "", wait: float = math.inf
    ) -> list[Run]:
        return self._settle(
            {"questions": list(question_ids), "verdict": "denied", "reason": reason, "comment": comment}, wait
        )

    def deny(self, question_id: str, reason: str = "", *, comment: str = "", wait: float = math.inf) -> Run:
        return self._post(f"/v1/inbox/{_quoted(question_id)}/deny", {"reason": reason, "comment": comment}, wait)

    def answer(self, question_id: str, value: Json, *, comment: str = "", wait: float = math.inf) -> Run:
        return self._post(f"/v1/inbox/{_quoted(question_id)}/answer", {"value": value, "comment": comment}, wait)

    def verify(self, run_id: str, *, head: str | None = None) -> str:
        """Return the chain's head, or raise Tampered. A `head` that you kept must be in the chain."""
        found = self._get(wire.Verification, f"/v1/runs/{_quoted(run_id)}/verify", head=head)
        if not (found.verified and found.head):
            raise Tampered(found.problem)
        return found.head

    def export(self, run_id: str, path: StrPath) -> None:
        response = self._send(self._http.build_request("GET", f"/v1/runs/{_quoted(run_id)}/export"))
        try:
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
                file.write(response.content)
        except OSError as error:
            raise InputError(f"{path} can't be written: {error.strerror}. Choose another name.") from None

    def specialists(self) -> list[wire.SpecialistInfo]:
        return self._get(list[wire.SpecialistInfo], "/v1/specialists")

    def _messages(self, run_id: str, after: int | None, **filters: str | None) -> Iterator[wire.Event]:
        while after is not None:
            page = self._get(wire.EventPage, f"/v1/runs/{_quoted(run_id)}/messages", after=after, **filters)
            yield from page.messages
            after = page.next

    def _settle(self, body: Mapping[str, object], wait: float) -> list[Run]:
        runs = _read(list[Run], self._send(self._http.build_request("POST", "/v1/inbox", json=body)).content)
        deadline = time.monotonic() + wait
        return [self.get(run.run_id, wait=deadline - time.monotonic()) if wait else run for run in runs]

    def _get(self, shape: type[T], path: str, **params: Any) -> T:
        given = {name: value for name, value in params.items() if value is not None}
        return _read(shape, self._send(self._http.build_request("GET", path, params=given)).content)

    def _post(self, path: str, body: Mapping[str, object], wait: float, key: str | None = None) -> Run:
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": quote(key)} if key else {})
        request = self._http.build_request("POST", path, content=json.dumps(body), headers=headers)
        run = _read(Run, self._send(request).content)
        return self.get(run.run_id, wait=wait) if wait else run

    def _send(self, request: httpx.Request, stream: bool = False) -> httpx.Response:
        """What may have been acted on is sent again only if that can do no harm."""
        repeatable, deadline = request.method == "GET" or "Idempotency-Key" in request.headers, math.inf
        while True:
            pause = _PAUSE_SECONDS
            try:
                response = self._http.send(request, stream=stream)
                self._was_reached = True
                if response.is_success:
                    return response
                response.read()
                failure = _refusal(response)
                again = response.status_code == 429 or (repeatable and response.status_code in (502, 503, 504))
                with suppress(ValueError):
                    pause = max(pause, float(response.headers.get("Retry-After", "")))
            except httpx.RequestError as error:
                failure = OrchestratorError(
                    f"No answer from {self._http.base_url.copy_with(userinfo=b'')} ({error!r}). "
                    "Check the address, and that `orchestrator serve` is running there."
                )
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                self._was_reached |= not unsent
                # An address that has never answered is more likely wrong than restarting.
                again = self._was_reached and (unsent or repeatable)
            deadline = min(deadline, time.monotonic() + self._retry_seconds)
            if not again or time.monotonic() + pause > deadline:
                raise failure
            time.sleep(pause)


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        # OpenAI's clients are given the same server with /v1.
        if (address := httpx.URL(url.rstrip("/").removesuffix("/v1"))).scheme in ("http", "https") and address.host:
            return address
    raise InputError("The server's address must be a URL like http://127.0.0.1:8000.")


def _quoted(name: str) -> str:
    # Quoted or not, these would lead to another route.
    if "/" in name or not name.strip("."):
        raise NotFound(f"'{name[:100]}' is not the id of a run or a question.")
    return quote(name, safe="")


def _uploads(files: Attachments) -> list[dict[str, str]]:
    return [{"name": name, "base64": base64.b64encode(data).decode()} for name, data in read_attachments(files).items()]


def _event_data(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """httpx's own `iter_lines` also breaks at Unicode's line separators, which JSON text may hold."""
    unfinished = b""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        yield from (line.removeprefix(b"data:") for line in lines if line.startswith(b"data:"))


def _read(shape: type[T], body: bytes) -> T:
    try:
        return TypeAdapter(shape).validate_json(body, extra="ignore")  # a later server may add fields
    except ValidationError as error:
        cause = explain(error)[0]
        raise OrchestratorError(f"The reply can't be read ({cause}). Check the address, or upgrade.") from None


def _refusal(response: httpx.Response) -> OrchestratorError:
    try:
        detail = wire.Problem.model_validate_json(response.content, extra="ignore").detail
    except ValidationError:
        return OrchestratorError(f"The server answered with status {response.status_code}. Check its address and log.")
    hint = " Give the client a `key`, or set ORCHESTRATOR_API_KEY." if response.status_code == 401 else ""
    return _ERRORS.get(response.status_code, OrchestratorError)(detail + hint)
