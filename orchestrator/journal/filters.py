"""Choosing among a run's messages by their envelopes."""

from dataclasses import dataclass

from orchestrator.journal.chain import Entry
from orchestrator_contracts.messages import Message


@dataclass(frozen=True)
class MessageFilter:
    task: str | None = None
    """A fan-out's id also stands for its items."""
    agent: str | None = None
    """The sender or the recipient."""
    kind: str | None = None

    def __call__(self, message: Entry | Message) -> bool:
        tasks = (message.task, message.task.partition("[")[0]) if message.task else ()
        return (
            self.task in (None, *tasks)
            and self.agent in (None, message.sender, message.recipient)
            and self.kind in (None, message.kind)
        )
