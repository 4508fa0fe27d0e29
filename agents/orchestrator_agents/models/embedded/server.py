"""llama.cpp's server, inside this process, and the requests that are made of it."""

import json
import os
import secrets
from collections.abc import Generator
from pathlib import Path
from typing import Any

import httpx2

from orchestrator_agents.models.embedded import machine
from orchestrator_agents.models.embedded.errors import EngineError, LoadError

CONTEXT = 6144
"""Tokens, for each slot."""
SLOTS = 3
DRAFT = 3
"""Replies copy much of their prompt. When this many tokens repeat it, as many that follow there are tried at once."""
BATCH = 128
"""Tokens read at once. Progress is told, and a cancellation heeded, between batches."""


class Server:
    def __init__(self, weights: Path, states: Path) -> None:
        """`states` is the folder in which slots are saved."""
        import xllamacpp

        key = secrets.token_urlsafe(32)
        params = xllamacpp.CommonParams()
        params.model.path = str(weights)
        params.hostnames = ["127.0.0.1"]
        params.port = 0  # Any that is free.
        params.api_keys = [key]
        params.ui = False
        params.endpoint_slots = False
        params.verbosity = 1  # Errors only.
        params.warmup = False
        params.fit_params = False
        params.use_jinja = False  # Prompts arrive as tokens.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = machine.cores()
        params.n_ctx = CONTEXT * SLOTS
        params.n_batch = params.n_ubatch = BATCH
        params.n_parallel = SLOTS
        params.kv_unified = False  # In one shared context, each token is a fifth slower for what other slots hold.
        # `Engine` decides what is kept, so the server must move nothing by itself.
        params.cache_ram_mib = 0
        params.cache_idle_slots = False
        params.slot_save_path = f"{states}{os.sep}"
        params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        params.speculative.ngram_simple.size_n = params.speculative.ngram_simple.size_m = DRAFT
        try:
            self._engine = xllamacpp.Server(params)
        except RuntimeError:
            raise LoadError(f"The engine can't read {weights}. If it is damaged, delete it.") from None
        self._http = httpx2.Client(
            base_url=self._engine.listening_address,
            headers={"Authorization": f"Bearer {key}"},
            timeout=None,
            limits=httpx2.Limits(max_keepalive_connections=0),  # The server drops a connection after a stream.
            trust_env=False,  # No proxy may see a prompt.
        )
        self.properties: dict[str, Any] = self._http.get("/props").json()

    def post(self, path: str, **body: Any) -> dict[str, Any]:
        return _checked(self._http.post(path, json=body).text)

    def stream(self, path: str, **body: Any) -> Generator[dict[str, Any], None, None]:
        """Closing it stops the request."""
        with self._http.stream("POST", path, json=body | {"stream": True}) as response:
            if response.is_error:
                _checked(response.read().decode())
            yield from (_checked(event.data) for event in httpx2.EventSource(response))


def _checked(text: str) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(text)
    if "error" in answer:
        raise EngineError(answer["error"]["message"])
    return answer
