"""Each committed message as a structlog event. Nothing here configures logging: that belongs to the host."""

import logging
import os
import traceback
from typing import Any

import structlog

from orchestrator.display.personal_data import mask
from orchestrator_contracts.canonical import plain
from orchestrator_contracts.errors import OrchestratorError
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
    """What a server can tell nobody else, at WARNING. Only an error that is not foreseen has a traceback."""
    foreseen = isinstance(error, OrchestratorError)
    logger = structlog.get_logger("orchestrator") if structlog.is_configured() else _TO_STANDARD
    logger.warning(event, error=str(error) if foreseen else "".join(traceback.format_exception(error)), **fields)


def _fields(message: Message) -> dict[str, Any]:
    payload = message.payload
    # A prompt repeats what earlier events hold, and would make the log grow with the square of the steps.
    body = None if payload is None or isinstance(payload, Prompt) else payload.model_dump(mode="json")
    return {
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
        "payload": plain(body, mask) if os.environ.get("ORCHESTRATOR_LOG_MASK", "0") not in ("", "0") else body,
    }
