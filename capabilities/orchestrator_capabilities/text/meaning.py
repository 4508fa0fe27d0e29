"""Search by meaning, and the one way that it is joined to search by words."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from orchestrator_capabilities.files.private import keep
from orchestrator_contracts.canonical import digest

Key = TypeVar("Key")

CLOSE = 0.3
"""From this closeness on, a text is found although it shares no word with the query."""
INDEXING_SECONDS = 30.0
"""The most that a search spends on texts that have no vector yet. The searches of the next minutes spend none."""
_REST_SECONDS = 120
_WORDS = 0.4
"""What the best match by words is worth, in closeness."""
_BATCH = 32
_LIKELIEST = 12
# Each model has its own idea of how alike unrelated texts are, so closeness is measured from these.
_UNRELATED = (
    "The heron stood in the reeds until the fog lifted.",
    "Whisk the eggs, and fold in the flour.",
    "The second movement is a slow waltz for strings.",
    "Basalt forms when lava cools quickly.",
    "他小时候常在河边放风筝。",
    "El portero detuvo el penalti en el último minuto.",
    "Die Sonde erreichte den Saturn nach sieben Jahren.",
    "A prime has no divisor but one and itself.",
)


class Embedder(Protocol):
    name: str
    """Tells its vectors from another model's, once it has made some."""

    def embed(self, texts: tuple[str, ...]) -> Any:
        """A matrix of float32 with a row of length 1 for each text. None if it can't, which it has then said."""

    def say(self, text: str) -> None:
        """Tell the person, once."""


@dataclass(frozen=True)
class Meaning:
    """With no embedder, words alone decide. All of it blocks."""

    embedder: Embedder | None = None
    cache_dir: Path = Path()
    keeps: bool = True
    """Whether new vectors go to the cache."""

    def closeness(self, query: str, texts: Mapping[Key, str], shown: int = 0) -> dict[Key, float]:
        """If there are no more than will be `shown`, their order is not worth a model."""
        return MeaningIndex(self, lambda: texts).closeness(query) if len(texts) > shown else {}


def fuse(by_words: Mapping[Key, float], closeness: Mapping[Key, float]) -> dict[Key, float]:
    """The scores of what has one by words or is close in meaning, the best first."""
    best = max(by_words.values(), default=0) or 1
    found = [*by_words, *(key for key, close in closeness.items() if close >= CLOSE)]
    scores = {key: _WORDS * by_words.get(key, 0) / best + max(closeness.get(key, 0), 0) for key in found}
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


class MeaningIndex(Generic[Key]):
    """Asks for its texts when it first needs them. One instance serves many threads."""

    def __init__(self, meaning: Meaning, texts: Callable[[], Mapping[Key, str]]) -> None:
        self._meaning, self._texts = meaning, texts
        self._lock = threading.Lock()
        self._keys: list[Key] = []
        self._vectors: Any = None
        """A row for each of the keys, and then room for those that wait."""
        self._waiting: dict[Key, str] = {}
        self._rests_until = 0.0

    def rank(self, query: str, by_words: Mapping[Key, float]) -> dict[Key, float]:
        return fuse(by_words, self.closeness(query, sorted(by_words, key=lambda key: -by_words[key])[:_LIKELIEST]))

    def closeness(self, query: str, likeliest: Sequence[Key] = ()) -> dict[Key, float]:
        """1 for the same meaning, and about 0 for an unrelated one. The `likeliest` never wait for their turn."""
        embedder = self._meaning.embedder
        if not embedder or (unrelated := embedder.embed(_UNRELATED)) is None:
            return {}
        if (asked := embedder.embed((query,))) is None:
            return {}
        with self._lock:
            self._extend(embedder, likeliest, unrelated.shape[1])
            usual = min((unrelated @ asked[0]).mean(), 0.99)
            closeness = (self._vectors[: len(self._keys)] @ asked[0] - usual) / (1 - usual)
            return dict(zip(self._keys, closeness.tolist(), strict=True))

    def _extend(self, embedder: Embedder, likeliest: Sequence[Key], width: int) -> None:
        import numpy as np

        def add(key: Key, vector: bytes) -> None:
            self._vectors[len(self._keys)] = np.frombuffer(vector, np.float32, width)
            self._keys.append(key)
            del self._waiting[key]

        def file(text: str) -> Path:
            return self._meaning.cache_dir / "vectors" / f"{digest([embedder.name, width, text])}.f32"

        if self._vectors is None:
            self._waiting = dict(self._texts())
            self._vectors = np.empty((len(self._waiting), width), np.float32)
            for key, text in list(self._waiting.items()):
                with suppress(OSError, ValueError):  # It is not there, or is cut short.
                    add(key, file(text).read_bytes())
        is_due = time.monotonic() >= self._rests_until
        deadline = time.monotonic() + INDEXING_SECONDS * is_due
        batch = [key for key in likeliest if key in self._waiting]
        while batch := batch or list(islice(self._waiting, _BATCH if time.monotonic() < deadline else 0)):
            texts = tuple(self._waiting[key] for key in batch)
            if (vectors := embedder.embed(texts)) is None:
                return
            for key, text, vector in zip(batch, texts, map(bytes, vectors), strict=True):
                add(key, vector)
                if self._meaning.keeps:
                    keep(file(text), vector)
            batch = []
        if self._waiting and is_due:
            self._rests_until = time.monotonic() + _REST_SECONDS
            embedder.say("Not everything is indexed by meaning yet, so words alone find some of it. Searches add more.")
