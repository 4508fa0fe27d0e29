"""An owner's signing. It vouches for what it writes, and never for what it finds unsigned."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert

from orchestrator.journal.chain import STOPS, Entry, statement
from orchestrator.journal.codec import read_messages
from orchestrator.journal.record import Record
from orchestrator.journal.signing import Keys
from orchestrator.journal.tables import SIGNATURES
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.people import Answer, Cancel

_NEW = insert(SIGNATURES)


class Pen:
    def __init__(self, keys: Keys, record: Record) -> None:
        """With no key, only a run that is unsigned goes on."""
        self._keys = keys
        self.problem = keys.problem()
        if self.problem and record.signatures:
            raise InputError(self.problem)
        is_new = record.length == 1
        self._since = 1 if is_new else record.length + 1
        # The kept heads count too, or replacing the signatures would let unsigned answers in.
        self._vouches = not self.problem and (is_new or bool(record.kept) or any(map(keys.knows, record.keys)))
        answers = read_messages(each for each in record.entries[: record.signed_length] if each.kind == Answer.KIND)
        self._exempt = {Cancel.KIND, *(m.payload.question for m in answers if isinstance(m.payload, Answer))}

    def needs_signature(self, item_id: str) -> bool:
        """Of an item in the inbox. A run that an earlier release or another installation left has their answers."""
        return self._vouches and item_id not in self._exempt

    def sign(self, entries: Sequence[Entry], connection: Connection) -> list[str]:
        """In the transaction that stores them. Returns the heads that it signed."""
        stops = [] if self.problem else [entry for entry in entries if entry.kind in STOPS]
        for stop in stops:
            signature = self._keys.sign(statement(stop, self._since))
            row = {"run_id": stop.run_id, "seq": stop.seq, "since": self._since, "signature": signature}
            connection.execute(_NEW, row)
        return [stop.hash for stop in stops]
