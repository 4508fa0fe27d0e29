"""Choosing among a run's messages by their envelopes, and among side effects."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from orchestrator.journal.chain import Entry
from orchestrator_contracts.calls import SideEffect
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


@dataclass(frozen=True)
class EffectFilter:
    """Runs that have one side effect with all of this. It is false if it asks for nothing."""

    action: str | None = None
    params: Mapping[str, object] = field(default_factory=dict)
    outcome: str | None = None

    def __bool__(self) -> bool:
        return bool(self.action or self.params or self.outcome)

    def __call__(self, effect: SideEffect) -> bool:
        same = all(
            n in effect.params and _comparable(effect.params[n]) == _comparable(v) for n, v in self.params.items()
        )
        return same and self.action in (None, "", effect.action) and self.outcome in (None, "", effect.outcome)

    def words(self) -> list[str]:
        """What a call's JSON must hold, in any letter case, so that the database can leave most runs out."""
        values = (value for value in map(_comparable, self.params.values()) if isinstance(value, str))
        return [word for value in values for word in re.findall(r"[a-z0-9-]+", value) if value.isascii()]


def _comparable(value: object) -> Decimal | str:
    text = str(value).strip().lower()
    return Decimal(text) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text) else text
