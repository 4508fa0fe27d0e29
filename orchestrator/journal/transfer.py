"""Copies runs from one journal into another, row for row, so that their hashes hold."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Connection, Table, insert, select

from orchestrator.journal.database import Database
from orchestrator.journal.ownership import is_owned
from orchestrator.journal.signing import Heads
from orchestrator.journal.tables import (
    CLAIMS,
    MESSAGES,
    OF_A_RUN,
    RUNS,
    UPLOADS,
)
from orchestrator_contracts.errors import InputError


@dataclass
class Copied:
    new: set[str] = field(default_factory=set)
    present: int = 0
    differing: list[str] = field(default_factory=list)
    """Copied before, and continued in the source since."""


def copy_runs(source: Database, target: Database) -> Copied:
    """All or nothing. Runs that the target has are left as they are."""
    copied = Copied()
    with source.reading() as reading, target.writing() as writing:
        known = set(writing.scalars(select(RUNS.c.id)))
        for run in reading.execute(select(RUNS)):
            if is_owned(source, reading, run):
                raise InputError(f"A process is driving run {run.id}. Stop all that use {source.place}, and then copy.")
            same_place = (MESSAGES.c.run_id == run.id) & (MESSAGES.c.seq == run.length)
            if run.id not in known:
                copied.new.add(run.id)
            elif writing.scalar(select(MESSAGES.c.hash).where(same_place)) == run.head:
                copied.present += 1
            else:
                copied.differing.append(run.id)
        for table in (RUNS, *OF_A_RUN):
            _copy_rows(table, copied.new, reading, writing)
        _copy_claims(reading, writing)
    before, after = Heads(source.place), Heads(target.place)
    for run_id in copied.new:
        after.forget(run_id)
        after.add(run_id, before.of(run_id))
    return copied


def _copy_claims(reading: Connection, writing: Connection) -> None:
    """Those of pruned runs too. Where both journals have one for the same effect, the target's is enough."""
    known = set(writing.scalars(select(CLAIMS.c.key)))
    if rows := [dict(row) for row in reading.execute(select(CLAIMS)).mappings() if row["key"] not in known]:
        writing.execute(insert(CLAIMS), rows)


def _copy_rows(table: Table, run_ids: Collection[str], reading: Connection, writing: Connection) -> None:
    run_id = "id" if table is RUNS else "run_id"
    for batch in reading.execute(select(table)).mappings().partitions(1 if table is UPLOADS else 200):
        if rows := [dict(row) for row in batch if row[run_id] in run_ids]:
            writing.execute(insert(table), rows)
