"""Errors as HTTP responses. Each has a `detail` that says what to do."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from orchestrator.journal.chain import Tampered
from orchestrator.service.operations import Overloaded
from orchestrator.telemetry.log import trouble
from orchestrator_capabilities.credentials import report
from orchestrator_contracts.canonical import clean_text, one_line
from orchestrator_contracts.errors import Conflict, Forbidden, InputError, NotFound, OrchestratorError
from orchestrator_contracts.service import Problem

HANDLED = (OrchestratorError, RequestValidationError, HTTPException)
_OPENAI_PATHS = ("/v1/chat/", "/v1/models")
_STATUSES = {NotFound: 404, Conflict: 409, Tampered: 409, Forbidden: 403, InputError: 422, Overloaded: 429}
_MEANINGS = {
    400: "The body can't be read",
    401: "No valid key",
    403: "The key lacks the role, or the host or origin is refused",
    404: "No such run, question or message that this key can see",
    409: "The run or question is not in a state that allows this, or its record was altered",
    413: "The body is too large",
    422: "The input is wrong",
    429: "Too many requests, or the queue is full",
    503: "The server can't reach its journal or its files",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem(path: str, status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body: dict[str, object] = {"detail": (detail := clean_text(detail))}
    if path.startswith(_OPENAI_PATHS):
        kind = "invalid_request_error" if status < 500 else "server_error"
        body["error"] = {"message": detail, "type": kind, "param": None, "code": None}
    return JSONResponse(body, status, headers)


async def respond(request: Request, error: Exception) -> JSONResponse:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        return problem(path, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(path, 422, _explained(error))
    if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None):
        return problem(path, status, report(error), {"Retry-After": "5"} if status == 429 else None)
    # The cause names the database or a path, which is the operator's to know.
    trouble("request failed", error, path=path)
    return problem(path, 503, f"{_MEANINGS[503]}. Try again; its log has the cause.", {"Retry-After": "5"})


def _explained(error: RequestValidationError) -> str:
    if isinstance(error.body, bytes) or any(each["type"] == "json_invalid" for each in error.errors()):
        return "The body must be valid JSON, sent with `Content-Type: application/json`."
    found = [(".".join(map(str, each["loc"][1:] or each["loc"])), each["msg"]) for each in error.errors()[:20]]
    lines = (f"{one_line(place, 100)}: {text.removeprefix('Value error, ')}" for place, text in found)
    return "; ".join(lines).replace("Extra inputs are not permitted", "unknown field") + "."
