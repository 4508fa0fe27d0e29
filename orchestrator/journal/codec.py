"""Payloads to stored text and back. Each prompt part is stored once a run, so the record grows linearly."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from orchestrator.journal.chain import Entry, Tampered
from orchestrator_contracts.base import JsonObject, Payload, Unknown
from orchestrator_contracts.canonical import MAX_DEPTH, clean_text, plain, to_text
from orchestrator_contracts.messages import PAYLOADS, Message
from orchestrator_contracts.model import Prompt
from orchestrator_contracts.request import Request
from orchestrator_contracts.selection import Selection

_READABLE_DIGITS = 4_000
_SCHEMAS = ("reply_schema", "tools")


class Codec:
    """For one run, in chain order. A prompt part is stored as its text the first time, and then as its number."""

    def __init__(self, clean: Callable[[str], str] = clean_text) -> None:
        self.clean = clean
        self._parts: list[str] = []
        self._numbers: dict[str, int] = {}

    def storable(self, payload: Payload) -> Any:
        """Cleaned string by string. Agents only ever see what has passed through the journal."""
        data: Any = plain(payload.model_dump(), self.clean)
        if isinstance(payload, Request):  # a folder's name may well be a password too, and must still be found
            data |= plain(payload.model_dump(include={"folder", "config", "output"}))
        return data

    def encode(self, payload: Payload) -> str:
        if not isinstance(payload, Prompt):
            return self._if_clean(payload) or to_text(self.storable(payload))
        data = dict(vars(payload))
        data["turns"] = [
            {"role": turn.role, "parts": [self._shrink(self.clean(part)) for part in turn.parts]}
            for turn in payload.turns
        ]
        for field in _SCHEMAS:
            data[field] = self._shrink(self._if_clean(data[field]) or to_text(self.storable(payload)[field]))
        return to_json(data).decode()

    def decode(self, entry: Entry) -> Message:
        with suppress(ValueError, LookupError, TypeError):
            if entry.body is None:
                return message_of(entry, None)
            data = self._expanded(entry.body) if entry.kind == Prompt.KIND else None
            with suppress(ValueError, LookupError):
                return message_of(entry, _prompt(data) if data else self.payload(entry.kind, entry.body))
            # The stored bytes tell another version's writing from damage.
            if entry.payload_digest() == entry.digest:
                stored = data | {name: from_json(data[name]) for name in _SCHEMAS} if data else from_json(entry.body)
                return message_of(entry, _tolerantly(entry.kind, stored), stored)
        raise Tampered(f"Run {entry.run_id}: message {entry.seq} was altered, and can't be read.")

    def salvage(self, entry: Entry) -> Message:
        """For showing, and never for acting on. What can't be read has no payload."""
        with suppress(Tampered):
            return self.decode(entry)
        names = {name: str(getattr(entry, name)) for name in ("run_id", "key", "sender", "recipient", "kind", "hash")}
        time = datetime.fromtimestamp(0, UTC)
        with suppress(ValueError, TypeError):
            time = datetime.fromisoformat(entry.time)
        seq, task = entry.seq if isinstance(entry.seq, int) else 0, entry.task and str(entry.task)
        return Message(**names, seq=seq, time=time, task=task, parent=None, payload=None, stored=None)

    def _if_clean(self, value: object) -> str | None:
        """Its JSON, if that shows nothing to clean. Nearly all does, and one search costs far less than a walk."""
        try:
            text = to_json(value, inf_nan_mode="strings").decode()
            if len(text) > _READABLE_DIGITS or text.count("[") + text.count("{") > MAX_DEPTH:
                from_json(text)  # a huge number or very deep nesting can be written, and not read back
        except ValueError:  # that, or a lone surrogate
            return None
        return None if "\\u0000" in text or '"NaN"' in text or 'Infinity"' in text or self.clean(text) != text else text

    def payload(self, kind: str, body: str) -> Payload:
        if kind == Selection.KIND:
            return _selection(body)
        return _prompt(self._expanded(body)) if kind == Prompt.KIND else PAYLOADS[kind].model_validate_json(body)

    def _expanded(self, body: str) -> dict[str, Any]:
        """A prompt's fields with their parts put back. Its schemas are still JSON text."""
        data: dict[str, Any] = from_json(body)
        for turn in data["turns"]:
            turn["parts"] = [self._expand(part) for part in turn["parts"]]
        return data | {name: self._expand(data[name]) for name in _SCHEMAS}

    def _shrink(self, part: str) -> str | int:
        return self._numbers.get(part, part)

    def _expand(self, part: str | int) -> str:
        if isinstance(part, int):
            return self._parts[part]
        self._numbers.setdefault(part, len(self._parts))
        self._parts.append(part)
        return part


def _tolerantly(kind: str, stored: JsonObject) -> Payload:
    """Unknown fields are ignored, at any depth. What still doesn't fit a contract is kept as it is."""
    try:
        return PAYLOADS[kind].model_validate(stored, extra="ignore")
    except (KeyError, ValueError):
        return Unknown.model_validate(stored)


def _prompt(data: dict[str, Any]) -> Prompt:
    schemas = _schemas(data["reply_schema"], data["tools"])
    return Prompt.model_validate(data | {"reply_schema": {}, "tools": []}).model_copy(update=schemas)


@lru_cache(maxsize=64)
def _schemas(reply_schema: str, tools: str) -> dict[str, object]:
    """Shared among prompts and runs: a copy for each would be most of a run's memory."""
    checked = Prompt(turns=[], schema_name="plan", reply_schema=from_json(reply_schema), tools=from_json(tools))
    return {"reply_schema": checked.reply_schema, "tools": checked.tools}


@lru_cache(maxsize=64)
def _selection(body: str) -> Selection:
    """Shared too, since a specialist's tasks are mostly shown the same."""
    return Selection.model_validate_json(body)


def message_of(entry: Entry, payload: Payload | None, stored: JsonObject | None = None) -> Message:
    read = {"time": datetime.fromisoformat(entry.time), "payload": payload, "stored": stored}
    return Message.model_validate(entry._asdict() | read, extra="ignore")


def read_messages(entries: Iterable[Entry]) -> list[Message]:
    codec = Codec()
    return [codec.decode(entry) for entry in entries]
