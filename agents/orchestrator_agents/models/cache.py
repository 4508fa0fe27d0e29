"""Keeps successful replies on disk, and serves them to identical requests."""

import hashlib
from contextlib import suppress
from pathlib import Path

import anyio

from orchestrator_agents.models.model import Model
from orchestrator_capabilities.files.private import keep
from orchestrator_contracts.model import ModelSettings, Prompt, Reply

_SHAPES_REPLY = {"name", "base_url", "profile", "guided", "native_tools", "max_tokens", "limit_field"}
_SHAPES_REPLY |= {"temperature", "reasoning_effort", "extra_body"}


class CachedModel:
    def __init__(self, model: Model, settings: ModelSettings, folder: Path) -> None:
        self.card, self.prepare, self.aclose = model.card, model.prepare, model.aclose
        self._model = model
        self._identity = settings.model_dump_json(include=_SHAPES_REPLY)
        self._folder = folder

    async def complete(self, prompt: Prompt) -> Reply:
        # The attempt is part of the key, so that asking again never gets the reply that was just refused.
        key = hashlib.sha256(ascii((self._identity, prompt.model_dump())).encode()).hexdigest()
        path = self._folder / f"{key}.json"
        with suppress(OSError, ValueError):
            stored = Reply.model_validate_json(await anyio.Path(path).read_bytes())
            free = None if stored.cost is None else 0.0
            return stored.model_copy(update={"cached": True, "cost": free, "latency_ms": 0, "retried": []})
        reply = await self._model.complete(prompt)
        if (
            reply.error is None
            and (reply.content or "").strip()
            and reply.finish_reason not in ("length", "repetition")
        ):
            await anyio.to_thread.run_sync(keep, path, reply.model_dump_json().encode())
        return reply
