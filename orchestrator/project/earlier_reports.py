"""Reports that earlier releases saved have no mark. Only the journal tells them from the user's own files."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

from sqlalchemy import select

from orchestrator.journal.store import Store
from orchestrator.journal.tables import ITS_PAYLOAD, MESSAGES, PAYLOADS
from orchestrator_capabilities.files.contents import TICK_SECONDS
from orchestrator_capabilities.files.folder import Listing
from orchestrator_capabilities.reports import mark_report
from orchestrator_contracts.calls import Observation

_SAVED = (
    select(MESSAGES.c.time, PAYLOADS.c.body)
    .join(PAYLOADS, ITS_PAYLOAD)
    .where(MESSAGES.c.sender == "write_report", MESSAGES.c.kind == Observation.KIND)
    .order_by(MESSAGES.c.time)
)


class EarlierReports:
    """Blocking. The journal is read once, and only when the output folder holds a file that may be the user's."""

    def __init__(self, store: Callable[[], Store]) -> None:
        self._store = store

    def leave_out(self, listing: Listing, output: Path) -> Listing:
        inside = f"{output}/"
        found = {f.name: "report" for f in listing.files if str(f.path).startswith(inside) and self._is_one(f.path)}
        return Listing([file for file in listing.files if file.name not in found], listing.own | found)

    def mark(self) -> None:
        """Before the journal forgets them, or they would become the folder's data."""
        for path in filter(self._is_one, map(Path, self._saved)):
            with suppress(OSError):
                mark_report(path, path.read_bytes())

    def _is_one(self, path: Path) -> bool:
        """Unless somebody has written it since."""
        saved = self._saved.get(str(path))
        with suppress(OSError):
            return saved is not None and path.stat().st_mtime <= saved + TICK_SECONDS
        return True

    @cached_property
    def _saved(self) -> dict[str, float]:
        saved = {}
        with self._store().database.reading() as connection:
            for time, body in connection.execute(_SAVED):
                with suppress(ValueError):  # one damaged run must not stop the others
                    for source in Observation.model_validate_json(body, extra="ignore").sources:
                        saved[source.place] = datetime.fromisoformat(time).timestamp()
        return saved
