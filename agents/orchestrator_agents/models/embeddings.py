"""Vectors for search by meaning, from a model on this machine or at an endpoint. Search goes on without them."""

import asyncio
import sys
import threading
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cachetools import cached

from orchestrator_agents.models.endpoint import EndpointModel
from orchestrator_capabilities.credentials import hidden
from orchestrator_contracts.canonical import clean_text, one_line
from orchestrator_contracts.model import ModelSettings

_MAX_CHARACTERS = 1500
_RETRY_SECONDS = 60


@cached({}, condition=threading.Condition())
def say_once(text: str) -> None:
    with suppress(OSError, ValueError):  # Standard error may be closed.
        print(text, file=sys.stderr, flush=True)


class Embeddings:
    """Loads and contacts nothing until first use. It blocks, so no event loop may call it."""

    say = staticmethod(say_once)

    def __init__(self, settings: ModelSettings) -> None:
        self._model = settings.name
        self._endpoint = None if settings.profile == "embedded" else EndpointModel(settings)
        self.name = f"{settings.name} {settings.base_url} {settings.profile} {settings.extra_body}"
        self._down_until, self._width = 0.0, 0
        self._vectors = lru_cache(maxsize=32)(self._make)  # One step asks for its query several times.

    def embed(self, texts: tuple[str, ...]) -> Any:
        if time.monotonic() < self._down_until:
            return None
        try:
            return self._vectors(texts)
        except Exception as error:
            self._down_until = time.monotonic() + _RETRY_SECONDS
            cause = one_line(hidden(str(error)), 300)
            self.say(f"Search goes by words alone, since the embedding model {self._model} can't be used: {cause}")
            return None

    def _make(self, texts: tuple[str, ...]) -> Any:
        inputs = [clean_text(text[:_MAX_CHARACTERS]).strip() or "-" for text in texts]  # Endpoints refuse a blank.
        if self._endpoint:
            rows = asyncio.run(self._endpoint.embed(inputs))
        else:
            from orchestrator_agents.models.embedded.encoder_loading import loading

            encoder = loading(self._model).result()
            self.name, rows = encoder.name, encoder.encode(inputs)
        import numpy as np

        vectors = np.array(rows, np.float32).reshape(len(texts), -1)
        self._width = self._width or vectors.shape[1]
        if (len(rows), vectors.shape[1]) != (len(texts), self._width or -1) or not np.isfinite(vectors).all():
            raise ValueError("It did not give one vector of the same length for each text.")
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
