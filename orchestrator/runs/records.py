"""Reading and keeping the journal. Nothing here loads a model or runs anything."""

import getpass
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import get_args

from orchestrator.engine.aggregator import result_of
from orchestrator.journal import listing
from orchestrator.journal.chain import Entry, Tampered
from orchestrator.journal.codec import Codec, read_messages
from orchestrator.journal.exports import read_export, write_export
from orchestrator.journal.filters import EffectFilter, MessageFilter
from orchestrator.journal.listing import RunFilter
from orchestrator.journal.record import Record
from orchestrator.journal.rows import ListedRun
from orchestrator.journal.signing import Keys
from orchestrator.journal.store import Store
from orchestrator.project import config
from orchestrator.project.earlier_reports import EarlierReports
from orchestrator.runs import erasure
from orchestrator_contracts.calls import Outcome
from orchestrator_contracts.errors import InputError, NotFound
from orchestrator_contracts.messages import Message
from orchestrator_contracts.people import Cancel, Question
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import ENDED, Run, RunStatus
from orchestrator_contracts.service import Verification

StrPath = str | os.PathLike[str]
HELD_UP = "Held up: "
_PAGE = 500


def current_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return "unknown"


class Records:
    """The stored runs. Where a method takes `run`, it is a run's id or the path of an exported run."""

    def __init__(self, database_url: str | None = None) -> None:
        self._url = database_url or config.named_journal()
        self.is_shared = not self._url
        """Whether it is the default journal, which holds all of a login's projects."""
        self._keys = Keys()
        self._opening = threading.Lock()
        self._opened: Store | None = None

    def get(self, run: StrPath) -> Run:
        """A run whose record was altered says so in `altered`, and holds what can still be read."""
        return self._checked(self.record(run))[0]

    def runs(
        self,
        limit: int | None = 20,
        *,
        status: RunStatus | Sequence[RunStatus] = (),
        user: str | None = None,
        conversation: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        action: str | None = None,
        params: Mapping[str, object] | None = None,
        outcome: Outcome | None = None,
    ) -> list[Run]:
        """Newest first. `action`, `params` and `outcome` must all fit one of a run's side effects."""
        statuses = [status] if isinstance(status, str) else status
        for given, known in ((statuses, get_args(RunStatus)), (filter(None, [outcome]), get_args(Outcome))):
            if unknown := set(given).difference(known):
                raise InputError(f"'{unknown.pop()}' is none of: {', '.join(known)}.")
        effect = EffectFilter(action, params or {}, outcome)
        wanted = RunFilter(statuses, conversation, user, since=since, until=until, effect=effect)
        return [run for _, run, _ in self.search(wanted, limit)]

    def inbox(self) -> list[Question]:
        """All that waits for a person, oldest run first."""
        return [question for _, question in listing.open_questions(self.store.database)]

    def messages(
        self, run: StrPath, *, task: str | None = None, agent: str | None = None, kind: str | None = None
    ) -> list[Message]:
        return list(filter(MessageFilter(task, agent, kind), map(Codec().salvage, self.record(run).entries)))

    def verify(self, run: StrPath, *, head: str | None = None, public_keys: Sequence[str] = ()) -> str:
        """Return the chain's head, or raise Tampered. A `head` that you kept must be in the chain."""
        if not (found := self.check(run, head=head, public_keys=public_keys)).head:
            raise Tampered(found.problem)
        return found.head

    def check(self, run: StrPath, *, head: str | None = None, public_keys: Sequence[str] = ()) -> Verification:
        """The same as a report, with who signed. With `public_keys`, they alone must have signed, up to its end."""
        keys = [key.strip().lower() for key in public_keys]
        if not all(re.fullmatch("[0-9a-f]{64}", key) for key in keys):
            raise InputError("A public key is the 64 characters that `orchestrator public-key` prints.")
        record = self.examined(run)
        found = record.check(keys.__contains__ if keys else self._keys.knows)
        if found.verified and head is not None and head.strip().lower() not in {each.hash for each in record.entries}:
            problem = "no message has that hash, so the chain was cut short or recomputed."
        elif found.verified and keys and (found.state == "unknown key" or record.signed_length < record.length):
            problem = f"that key does not vouch for it. {found.note}"
        else:
            return found
        return found.model_copy(update={"verified": False, "head": None, "problem": f"Run {record.run_id}: {problem}"})

    def export(self, run_id: str, path: StrPath) -> None:
        """An altered run is written too, and its file says so."""
        write_export(self.examined(run_id), Path(path))

    def erase(self, run_id: str, *, by: str | None = None) -> list[str]:
        """Erase an ended run and its forks for good, and what later turns quote of it. Returns all their ids.

        Who spoke to whom, and when, stays and still verifies.
        """
        EarlierReports(lambda: self.store).mark()
        return erasure.erase(self.store, run_id, by or current_user())

    def prune(self, older_than: timedelta) -> list[str]:
        """Delete the ended runs that began longer ago, except those that a remaining fork cites. Returns their ids."""
        before = (datetime.now(UTC) - older_than).isoformat()
        old = listing.latest(self.store.database, RunFilter(ENDED, before=(before, "")))
        EarlierReports(lambda: self.store).mark()
        return self.store.delete([row.id for row in old])

    def close(self) -> None:
        if self._opened:
            self._opened.database.close()

    @property
    def store(self) -> Store:
        """Opened on first use, since an exported run needs no database."""
        with self._opening:
            self._opened = self._opened or Store(self._url or config.default_journal_url())
        return self._opened

    def record(self, run: StrPath) -> Record:
        return read_export(Path(run)) if is_export(run) else self.store.read(str(run))

    def examined(self, run: StrPath) -> Record:
        """With its problem, if it has one. Its uploads are checked too."""
        record = self.record(run)
        problem = record.check(bool).problem
        try:
            if record.listed and not problem:
                request = read_messages(record.entries[:1])[0].payload
                self.store.enclosures(record.run_id, request if isinstance(request, Request) else None)
        except Tampered as error:
            problem = str(error)
        return replace(record, problem=problem)

    def search(self, wanted: RunFilter, limit: int | None) -> Iterator[tuple[ListedRun, Run, Verification]]:
        """Only those that are taken are read and checked."""

        def every(wanted: RunFilter, page: int) -> Iterator[tuple[ListedRun, Run, Verification]]:
            while found := listing.latest(self.store.database, wanted, page):
                for row in found:
                    with suppress(NotFound):  # pruned meanwhile
                        yield row, *self._checked(self.store.read(row.id))
                wanted = replace(wanted, before=(found[-1].created, found[-1].id))

        runs = every(wanted, _PAGE if wanted.effect else min(limit or _PAGE, _PAGE))
        return islice((each for each in runs if not wanted.effect or any(map(wanted.effect, each[1].effects))), limit)

    def _checked(self, record: Record) -> tuple[Run, Verification]:
        found, entries = record.check(self._keys.knows), record.entries
        try:
            if found.verified:
                needed = entries[-1:] if _holds_result(entries[-1]) else entries
                return self._as_it_stands(result_of(read_messages(needed)), record.listed), found
        except Tampered as error:
            found = Verification(verified=False, state="altered", problem=str(error))
        run = Run(run_id=record.run_id, status="failed", created=datetime.now(UTC))
        with suppress(Exception):  # damaged messages can contradict each other in any way
            run = result_of(list(map(Codec().salvage, entries)))
        notices = [f"Its record was altered. {found.problem}", *run.notices]
        marks = {"run_id": record.run_id, "status": "failed", "pending": [], "notices": notices}
        return run.model_copy(update=marks | {"altered": found.problem}), found

    def _as_it_stands(self, run: Run, listed: ListedRun | None) -> Run:
        """With what is not in its chain yet: answers that no owner has taken up, and why none can."""
        if listed is None or run.status in ENDED:
            return run
        posted = self.store.posted(run.run_id) if run.pending else {}
        pending = [question for question in run.pending if question.id not in posted and Cancel.KIND not in posted]
        status = "queued" if run.status == "waiting" and pending != run.pending else run.status
        notices = [*run.notices, HELD_UP + listed.held] if listed.held else run.notices
        return run.model_copy(update={"pending": pending, "status": status, "notices": notices})


def _holds_result(entry: Entry) -> bool:
    """If a run's last entry does, the others need not be read. The first release's left the side effects out."""
    return entry.kind == Run.KIND and '"effects":' in (entry.body or "")


def is_export(run: StrPath) -> bool:
    """A run's id has no dot or slash."""
    return not isinstance(run, str) or "." in run or os.sep in run
