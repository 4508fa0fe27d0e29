"""What the store and a run's owner both do inside a transaction: find the run's row, and add messages."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from orchestrator.journal.chain import Entry, Tampered
from orchestrator.journal.tables import MESSAGES, PAYLOADS, RUNS
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.errors import NotFound
from orchestrator_contracts.owner import Owner, tag

ListedRun = Row[Any]
"""A run's row in the list of runs."""
_RUN = select(RUNS).where(RUNS.c.id == bindparam("run"))
_INSERTS = [(table.name, table.c.keys(), attrgetter(*table.c.keys())) for table in (MESSAGES, PAYLOADS)]
_ROWS_AT_ONCE = 50


def find_run(connection: Connection, run_id: str) -> ListedRun:
    row = connection.execute(_RUN, {"run": clean_text(run_id)}).first()
    if row is None:
        if connection.scalar(select(MESSAGES.c.seq).where(MESSAGES.c.run_id == clean_text(run_id)).limit(1)):
            raise Tampered(f"Run {run_id}: its row in the list of runs is missing.")
        raise NotFound.run(run_id)
    return row


def owner_columns(project: str, submitter: str, caller: Mapping[str, str]) -> dict[str, str | None]:
    owner = Owner.of(project, submitter, caller)
    return {"project": project, "submitter": submitter, "tenant": tag(owner.tenant), "owner": owner.id}


def insert_entries(connection: Connection, entries: Sequence[Entry]) -> None:
    """Many rows to a statement: SQLite's driver gives up the interpreter at each, and waits for it behind the loop."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    for table, names, values_of in _INSERTS:
        row = f"({','.join([mark] * len(names))})"
        for start in range(0, len(entries), _ROWS_AT_ONCE):
            some = entries[start : start + _ROWS_AT_ONCE]
            statement = f"INSERT INTO {table} ({','.join(names)}) VALUES {','.join([row] * len(some))}"
            connection.exec_driver_sql(statement, tuple(value for entry in some for value in values_of(entry)))
