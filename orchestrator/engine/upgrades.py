"""Which versions wrote a run, and what the earlier ones left."""

from collections import defaultdict
from collections.abc import Sequence

from orchestrator.engine.version import VERSION
from orchestrator.journal.journal import Journal
from orchestrator_contracts.base import Unknown
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.messages import LASTING, Address, Message
from orchestrator_contracts.request import Request, Upgrade


def versions(messages: Sequence[Message]) -> list[str]:
    """The one that began the run, and each that took it up."""
    return [message.payload.version for message in messages if isinstance(message.payload, Request | Upgrade)]


def take_up(journal: Journal) -> None:
    """Record that this version goes on with the run, unless it was the last to."""
    earlier = versions(journal.messages)
    if earlier[-1] != VERSION:
        journal.say(Address(f"upgrade{len(earlier)}", "engine", "user"), Upgrade(version=VERSION, previous=earlier[-1]))


def check_readable(messages: Sequence[Message]) -> None:
    """To go on past a call or an answer that can't be read might repeat the one, or drop the other."""
    for message in messages:
        if isinstance(message.payload, Unknown) and message.kind in LASTING:
            raise InputError(
                f"Run {message.run_id}: message {message.seq} ({message.kind}) was written by another version, in a "
                f"form that version {VERSION} can't act on. Upgrade Orchestrator."
            )


class Past:
    """All that was recorded before the run's latest upgrade. Most runs have none."""

    def __init__(self, messages: Sequence[Message]) -> None:
        upgrades = [message.seq for message in messages if isinstance(message.payload, Upgrade)]
        self.restarts = len(upgrades)
        self.length = max(upgrades, default=0)
        self.by_task: dict[str | None, list[Message]] = defaultdict(list)
        for message in messages[: self.length]:
            self.by_task[message.task].append(message)
