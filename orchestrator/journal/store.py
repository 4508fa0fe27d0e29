"""Stored runs: creating, reading, posting to and deleting them. Blocking; async callers use `in_thread`."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import anyio
import anyio.to_thread
from sqlalchemy import Connection, Select, delete, insert, select
from sqlalchemy.exc import IntegrityError

from orchestrator.journal import chain
from orchestrator.journal.chain import Entry, Tampered
from orchestrator.journal.database import Database
from orchestrator.journal.tables import INBOX, MESSAGES, PAYLOADS, RUNS, RunRow
from orchestrator_contracts.base import Payload
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.messages import PAYLOADS as KINDS

T = TypeVar("T")
_ENTRIES = select(MESSAGES, PAYLOADS.c.salt, PAYLOADS.c.body).outerjoin(
    PAYLOADS, (PAYLOADS.c.run_id == MESSAGES.c.run_id) & (PAYLOADS.c.seq == MESSAGES.c.seq)
)


@dataclass(frozen=True)
class Record:
    """A run's whole chain, and where it is said to end."""

    run_id: str
    entries: list[Entry]
    length: int
    head: str
    index: RunRow | None = None
    """What the database lists it as. An export has none."""

    def verified(self) -> list[Entry]:
        chain.verify(self.run_id, self.entries, self.length, self.head)
        if self.index and not self._agrees_with(self.index):
            raise Tampered(f"Run {self.run_id}: its row in the list of runs was altered.")
        return self.entries

    def _agrees_with(self, index: RunRow) -> bool:
        first, last = self.entries[0], self.entries[-1]
        ended = json.loads(last.body or "{}").get("status") if last.kind in ("result", "erasure") else "waiting"
        if index.created != first.time or index.status not in (ended, "running", "queued"):
            return False
        request = json.loads(first.body or "null")
        listed = (index.conversation, index.forked_from)
        return not request or listed == (request["conversation"], request["fork"] and request["fork"]["run_id"])


class Store:
    def __init__(self, url: str) -> None:
        self.database = Database(url)
        # Its own threads, so that slow capabilities can't starve the journal.
        self._threads = anyio.CapacityLimiter(4)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)

    def create(self, entries: Sequence[Entry], conversation: str | None, forked_from: str | None) -> bool:
        """False if the run exists already."""
        last = entries[-1]
        row = RunRow(
            id=last.run_id,
            created=entries[0].time,
            status="queued",
            conversation=conversation,
            forked_from=forked_from,
            length=last.seq,
            head=last.hash,
        )
        with self.database.writing() as connection:
            if connection.scalar(select(RUNS.c.id).where(RUNS.c.id == row.id)):
                return False
            connection.execute(insert(RUNS), row.model_dump())
            insert_entries(connection, entries)
        return True

    def read(self, run_id: str) -> Record:
        with self.database.reading() as connection:
            run = find_run(connection, run_id)
            rows = connection.execute(_ENTRIES.where(MESSAGES.c.run_id == run_id).order_by(MESSAGES.c.seq))
            return Record(run_id, [Entry(*row) for row in rows], run.length, run.head, run)

    def last_entries(
        self,
        limit: int | None = None,
        statuses: Collection[str] = (),
        conversation: str | None = None,
        before: str | None = None,
    ) -> list[Entry]:
        """The last message of each matching run, newest run first."""
        query = _ENTRIES.join(RUNS, (RUNS.c.id == MESSAGES.c.run_id) & (RUNS.c.length == MESSAGES.c.seq))
        query = query.where(RUNS.c.status.in_(statuses)) if statuses else query
        query = query.where(RUNS.c.conversation == conversation) if conversation else query
        query = query.where(RUNS.c.created < before) if before else query
        with self.database.reading() as connection:
            return [Entry(*row) for row in connection.execute(query.order_by(RUNS.c.created.desc()).limit(limit))]

    def family(self, run_id: str) -> list[str]:
        """The run that this one descends from, and all its forks, oldest first."""
        with self.database.reading() as connection:
            parents = dict(connection.execute(_FORKS.order_by(RUNS.c.created)).all())

        def origin(name: str) -> str:
            for _ in parents:  # bounded, in case the table was edited into a loop
                if name not in parents:
                    break
                name = parents[name]
            return name

        first = origin(run_id)
        return [first, *(name for name in parents if origin(name) == first)]

    def post(self, run_id: str, item_id: str, item: Payload) -> bool:
        """Leave an answer or a cancel for the run's owner. False if that id was already taken."""
        row = {"run_id": run_id, "id": item_id, "kind": item.KIND, "body": item.model_dump_json()}
        try:
            with self.database.writing() as connection:
                connection.execute(insert(INBOX), row)
        except IntegrityError:
            return False
        return True

    def posted(self, run_id: str) -> dict[str, Payload]:
        with self.database.reading() as connection:
            rows = connection.execute(select(INBOX).where(INBOX.c.run_id == run_id))
            try:
                return {row.id: KINDS[row.kind].model_validate_json(row.body) for row in rows}
            except (KeyError, ValueError):
                raise Tampered(f"Run {run_id}: an answer in its inbox was altered.") from None

    def delete(self, run_ids: Sequence[str]) -> list[str]:
        """Delete whole runs, newest first, sparing any that a remaining fork cites. Returns those deleted."""
        deleted = []
        with self.database.writing() as connection:
            forks = dict(connection.execute(_FORKS).all())
            for run_id in run_ids:
                if run_id not in forks.values():
                    for table in (MESSAGES, PAYLOADS, INBOX):
                        connection.execute(delete(table).where(table.c.run_id == run_id))
                    connection.execute(delete(RUNS).where(RUNS.c.id == run_id))
                    forks.pop(run_id, None)
                    deleted.append(run_id)
        self.database.forget()
        return deleted


_FORKS: Select[str, str] = select(RUNS.c.id, RUNS.c.forked_from).where(RUNS.c.forked_from.is_not(None))


def find_run(connection: Connection, run_id: str) -> RunRow:
    row = connection.execute(select(RUNS).where(RUNS.c.id == clean_text(run_id))).first()
    if row is None:
        if connection.scalar(select(MESSAGES.c.seq).where(MESSAGES.c.run_id == clean_text(run_id)).limit(1)):
            raise Tampered(f"Run {run_id}: its row in the list of runs is missing.")
        raise InputError(f"There is no run '{run_id}'. `orchestrator runs` lists them.")
    return RunRow(**row._asdict())


def insert_entries(connection: Connection, entries: Sequence[Entry]) -> None:
    rows = [entry._asdict() for entry in entries]
    connection.execute(insert(MESSAGES), rows)
    connection.execute(insert(PAYLOADS), rows)
