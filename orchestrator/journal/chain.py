"""The stored form of a message, and the hash chain over it.

A message's hash covers its envelope, its payload's salted digest and the hash before it. So any edit shows, and yet a
payload can be erased with its salt, leaving nothing to guess against.
"""

import hashlib
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import OrchestratorError
from orchestrator_contracts.people import Erasure
from orchestrator_contracts.results import Pause, Run

SALT_BYTES = 16
STOPS = (Pause.KIND, Run.KIND, Erasure.KIND)
"""The kinds that are signed."""
QUOTING = ("request", "classification", "prompt")
"""The kinds in which a later turn holds an earlier one's words, or samples of its files."""


class Tampered(OrchestratorError):
    pass


class Entry(NamedTuple):
    run_id: str
    seq: int
    key: str
    time: str
    sender: str
    recipient: str
    kind: str
    task: str | None
    parent: int | None
    digest: str
    previous: str
    hash: str
    salt: str | None
    body: str | None

    def sealed(self) -> "Entry":
        envelope = (*self[:_DIGEST], self.payload_digest(), self.previous)
        return Entry._make((*envelope, _sha256(to_text(envelope)), self.salt, self.body))

    def payload_digest(self) -> str:
        return _sha256(f"{self.salt}{self.body}")

    def envelope_hash(self) -> str:
        return _sha256(to_text(self[:_HASH]))


class Signed(NamedTuple):
    """Fixes the chain up to `seq`. Its signer wrote the messages from `since` on, and only found those before."""

    seq: int
    since: int
    signature: str


def statement(head: Entry, since: int) -> str:
    return f"orchestrator-run/1 {head.run_id} {since} {head.seq} {head.hash}"


_DIGEST, _HASH = map(Entry._fields.index, ("digest", "hash"))


def salts(count: int) -> list[str]:
    """Drawn together, since each system call lets another thread take the interpreter."""
    return secrets.token_bytes(count * SALT_BYTES).hex(" ", SALT_BYTES).split()


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def verify(run_id: str, entries: Sequence[Entry], length: int, head: str) -> None:
    """Raise Tampered, naming the first altered, missing or reordered message."""
    erasures = [(seq, str(entry.body)) for seq, entry in enumerate(entries, 1) if entry.kind == Erasure.KIND]
    quotes_before = max((seq for seq, _ in erasures), default=0)
    all_before = max((seq for seq, body in erasures if '"quotes_of":"' not in body), default=0)
    previous = ""
    for seq, entry in enumerate(entries, 1):
        if entry.seq != seq:
            moved = any(other.seq == seq for other in entries)
            raise Tampered(f"Run {run_id}: message {seq} is {'out of order' if moved else 'missing'}.")
        erased = seq < (quotes_before if entry.kind in QUOTING else all_before)
        if problem := _problem(entry, run_id, previous, erased):
            raise Tampered(f"Run {run_id}: message {seq} ({entry.kind}, {entry.key}) {problem}.")
        if seq > 1 and entries[seq - 2].kind in (Run.KIND, Erasure.KIND) and entry.kind != Erasure.KIND:
            raise Tampered(f"Run {run_id}: message {seq} ({entry.kind}, {entry.key}) was added after the run's end.")
        previous = entry.hash
    if len(entries) < length or not entries:
        raise Tampered(f"Run {run_id}: message {len(entries) + 1} is missing; the record was cut short.")
    if (len(entries), previous) != (length, head):
        raise Tampered(f"Run {run_id}: message {min(length + 1, len(entries))} is not the run's recorded head.")


def _problem(entry: Entry, run_id: str, previous: str, erased: bool) -> str | None:
    if entry.previous != previous:
        return "is out of order, or the one before it was rewritten"
    if bytes in map(type, entry) or entry.run_id != run_id or entry.envelope_hash() != entry.hash:
        return "was altered"
    if entry.body is None:
        return None if erased else "has lost its payload"
    whole = len(entry.salt or "") == 2 * SALT_BYTES and entry.payload_digest() == entry.digest
    return None if whole else "has an altered payload"
