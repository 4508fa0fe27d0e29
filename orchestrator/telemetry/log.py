"""Each committed message as a structlog event. Nothing here configures logging: that belongs to the host."""

import logging
import os
from typing import Any

import structlog

from orchestrator.display.personal_data import mask
from orchestrator_capabilities.credentials import report
from orchestrator_contracts.canonical import plain
from orchestrator_contracts.messages import Message
from orchestrator_contracts.model import Prompt, Reply

_STANDARD = logging.getLogger("orchestrator")
_TO_STANDARD = structlog.wrap_logger(
    _STANDARD, processors=[structlog.processors.JSONRenderer()], written_by="orchestrator"
)


def log(message: Message) -> None:
    """Through the host's structlog if it has set one up, or else as a JSON line to the standard logger, at INFO."""
    if structlog.is_configured():
        structlog.get_logger("orchestrator").info(message.kind, **_fields(message))
    elif _STANDARD.isEnabledFor(logging.INFO):
        _TO_STANDARD.info(message.kind, **_fields(message))


def trouble(event: str, error: BaseException, **fields: str) -> None:
    """What a server can tell nobody else, at WARNING."""
    logger = structlog.get_logger("orchestrator") if structlog.is_configured() else _TO_STANDARD
    logger.warning(event, error=_masked(report(error)), **fields)


def _fields(message: Message) -> dict[str, Any]:
    payload = message.payload
    fields: dict[str, Any] = {
        "time": message.time.isoformat(),
        "run": message.run_id,
        "seq": message.seq,
        "key": message.key,
        "task": message.task,
        "sender": message.sender,
        "recipient": message.recipient,
        "latency_ms": getattr(payload, "latency_ms", None),
        "tokens": payload.input_tokens + payload.output_tokens if isinstance(payload, Reply) else None,
        "attempt": getattr(payload, "attempt", None),
        "status": getattr(payload, "status", None),
    }
    if _is_on("ORCHESTRATOR_LOG_PAYLOADS"):
        # A prompt repeats what earlier events hold, and would make the log grow with the square of the steps.
        body = None if payload is None or isinstance(payload, Prompt) else payload.model_dump(mode="json")
        fields["payload"] = _masked(body)
    return fields


def _masked(value: object) -> object:
    return plain(value, mask) if _is_on("ORCHESTRATOR_LOG_MASK") else value


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no", "off")
