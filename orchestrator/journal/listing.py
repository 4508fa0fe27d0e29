"""Finding runs by their rows in the list of runs. Blocking."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, func, select, tuple_

from orchestrator.journal.database import Database
from orchestrator.journal.filters import EffectFilter
from orchestrator.journal.rows import ListedRun
from orchestrator.journal.tables import INBOX, ITS_PAYLOAD, MESSAGES, PAYLOADS, RUNS
from orchestrator_contracts.calls import Call, Intent, Precedent
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.owner import Owner, tag
from orchestrator_contracts.people import Cancel, Question
from orchestrator_contracts.results import ACTIVE


@dataclass(frozen=True)
class Scope:
    """The runs that a server or a key may know of. None sets no bound."""

    projects: Collection[str] | None = None
    tenants: Collection[str] | None = None
    submitter: str | None = None
    owner: Owner | None = None

    def holds(self, run: ListedRun) -> bool:
        return all(getattr(run, column) in allowed for column, allowed in self._bounds().items())

    def conditions(self) -> list[ColumnElement[bool]]:
        return [RUNS.c[column].in_(allowed) for column, allowed in self._bounds().items()]

    def _bounds(self) -> dict[str, list[str]]:
        bounds = {"submitter": self.submitter, "owner": self.owner.id if self.owner else None}
        projects = {} if self.projects is None else {"project": list(self.projects)}
        tenants = {} if self.tenants is None else {"tenant": [tag(tenant) for tenant in self.tenants]}
        return {column: [value] for column, value in bounds.items() if value is not None} | projects | tenants


EVERYONE = Scope()


@dataclass(frozen=True)
class RunFilter:
    statuses: Collection[str] = ()
    conversation: str | None = None
    submitter: str | None = None
    words: str = ""
    """Each must be in the start of the request, or begin the run's id."""
    before: tuple[str, str] | None = None
    """A time, and an id to break ties."""
    scope: Scope = EVERYONE
    forked_from: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    effect: EffectFilter = field(default_factory=EffectFilter)
    """The conditions only narrow the runs down to those that may have it."""

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions = self.scope.conditions()
        if self.since:
            conditions.append(RUNS.c.created >= _stored(self.since))
        if self.until:
            conditions.append(RUNS.c.created < _stored(self.until))
        if self.effect:
            words = [*self.effect.words(), *([f'"action":"{self.effect.action}"'] if self.effect.action else [])]
            holding = (PAYLOADS.c.body.icontains(word, autoescape=True) for word in words if word.isascii())
            calls = MESSAGES.join(PAYLOADS, ITS_PAYLOAD)
            own = select(calls).where(MESSAGES.c.run_id == RUNS.c.id, MESSAGES.c.kind == Call.KIND, *holding)
            # Only a guarded call has a precedent or an intent, so runs that only read are never opened.
            guarded = select(MESSAGES).where(
                MESSAGES.c.run_id == RUNS.c.id, MESSAGES.c.kind.in_([Precedent.KIND, Intent.KIND])
            )
            conditions += [guarded.correlate(RUNS).exists(), own.correlate(RUNS).exists()]
        if self.statuses:
            conditions.append(RUNS.c.status.in_(self.statuses))
        for column in ("conversation", "submitter", "forked_from"):
            if (value := getattr(self, column)) is not None:
                conditions.append(RUNS.c[column] == value)
        if self.before:
            # The first is implied by the second, and lets the index be used.
            conditions += [RUNS.c.created <= self.before[0], tuple_(RUNS.c.created, RUNS.c.id) < self.before]
        return conditions + [
            RUNS.c.title.contains(word, autoescape=True) | RUNS.c.id.startswith(word, autoescape=True)
            for word in self.words.casefold().split()
        ]


def _stored(time: datetime) -> str:
    """With no zone, it is this machine's time."""
    try:
        return time.astimezone(UTC).isoformat()
    except (OverflowError, ValueError, OSError):
        raise InputError(f"The time {time} is out of range.") from None


def latest(database: Database, matching: RunFilter, limit: int | None = None) -> list[ListedRun]:
    """Newest first."""
    runs = select(RUNS).where(*matching.conditions()).order_by(RUNS.c.created.desc(), RUNS.c.id.desc()).limit(limit)
    with database.reading() as connection:
        return list(connection.execute(runs))


def later_turns(database: Database, run: ListedRun) -> list[ListedRun]:
    """Its submitter's, whoever owns them, oldest first."""
    if run.conversation is None:
        return []
    same = (RUNS.c.conversation == run.conversation, RUNS.c.submitter == run.submitter)
    with database.reading() as connection:
        return list(
            connection.execute(select(RUNS).where(*same, RUNS.c.created > run.created).order_by(RUNS.c.created))
        )


def turns_that_acted(database: Database, run: ListedRun) -> list[str]:
    """The runs of its conversation and owner that began a side effect or asked a person, oldest first."""
    acted = select(MESSAGES).where(MESSAGES.c.run_id == RUNS.c.id, MESSAGES.c.kind.in_([Intent.KIND, Question.KIND]))
    same = (RUNS.c.conversation == run.conversation, RUNS.c.owner == run.owner)
    with database.reading() as connection:
        return list(connection.scalars(select(RUNS.c.id).where(*same, acted.exists()).order_by(RUNS.c.created)))


def open_questions(database: Database, scope: Scope = EVERYONE) -> list[tuple[ListedRun, Question]]:
    """With each one's run, oldest first. Every answer passes through the inbox, so no chain need be read."""
    unended = RunFilter((*ACTIVE, "waiting"), scope=scope).conditions()
    asked = (
        select(RUNS, PAYLOADS.c.body)
        .join(MESSAGES, (MESSAGES.c.run_id == RUNS.c.id) & (MESSAGES.c.kind == Question.KIND))
        .join(PAYLOADS, ITS_PAYLOAD)
        .order_by(RUNS.c.created, MESSAGES.c.seq)
    )
    posted = select(INBOX.c.run_id, INBOX.c.id).join(RUNS, RUNS.c.id == INBOX.c.run_id)
    found = []
    with database.reading() as connection:
        closed = set(map(tuple, connection.execute(posted.where(*unended))))
        for row in connection.execute(asked.where(*unended)):
            with suppress(ValueError):  # one damaged run must not hide the others
                question = Question.model_validate_json(row.body, extra="ignore")
                if closed.isdisjoint([(row.id, question.id), (row.id, Cancel.KIND)]):
                    found.append((row, question))
    return found


def due(database: Database, scope: Scope, among: Collection[str] | None = None) -> dict[str, float]:
    """The runs that a dispatcher should see driven, and since when, longest first."""
    query = select(RUNS.c.id, RUNS.c.due).where(*scope.conditions()).order_by(RUNS.c.due)
    # Those that are named were just made due, by a clock that may be a little ahead.
    query = query.where(RUNS.c.due <= time.time()) if among is None else query.where(RUNS.c.id.in_(among))
    with database.reading() as connection:
        return {run_id: since for run_id, since in connection.execute(query) if since is not None}


def backlog(database: Database, scope: Scope) -> int:
    """How many accepted runs are queued or running."""
    with database.reading() as connection:
        query = select(func.count()).where(RUNS.c.due <= time.time(), *scope.conditions())
        return connection.execute(query).scalar_one()
