"""The queue of webhooks. It holds no address and nothing that a person or a model wrote. Blocking."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from orchestrator.journal.database import Database
from orchestrator.journal.tables import DELIVERIES
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.messages import Message
from orchestrator_contracts.owner import tag
from orchestrator_contracts.people import Question
from orchestrator_contracts.results import Run

Delivery = Row[Any]
Hooks = Mapping[str, Collection[str]]
"""The events that each one wants."""


def queue(hooks: Hooks, messages: Sequence[Message], connection: Connection) -> None:
    """Part of the transaction that stores the messages."""
    for message in messages if hooks else ():
        if isinstance(payload := message.payload, Question):
            event = "question.opened"
            data = {"question_id": payload.id} | payload.model_dump(mode="json", include={"kind", "action", "expires"})
        elif isinstance(payload, Run):
            event, data = "run.ended", {"status": payload.status}
        else:
            continue
        body = {"type": event, "timestamp": message.time.isoformat(), "data": {"run_id": message.run_id} | data}
        row = {"run_id": message.run_id, "body": to_text(body), "failures": 0, "due": 0}
        for hook in (hook for hook, events in hooks.items() if event in events):
            connection.execute(insert(DELIVERIES), row | {"id": f"msg_{tag(message.hash, hook)}", "hook": hook})


def claim(database: Database, hooks: Collection[str], most: int, seconds: float) -> Sequence[Delivery]:
    """Those that are due, new ones first. Unless they are settled, they are due again after `seconds`."""
    due = select(DELIVERIES).where(DELIVERIES.c.hook.in_(hooks), DELIVERIES.c.due <= database.clock)
    with database.writing(durable=False) as connection:
        if rows := connection.execute(due.order_by("due").limit(most).with_for_update(skip_locked=True)).all():
            claimed = DELIVERIES.c.id.in_([row.id for row in rows])
            connection.execute(update(DELIVERIES).where(claimed).values(due=database.clock + seconds))
    return rows


def settle(database: Database, delivery: Delivery, retry_in: float | None) -> None:
    """With no retry, it is forgotten."""
    later = update(DELIVERIES).values(failures=delivery.failures + 1, due=database.clock + (retry_in or 0))
    with database.writing(durable=False) as connection:
        connection.execute((later if retry_in else delete(DELIVERIES)).where(DELIVERIES.c.id == delivery.id))
