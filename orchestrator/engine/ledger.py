"""What has become of each side effect, by the digest of its action and params, across revisions and forks."""

import re
from collections.abc import Sequence

from orchestrator.journal.journal import Journal
from orchestrator_contracts.calls import Call, Intent, Observation, Precedent
from orchestrator_contracts.canonical import digest, plain
from orchestrator_contracts.messages import Message

_NEEDLESS_ZEROS = re.compile(r"^(-?\d+)(?:\.|(\.\d*[1-9]))0+$")


def digest_of(call: Call) -> str:
    """An amount is the same however many zeros end it."""
    return digest([call.action, plain(call.params, lambda text: _NEEDLESS_ZEROS.sub(r"\1\2", text))])


class Ledger:
    """It works each digest out anew from the recorded call, since another version may have made them otherwise."""

    def __init__(self, journal: Journal, relatives: Sequence[Message]) -> None:
        self._journal = journal
        self._seen = 0
        self._digests: dict[tuple[str, str], str] = {}
        self._latest: dict[str, dict[tuple[str, str], Message]] = {}
        self._erased = next((message.run_id for message in relatives if message.payload is None), None)
        for message in relatives:
            self._note(message)

    def precedent(self, call: Call, own_task: str | None) -> Precedent:
        """With `own_task`, this run's other tasks don't count: a user's own plan may mean a call twice."""
        run_id = self._journal.run_id
        for message in self._history(call):
            if own_task and message.run_id == run_id and message.task != own_task:
                continue
            event = message.payload
            if isinstance(event, Observation) and event.status == "denied":
                if message.run_id == run_id:
                    return Precedent(found="denied", run_id=run_id, key=message.key, reason=event.error or "")
            elif not (isinstance(event, Observation) and event.status == "error"):
                return Precedent(found="made", run_id=message.run_id, key=message.key)
        # An erased run may have made any call.
        return Precedent(found="made", run_id=self._erased) if self._erased else Precedent(found="nothing")

    def result(self, call: Call) -> Observation | None:
        events = (message.payload for message in self._history(call))
        return next((event for event in events if isinstance(event, Observation) and event.status == "ok"), None)

    def _history(self, call: Call) -> list[Message]:
        """The last word on each try, newest first."""
        for message in self._journal.messages[self._seen :]:
            self._note(message)
        self._seen = len(self._journal.messages)
        return list(reversed(self._latest.get(digest_of(call), {}).values()))

    def _note(self, message: Message) -> None:
        event, run_id = message.payload, message.run_id
        if isinstance(event, Call) and event.guarded:
            self._digests[run_id, message.place.path] = digest_of(event)
        elif isinstance(event, Intent | Observation) and event.digest:
            path = message.place.path  # the call's, or that of one of its tries
            of_call = self._digests.get((run_id, path)) or self._digests[run_id, path.rpartition("/")[0]]
            self._latest.setdefault(of_call, {})[run_id, path] = message
