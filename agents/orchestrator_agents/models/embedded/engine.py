"""Answers a request, reading as little of its prompt as it can.

The server has a few slots, each of which remembers the last prompt that it read. A prompt that follows up on one of
those goes to its slot. Any other goes to the slot unused for longest, which gets its fixed start from disk.
"""

import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from orchestrator_agents.models.embedded import starts
from orchestrator_agents.models.embedded.activity import Activity, ActivityWatcher
from orchestrator_agents.models.embedded.chat import Chat
from orchestrator_agents.models.embedded.errors import Cancelled, EngineError
from orchestrator_agents.models.embedded.server import SLOTS, Server

READING_START = "Reading worked examples, once"
_LOOP_CHARS = 250
"""More than the longest list of equal numbers that a small model may write."""


class Engine:
    def __init__(self, weights: Path, tell: ActivityWatcher, cancelled: threading.Event) -> None:
        self._tell = tell
        self._cancelled = cancelled
        self._server = Server(weights, starts.FOLDER)
        self._chat = Chat(self._server)
        self._starts = starts.Starts(self._server, weights)
        self._context: int = self._server.properties["default_generation_settings"]["n_ctx"]
        self._held: dict[int, list[int]] = {slot: [] for slot in range(SLOTS)}
        """Each slot's last prompt, from the least recently used."""

    def answer(self, messages: list[dict[str, str]], max_tokens: int, fixed: int = 0, **options: Any) -> dict[str, Any]:
        """`options` are the server's own, such as `grammar` and `stop`."""
        tokens, start = self._chat.encode(messages, fixed)
        if len(tokens) >= self._context:
            raise EngineError(f"The prompt is too long: {len(tokens)} tokens, for a context of {self._context}.")
        slot = self._follow_up(tokens, start)
        if slot is None:
            slot = self._begin(tokens[:start])
        content, last = self._run(slot, tokens, n_predict=max_tokens, **options)
        return {
            "content": content,
            "finish_reason": {"limit": "length", "loop": "repetition"}.get(last["stop_type"], "stop"),
            "input_tokens": len(tokens),
            "output_tokens": last["tokens_predicted"],
            "reused_tokens": last["timings"]["cache_n"],
        }

    def _follow_up(self, tokens: list[int], start: int) -> int | None:
        """The slot whose prompt this one mostly repeats, beyond the fixed start."""
        shared = {slot: _shared(held, tokens) for slot, held in self._held.items() if held}
        followed = [slot for slot in shared if shared[slot] >= max(start, (start + len(self._held[slot])) / 2)]
        return max(followed, key=shared.__getitem__, default=None)

    def _begin(self, start: list[int]) -> int:
        """A slot that holds the fixed start."""
        slot = next(iter(self._held))
        self._erase(slot)
        if not start:
            return slot
        if self._starts.restore(slot, start):
            return slot
        for other, held in self._held.items():
            if held[: len(start)] == start:  # The disk may be full, or read-only.
                return other
        self._run(slot, start, READING_START, n_predict=0)
        self._starts.save(slot, start)
        self._tell(None)
        return slot

    def _run(self, slot: int, tokens: list[int], activity: str = "", **options: Any) -> tuple[str, dict[str, Any]]:
        # Until it has read them all, what the slot holds is unknown.
        del self._held[slot]
        self._held[slot] = []
        request = {"prompt": tokens, "id_slot": slot, "temperature": 0, "samplers": ["temperature"], **options}
        content = ""
        with closing(self._server.stream("/completion", return_progress=True, **request)) as events:
            for event in events:
                if self._cancelled.is_set():
                    raise Cancelled
                if activity and (progress := event.get("prompt_progress")):
                    self._tell(Activity(activity, progress["processed"] / progress["total"]))
                content += event["content"]
                if _is_looping(content):
                    event = event | {"stop_type": "loop", "timings": {"cache_n": 0}}
                    break
        self._held[slot] = tokens
        return content, event

    def _erase(self, slot: int) -> None:
        self._server.post(f"/slots/{slot}?action=erase")
        self._held[slot] = []


def _is_looping(text: str) -> bool:
    """Its end is one short piece, over and over. It would go on to the token limit, which takes minutes."""
    end = text[-_LOOP_CHARS:]
    return len(end) == _LOOP_CHARS and any(end[size:] == end[:-size] for size in range(1, _LOOP_CHARS // 5))


def _shared(first: list[int], second: list[int]) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )
