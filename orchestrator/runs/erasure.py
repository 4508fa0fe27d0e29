"""Erasing a run, and the copies of it that other runs hold. Blocking."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, select, update

from orchestrator.journal import listing
from orchestrator.journal.chain import QUOTING, Entry
from orchestrator.journal.journal import Journal
from orchestrator.journal.ownership import Ownership
from orchestrator.journal.pen import Pen
from orchestrator.journal.store import Store
from orchestrator.journal.tables import INBOX, MESSAGES, PAYLOADS, RUNS, UPLOADS
from orchestrator.project.cache import cache_dir
from orchestrator_contracts.calls import Observation
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.messages import Address
from orchestrator_contracts.people import Erasure
from orchestrator_contracts.results import ENDED


def erase(store: Store, run_id: str, by: str) -> list[str]:
    """All or nothing. Returns the ids of all the runs that it changed.

    Its forks are erased whole, and so are later turns that read its files. The other later turns lose their quotes.
    """
    whole = store.with_forks([run_id])
    turns = (turn for each in whole for turn in _later_turns(store, each))
    later = [each for each in store.with_forks(list(turns)) if each not in whole]
    files = _own_files(store, run_id)
    whole += [each for each in later if _has_read(store, each, files)]
    quoting = [each for each in later if each not in whole]
    with ExitStack() as held:
        closings = {each: _close(store, each, run_id, each in whole, by, held) for each in (*whole, *quoting)}
        signed = {}
        with store.database.writing() as connection:
            connection.execute(delete(UPLOADS).where(UPLOADS.c.run_id.in_(quoting), UPLOADS.c.content.in_(files)))
            for each, (ownership, pen, erasure) in closings.items():
                (_remove_all if each in whole else _remove_quotes)(connection, each)
                ownership.append_last(erasure, connection)
                signed[each] = pen.sign([erasure], connection)
    for each, heads in signed.items():
        store.heads.add(each, heads)
    store.database.forget()
    for cache in ("replies", "vectors"):  # which don't know whose each entry was
        shutil.rmtree(cache_dir() / cache, ignore_errors=True)
    return list(closings)


def _later_turns(store: Store, run_id: str) -> Iterator[str]:
    """The first release knew a conversation by its submitter alone, so its turns passed copies on to other owners."""
    run = store.listed(run_id)
    owners = {run.owner}
    for turn in listing.later_turns(store.database, run):
        if turn.owner in owners or ((request := store.request(turn.id)) and not request.project):
            owners.add(turn.owner)
            yield turn.id


def _own_files(store: Store, run_id: str) -> list[bytes]:
    """Those that it brought, and did not inherit. A follow-up has copies of them."""
    run = store.listed(run_id)
    with store.database.reading() as connection:
        same = (RUNS.c.conversation == run.conversation, RUNS.c.owner == run.owner, RUNS.c.created < run.created)
        earlier = select(UPLOADS.c.content).join(RUNS, RUNS.c.id == UPLOADS.c.run_id).where(*same)
        return list(connection.scalars(select(UPLOADS.c.content).where(UPLOADS.c.run_id == run_id).except_(earlier)))


def _has_read(store: Store, run_id: str, files: Collection[bytes]) -> bool:
    names = {name for name, content in store.enclosures(run_id, None).uploads.items() if content in files}
    seen = (message.payload for message in (store.messages(run_id) if names else ()))
    return any(source.name in names for each in seen if isinstance(each, Observation) for source in each.sources)


def _close(
    store: Store, run_id: str, origin: str, whole: bool, by: str, held: ExitStack
) -> tuple[Ownership, Pen, Entry]:
    """Take the run, and make the message that will explain its missing payloads."""
    status = store.listed(run_id).status
    if not (ownership := Ownership.claim(store.database, run_id) if status in ENDED else None):
        which = "" if run_id == origin else f", which holds part of run {origin},"
        raise InputError(f"Run {run_id}{which} has not ended. Cancel it, and then erase {origin}.")
    held.callback(ownership.let_go)
    journal = Journal(run_id, (record := store.read(run_id)).verified())
    facts = {"status": status, "by": by, "at": datetime.now(UTC), "quotes_of": None if whole else origin}
    journal.say(Address(f"erasure{len(journal.messages)}", "person", "engine"), Erasure.model_validate(facts))
    return ownership, Pen(store.keys, record), journal.unsaved[0]


def _remove_all(connection: Connection, run_id: str) -> None:
    connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(title="", conversation=None, private=None))
    for table in (PAYLOADS, INBOX, UPLOADS):
        connection.execute(delete(table).where(table.c.run_id == run_id))


def _remove_quotes(connection: Connection, run_id: str) -> None:
    connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(private=None))
    quoting = select(MESSAGES.c.seq).where(MESSAGES.c.run_id == run_id, MESSAGES.c.kind.in_(QUOTING))
    connection.execute(delete(PAYLOADS).where(PAYLOADS.c.run_id == run_id, PAYLOADS.c.seq.in_(quoting)))
