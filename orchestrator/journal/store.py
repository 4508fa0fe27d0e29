"""Stored runs: creating, reading, posting to and deleting them. Async callers use `in_thread` for what blocks."""

import glob
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
import anyio.to_thread
from sqlalchemy import Connection, Select, bindparam, case, delete, func, insert, literal, make_url, select, update
from sqlalchemy.exc import ArgumentError, IntegrityError

from orchestrator.journal.chain import Entry, Signed, Tampered
from orchestrator.journal.codec import read_messages
from orchestrator.journal.commits import Commits
from orchestrator.journal.database import Database
from orchestrator.journal.enclosures import Enclosures
from orchestrator.journal.ownership import is_owned
from orchestrator.journal.polling import Poller
from orchestrator.journal.postgres import PostgreSQL
from orchestrator.journal.record import Record
from orchestrator.journal.rows import ListedRun, find_run, insert_entries, owner_columns
from orchestrator.journal.signing import Heads, Keys, signer
from orchestrator.journal.sqlite import SQLite
from orchestrator.journal.tables import INBOX, ITS_PAYLOAD, MESSAGES, OF_A_RUN, PAYLOADS, RUNS, SIGNATURES, UPLOADS
from orchestrator_contracts.base import Payload, Unknown
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.messages import PAYLOADS as KINDS
from orchestrator_contracts.messages import Message
from orchestrator_contracts.people import Answer
from orchestrator_contracts.redaction import SECRET
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import ACTIVE, ENDED

T = TypeVar("T")
# What every run asks is built once, since building a statement costs more than running it.
_POSTED = select(INBOX).where(INBOX.c.run_id == bindparam("run"))
_ENTRIES = (
    select(MESSAGES, PAYLOADS.c.salt, PAYLOADS.c.body)
    .outerjoin(PAYLOADS, ITS_PAYLOAD)
    .where(MESSAGES.c.run_id == bindparam("run"))
    .order_by(MESSAGES.c.seq)
)
_SIGNED = select(*SIGNATURES.c[Signed._fields]).where(SIGNATURES.c.run_id == bindparam("run"))
_NEW_RUN = insert(RUNS)
_FORKS: Select[str, str] = select(RUNS.c.id, RUNS.c.forked_from).where(RUNS.c.forked_from.is_not(None))


