"""Makes a reply or a classified failure of whatever an endpoint sends back."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from orchestrator_contracts.canonical import clean_text, to_text

Kind = Literal["auth", "quota", "rate_limit", "unavailable", "timeout", "overflow", "format", "rejected"]

_BAD_KEY = re.compile(
    r"invalid.api.key|api.key.(not.valid|invalid)|valid api key|incorrect api key|authentication_error"
)
# Not the word "quota" alone: Gemini and DashScope use it for limits that pass within a minute.
_QUOTA = re.compile(r"insufficient.(quota|balance|credits)|credit balance|billing_hard_limit|arrearage|perday")
_DASHSCOPE_THROTTLE = re.compile(r"error-code#token-limit|(?<!free )allocated quota exceeded")
_RATE = re.compile(r"rate.?limit|too many requests|per min")
_OVERFLOW = re.compile(
    r"context.length.exceeded|exceeds? the (available )?context|prompt is too long|input token count.{0,40}exceeds"
    r"|maximum (context|model) length|range of input length|exceed_context_size|context size has been exceeded"
    r"|prompt sequence length|context length is only"
)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')


@dataclass(frozen=True)
class EndpointFailure:
    kind: Kind
    message: str
    """The endpoint's own words, which may echo a key."""
    status: int | None = None
    complaint: str = ""
    """The whole error, with its code and param."""
    retry_after: float | None = None
    unreachable: bool = False


@dataclass(frozen=True)
class Completion:
    content: str | None
    reasoning: str | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


def is_overflow(complaint: str) -> bool:
    return bool(_OVERFLOW.search(complaint.lower()))


def interpret_vectors(status: int, headers: Mapping[str, str], data: bytes) -> list[list[float]] | EndpointFailure:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return [each["embedding"] for each in sorted(json.loads(data)["data"], key=lambda each: each.get("index", 0))]
    failure = interpret(status, headers, data) if status >= 300 else None
    return failure if isinstance(failure, EndpointFailure) else EndpointFailure("rejected", "no embeddings", status)


def interpret(status: int, headers: Mapping[str, str], data: bytes) -> Completion | EndpointFailure:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    envelope = _first(body)
    choice = _first(envelope.get("choices"))
    error = envelope.get("error") or choice.get("error")
    if status == 400 and "could not finish the message because max_tokens" in text.lower():
        return Completion(None, finish_reason="length")  # OpenAI's, when reasoning took the whole limit
    if status >= 300 or error:
        return _failure(status, headers, error or envelope, text[:10_000])
    if not isinstance(choice.get("message"), dict) or choice.get("finish_reason") == "error":
        return EndpointFailure(
            "unavailable", f"not a chat completion: {text[:10_000].strip() or 'an empty body'}", status
        )
    message = choice["message"]
    if choice.get("finish_reason") == "content_filter" or (message.get("refusal") and not message.get("content")):
        return EndpointFailure(
            "rejected", str(message.get("refusal") or "its content filter stopped the reply"), status
        )
    usage = _first(envelope.get("usage"))
    read, written, total = (_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
    if read and total and total > read + (written or 0):  # Gemini counts thinking only in the total.
        written = total - read
    return Completion(
        content=_content(message, cut=choice.get("finish_reason") == "length"),
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
        finish_reason=_text(choice.get("finish_reason")),
        input_tokens=read,
        output_tokens=written,
    )


def _first(value: Any) -> dict[str, Any]:
    """An object, or the first of a list of them, or else an empty one."""
    value = value[0] if value and isinstance(value, list) else value
    return value if isinstance(value, dict) else {}


def _count(value: Any) -> int | None:
    # Some proxies report zero for what they didn't count.
    return int(value) if type(value) in (int, float) and 0 < value < 1e9 else None


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        parts = (part if isinstance(part, dict) else {"text": part} for part in value)
        value = "".join(str(part.get("text") or "") for part in parts if part.get("type", "text") == "text")
    return None if value is None else clean_text(value if isinstance(value, str) else to_text(value))


def _content(message: dict[str, Any], cut: bool) -> str | None:
    content = _text(message.get("content"))
    tool_calls = message.get("tool_calls")
    if not tool_calls or not isinstance(tool_calls, list):
        return content
    functions = [_first(_first(call).get("function")) for call in tool_calls]
    if cut and not functions[-1].get("arguments"):
        return None  # It would read as a call with no params.
    calls = [{"action": function.get("name"), "params": function.get("arguments")} for function in functions]
    return clean_text(to_text({"thought": content or "", "calls": calls}))


def _failure(status: int, headers: Mapping[str, str], error: Any, text: str) -> EndpointFailure:
    details = _first(error)
    if status < 300:
        codes = (str(details.get(name)) for name in ("code", "status"))
        status = next((int(code) for code in codes if re.fullmatch(r"[45][0-9][0-9]", code)), status)
    message = error if isinstance(error, str) else details.get("message") or details.get("detail") or text
    return EndpointFailure(_kind(status, text.lower()), str(message), status, text, _retry_after(headers, text))


def _kind(status: int, complaint: str) -> Kind:
    if status == 402 or (status < 500 and _QUOTA.search(complaint) and not _DASHSCOPE_THROTTLE.search(complaint)):
        return "quota"
    if status in (401, 403) or _BAD_KEY.search(complaint):
        return "auth"
    # Before overflow, since a limit on tokens a minute is worded much like one.
    if status == 429 or _RATE.search(complaint):
        return "rate_limit"
    if status == 413 or is_overflow(complaint):
        return "overflow"
    if status in (408, 504):
        return "timeout"
    return "unavailable" if status < 300 or status in (409, 425) or status >= 500 else "rejected"


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    with suppress(IndexError, ValueError):
        return float(_RETRY_DELAY.findall(text)[0])
    return None
