"""A run's chain as it was read, from a database or an export, and the check that it is whole."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.journal import chain
from orchestrator.journal.chain import Entry, Signed, Tampered
from orchestrator.journal.rows import ListedRun, owner_columns
from orchestrator.journal.signing import signer
from orchestrator_contracts.service import RecordState, Verification


@dataclass(frozen=True)
class Record:
    """A run's whole chain, and where it is said to end."""

    run_id: str
    entries: list[Entry]
    length: int
    head: str
    listed: ListedRun | None = None
    """What the database lists it as. An export has none."""
    signatures: list[Signed] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """The heads that this installation remembers signing."""
    problem: str | None = None
    """What was found wrong as it was read or exported."""

    def verified(self) -> list[Entry]:
        """Whoever signed it, if anyone did."""
        if self.problem:
            raise Tampered(self.problem)
        chain.verify(self.run_id, self.entries, self.length, self.head)
        if self.listed and not self._agrees_with(self.listed):
            raise Tampered(f"Run {self.run_id}: its row in the list of runs was altered.")
        if problem := self._against_signatures():
            raise Tampered(f"Run {self.run_id}: {problem}.")
        return self.entries

    def check(self, knows: Callable[[str], bool]) -> Verification:
        try:
            entries = self.verified()
        except Tampered as error:
            return Verification(verified=False, state="altered", problem=str(error))
        except (ValueError, LookupError, TypeError, AttributeError):  # hashed anew over what no version writes
            return Verification(verified=False, state="altered", problem=f"Run {self.run_id}: it can't be read.")
        state: RecordState = "unsigned"
        unsigned = set(range(1, len(entries) + 1)).difference(*(range(s.since, s.seq + 1) for s in self.signatures))
        if not self.signatures:
            note = (
                "It is not signed: it has yet to pause or end, or it was written by an earlier release or with no key."
            )
        elif unknown := [key for key in self.keys if not knows(key)]:
            state, note = "unknown key", f"It is signed by an unknown key: {', '.join(unknown)}."
        elif unsigned:
            starts, ends = ([n for n in sorted(unsigned) if n + step not in unsigned] for step in (-1, 1))
            spans = ", ".join(f"{start} to {end}" for start, end in zip(starts, ends, strict=True))
            why = "as when a run is under way, was interrupted, or began in an earlier release"
            state, note = "partly signed", f"No signature says who wrote messages {spans}, {why}."
        else:
            state, note = "signed", f"It is signed by {', '.join(self.keys)}."
        return Verification(verified=True, head=self.head, state=state, note=note)

    @property
    def keys(self) -> list[str]:
        return sorted({each.signature.partition(".")[0] for each in self.signatures})

    @property
    def signed_length(self) -> int:
        return max((each.seq for each in self.signatures), default=0)

    def _against_signatures(self) -> str | None:
        signed = {}
        for seq, since, signature in self.signatures:
            if seq not in range(1, len(self.entries) + 1):
                return f"message {seq} was signed, and is missing; the record was cut short"
            if since not in range(1, seq + 1) or not signer(signature, chain.statement(self.entries[seq - 1], since)):
                return f"message {seq} does not match its signature, so the chain was recomputed"
            signed[self.entries[seq - 1].hash] = since
        # Nobody goes on with a signed run without signing.
        for entry in self.entries[min(signed.values()) - 1 :] if signed else ():
            if entry.kind in chain.STOPS and entry.hash not in signed:
                return f"message {entry.seq} ({entry.kind}, {entry.key}) lacks its signature"
        if not signed.keys() >= set(self.kept):
            return "a head that this installation signed is gone, so the record was cut short, rewritten or stripped"
        return None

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
