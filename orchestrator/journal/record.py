"""A run's chain as it was read, from a database or an export, and the check that it is whole."""

import json
from dataclasses import dataclass

from orchestrator.journal import chain
from orchestrator.journal.chain import Entry, Tampered
from orchestrator.journal.rows import ListedRun, owner_columns


@dataclass(frozen=True)
class Record:
    """A run's whole chain, and where it is said to end."""

    run_id: str
    entries: list[Entry]
    length: int
    head: str
    listed: ListedRun | None = None
    """What the database lists it as. An export has none."""

    def verified(self) -> list[Entry]:
        chain.verify(self.run_id, self.entries, self.length, self.head)
        if self.listed and not self._agrees_with(self.listed):
            raise Tampered(f"Run {self.run_id}: its row in the list of runs was altered.")
        return self.entries

    def _agrees_with(self, listed: ListedRun) -> bool:
        first, last = self.entries[0], self.entries[-1]
        ended = json.loads(last.body or "{}").get("status") if last.kind in ("result", "erasure") else "waiting"
        if listed.created != first.time or listed.status not in (ended, "running", "queued"):
            return False
        if not (request := json.loads(first.body or "null")):
            return True
        expected = owner_columns(request.get("project") or listed.project, request["by"], request.get("caller", {}))
        if not (request.get("project") or listed.project or listed.tenant or listed.owner):
            expected = {"submitter": request["by"]}  # the first release was still running when its journal was migrated
        expected |= {"conversation": request["conversation"], "forked_from": (request["fork"] or {}).get("run_id")}
        return all(getattr(listed, column) == value for column, value in expected.items())
