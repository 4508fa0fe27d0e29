"""Payloads to stored text and back. Each prompt part is stored once a run, so the record grows linearly."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any

from orchestrator.journal.chain import Entry, Tampered
from orchestrator_contracts.base import Payload
from orchestrator_contracts.canonical import clean_text, plain, to_text
from orchestrator_contracts.messages import PAYLOADS, Message
from orchestrator_contracts.model import Prompt
from orchestrator_contracts.request import Request


class Codec:
    """For one run, in chain order. A prompt part is stored as its text the first time, and then as its number."""

    def __init__(self, clean: Callable[[str], str] = clean_text) -> None:
        self._clean = clean
        self._parts: list[str] = []
        self._numbers: dict[str, int] = {}

    def storable(self, payload: Payload) -> Any:
        """The one place where text is cleaned: agents only ever see what has passed through the journal."""
        data: Any = plain(payload.model_dump(), self._clean)
        if isinstance(payload, Request):  # a folder's name may well be a password too, and must still be found
            data |= plain(payload.model_dump(include={"folder", "config", "output"}))
        return data

    def encode(self, payload: Payload) -> str:
        data = self.storable(payload)
        if isinstance(payload, Prompt):
            for turn in data["turns"]:
                turn["parts"] = [self._numbers.get(part, part) for part in turn["parts"]]
            for field in ("reply_schema", "tools"):
                text = to_text(data[field])
                data[field] = self._numbers.get(text, text)
        return to_text(data)

    def decode(self, entry: Entry) -> Message:
        try:
            payload = None if entry.body is None else self._payload(entry.kind, entry.body)
            time = datetime.fromisoformat(entry.time)
        except (ValueError, LookupError, TypeError):
            raise Tampered(
                f"Run {entry.run_id}: message {entry.seq} can't be read. It was altered, or written by a later release."
            ) from None
        envelope = {name: getattr(entry, name) for name in _ENVELOPE}
        return Message.model_construct(**envelope, time=time, payload=payload)

    def _payload(self, kind: str, body: str) -> Payload:
        data = json.loads(body)
        if kind != Prompt.KIND:
            return PAYLOADS[kind].model_validate(data)
        for turn in data["turns"]:
            turn["parts"] = [self._expand(part) for part in turn["parts"]]
        schemas = _schemas(self._expand(data["reply_schema"]), self._expand(data["tools"]))
        return Prompt.model_validate(data | {"reply_schema": {}, "tools": []}).model_copy(update=schemas)

    def _expand(self, part: str | int) -> str:
        if isinstance(part, int):
            return self._parts[part]
        self._numbers.setdefault(part, len(self._parts))
        self._parts.append(part)
        return part


@lru_cache(maxsize=64)
def _schemas(reply_schema: str, tools: str) -> dict[str, object]:
    """Shared among prompts and runs: a copy for each would be most of a run's memory."""
    checked = Prompt(turns=[], schema_name="plan", reply_schema=json.loads(reply_schema), tools=json.loads(tools))
    return {"reply_schema": checked.reply_schema, "tools": checked.tools}


_ENVELOPE = [name for name in Message.model_fields if name not in ("time", "payload")]


def read_messages(entries: Iterable[Entry]) -> list[Message]:
    codec = Codec()
    return [codec.decode(entry) for entry in entries]
