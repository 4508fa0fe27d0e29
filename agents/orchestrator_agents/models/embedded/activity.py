"""Tells a person what the embedded model is busy with, when that is slow."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass


@dataclass(frozen=True)
class Activity:
    text: str
    done: float | None = None
    """From 0 to 1, where that is known."""
    setup: bool = False
    """The download or the conversion, which may take minutes."""

    def __str__(self) -> str:
        return f"{self.text}: {self.done:.0%}" if self.done else self.text


ActivityWatcher = Callable[[Activity | None], None]
"""Called from another thread. None means that the activity is over."""


class Lines:
    """A watcher that prints a line on standard error at the start, and for set-up at each quarter."""

    def __init__(self, setup_only: bool) -> None:
        self._setup_only = setup_only
        self._shown: tuple[str, int] | None = None

    def __call__(self, activity: Activity | None) -> None:
        if activity is None or (self._setup_only and not activity.setup):
            self._shown = None
            return
        quarter = min(int(4 * (activity.done or 0)), 3) if activity.setup else 0
        if self._shown != (activity.text, quarter):
            self._shown = (activity.text, quarter)
            print(activity, file=sys.stderr, flush=True)


_watchers: list[ActivityWatcher] = [Lines(setup_only=True)]


@contextmanager
def watching(watcher: ActivityWatcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def announce(activity: Activity | None) -> None:
    with suppress(OSError, ValueError):  # Standard error may be closed.
        _watchers[-1](activity)