class Store:
    def __init__(self, url: str) -> None:
        self.database = _open(url)
        self.keys = Keys()
        self.heads = Heads(self.database.place)
        self.commits = Commits(self.database)
        self.inboxes = self._poller(select(INBOX.c.run_id, func.count()).group_by(INBOX.c.run_id))
        self.lengths = self._poller(select(RUNS.c.id, RUNS.c.length))
        self.stops = self._poller(select(RUNS.c.id, literal(1)).where(RUNS.c.status.not_in(ACTIVE)))
        # Its own threads, so that slow capabilities can't starve the journal.
        self._threads = anyio.CapacityLimiter(4)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)

    async def create(self, first: Entry, request: Request, enclosures: Enclosures, dispatched: bool) -> bool:
        """False if the run exists already."""
        row = {
            "id": first.run_id,
            "created": first.time,
            "status": "queued",
            "conversation": request.conversation,
            "forked_from": request.fork.run_id if request.fork else None,
            "length": first.seq,
            "head": first.hash,
            **owner_columns(request.project, request.by, request.caller),
            "private": enclosures.private,
            "title": " ".join(request.text.split())[:500].casefold(),
            "due": time.time() if dispatched else None,
        }

        def write(connection: Connection) -> None:
            connection.execute(_NEW_RUN, row)
            insert_entries(connection, [first])
            self.heads.forget(first.run_id)  # a deleted journal may have had a run with this idempotency key
            for name, content in enclosures.uploads.items():
                connection.execute(insert(UPLOADS), {"run_id": first.run_id, "name": name, "content": content})

        try:
            await self.commits.write(write)
        except IntegrityError:
            return False
        return True

    def listed(self, run_id: str) -> ListedRun:
        with self.database.reading() as connection:
            return find_run(connection, run_id)

    def read(self, run_id: str, after: int = 0, until: int | None = None) -> Record:
        """Only a whole record can be verified."""
        query = _ENTRIES.where(MESSAGES.c.seq > after) if after else _ENTRIES
        query = query.where(MESSAGES.c.seq <= until) if until else query
        kept = self.heads.of(run_id)
        with self.database.reading() as connection:
            run = find_run(connection, run_id)
            entries = [Entry(*row) for row in connection.execute(query, {"run": run_id}).all()]
            signatures = [Signed(*row) for row in connection.execute(_SIGNED, {"run": run_id})]
            record = Record(run_id, entries, run.length, run.head, run, signatures, kept)
            late = [each for each in entries[record.signed_length :] if each.kind == Answer.KIND] if signatures else []
            posted = connection.execute(_POSTED, {"run": run_id}).all() if late and not (after or until) else None
        if posted is not None:
            given = {_spelled(r.body) for r in posted if signer(r.signature, _posting(r.run_id, r.id, r.body))}
            if forged := [each.seq for each in late if not _is_among(_spelled(each.body), given)]:
                return replace(record, problem=f"Run {run_id}: message {forged[0]} is an answer that nobody signed.")
        return record

    def messages(self, run_id: str) -> list[Message]:
        """All of them, verified."""
        return read_messages(self.read(run_id).verified())

    def request(self, run_id: str) -> Request | None:
        """None once erased."""
        payloads = (message.payload for message in read_messages(self.read(run_id, until=1).entries))
        return next((payload for payload in payloads if isinstance(payload, Request)), None)

    def enclosures(self, run_id: str, request: Request | None) -> Enclosures:
        """What came with the request, checked against it unless it was erased."""
        if request and not request.has_enclosures:
            return Enclosures()
        with self.database.reading() as connection:
            rows = connection.execute(select(UPLOADS).where(UPLOADS.c.run_id == run_id))
            uploads, private = {row.name: row.content for row in rows}, find_run(connection, run_id).private
        with suppress(ValueError, TypeError):
            found = Enclosures.stored(uploads, private)
            if not request or found.digests() == request.model_dump(include={"uploads", "private_caller"}):
                return found
        raise Tampered(f"Run {run_id}: an uploaded file is missing or was altered, or its caller data was.")

    def caller(self, run_id: str, request: Request) -> dict[str, str]:
        """All of its caller data."""
        private = self.enclosures(run_id, request).caller if request.private_caller else {}
        return {**request.caller, **private}

    async def until_stopped(self, run_id: str) -> None:
        """Until the run has ended or waits for a person."""
        while (await self.in_thread(self.listed, run_id)).status in ACTIVE:
            await self.stops.wait(run_id, 0)

    def is_driven(self, run_id: str) -> bool:
        with self.database.reading() as connection:
            return is_owned(self.database, connection, find_run(connection, run_id))

    def with_forks(self, run_ids: Sequence[str]) -> list[str]:
        """These runs, and all that descend from them."""
        found = dict.fromkeys(run_ids)
        with self.database.reading() as connection:
            for fork, parent in connection.execute(_FORKS.order_by(RUNS.c.created)):
                if parent in found:
                    found[fork] = None
        return list(found)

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

    def post(self, run_id: str, item_id: str, item: Payload, dispatched: bool = False) -> bool:
        """Leave an answer or a cancel for the run's owner. False if that id was already taken."""
        return self.post_all({(run_id, item_id): item}, dispatched)

    def post_all(self, items: Mapping[tuple[str, str], Payload], dispatched: bool) -> bool:
        """By run and id. All or none."""
        rows = [
            {"run_id": r, "id": i, "kind": item.KIND, "body": item.model_dump_json()} for (r, i), item in items.items()
        ]
        if not (problem := self.keys.problem()):
            rows = [
                row | {"signature": self.keys.sign(_posting(row["run_id"], row["id"], row["body"]))} for row in rows
            ]
        elif any(self.read(run_id, until=1).signatures for run_id, _ in items):
            raise InputError(problem)
        status = case((RUNS.c.status == "waiting", "queued"), else_=RUNS.c.status)
        due = time.time() if dispatched else case((RUNS.c.due.is_not(None), time.time()))
        unended = update(RUNS).where(RUNS.c.status.not_in(ENDED)).values(status=status, due=due)
        try:
            with self.database.writing() as connection:
                for run_id in sorted({run_id for run_id, _ in items}):  # in one order, so that two can't deadlock
                    connection.execute(unended.where(RUNS.c.id == run_id))
                connection.execute(insert(INBOX), rows)
        except IntegrityError:
            return False
        return True

    def posted(self, run_id: str, needs_signature: Callable[[str], bool] | None = None) -> dict[str, Payload]:
        with self.database.reading() as connection:
            rows = connection.execute(_POSTED, {"run": run_id}).all()
            for row in (row for row in rows if needs_signature and needs_signature(row.id)):
                if not (key := signer(row.signature, _posting(run_id, row.id, row.body))):
                    raise Tampered(f"Run {run_id}: an answer in its inbox was altered, or nobody signed it.")
                if not self.keys.knows(key):
                    raise InputError(
                        f"Run {run_id}: an answer in its inbox is signed by an unknown key, {key}. If that key is "
                        "yours, add it to the file `trusted` in ORCHESTRATOR_SIGNING_DIR, and resume the run."
                    )
            try:
                return {
                    row.id: KINDS.get(row.kind, Unknown).model_validate_json(row.body, extra="ignore") for row in rows
                }
            except ValueError:
                raise Tampered(f"Run {run_id}: an answer in its inbox was altered.") from None

    def delete(self, run_ids: Sequence[str]) -> list[str]:
        """Delete whole runs, newest first, sparing any that a remaining fork cites. Returns those deleted."""
        deleted = []
        with self.database.writing() as connection:
            forks = dict(connection.execute(_FORKS).all())
            for run_id in run_ids:
                if run_id not in forks.values():
                    for table in OF_A_RUN:
                        connection.execute(delete(table).where(table.c.run_id == run_id))
                    connection.execute(delete(RUNS).where(RUNS.c.id == run_id))
                    forks.pop(run_id, None)
                    deleted.append(run_id)
        for run_id in deleted:
            self.heads.forget(run_id)
        self.database.forget()
        return deleted

    def _poller(self, counts: Select[str, int]) -> Poller:
        query = counts.where(counts.selected_columns[0].in_(bindparam("runs", expanding=True)))

        def read(run_ids: Collection[str]) -> dict[str, int]:
            with self.database.reading() as connection:
                return dict(connection.execute(query, {"runs": run_ids}).all())

        return Poller(partial(self.in_thread, read))


def _posting(run_id: str, item_id: str, body: str) -> str:
    return f"orchestrator-inbox/1 {run_id} {item_id} {body}"


def _spelled(body: str | None) -> str:
    """An answer as this version writes it."""
    with suppress(ValueError):
        return Answer.model_validate_json(body or "", extra="ignore").model_dump_json()
    return str(body)


def _is_among(answer: str, given: Collection[str]) -> bool:
    """But for secrets, which are removed as an answer is chained."""
    pattern = "*".join(map(glob.escape, answer.split(SECRET)))
    return answer in given or any(fnmatchcase(each, pattern) for each in given)


def _open(url: str) -> Database:
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        if parsed.get_backend_name() in ("postgresql", "postgres"):
            return PostgreSQL(parsed)
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return SQLite(Path(str(parsed.database)).expanduser().resolve())
    raise InputError(
        "ORCHESTRATOR_DATABASE_URL must name a SQLite file or a PostgreSQL database, "
        "such as sqlite:///journal.db or postgresql://user@host/name."
    )
