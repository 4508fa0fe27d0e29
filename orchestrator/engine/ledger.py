"""What has become of each side effect, by the digest of its action and params, across revisions and forks."""

from collections.abc import Sequence

from orchestrator.journal.journal import Journal
from orchestrator_contracts.calls import Intent, Observation, Precedent
from orchestrator_contracts.messages import Message


class Ledger:
    def __init__(self, journal: Journal, relatives: Sequence[Message]) -> None:
        self._journal = journal
        self._seen = 0
        self._latest: dict[str, dict[tuple[str, str], Message]] = {}
        self._erased = next((message.run_id for message in relatives if message.payload is None), None)
        for message in relatives:
            self._note(message)

    def precedent(self, digest: str, own_task: str | None) -> Precedent:
        """With `own_task`, this run's other tasks don't count: a user's own plan may mean a call twice."""
        run_id = self._journal.run_id
        for message in self._history(digest):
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

    def result(self, digest: str) -> Observation | None:
        events = (message.payload for message in self._history(digest))
        return next((event for event in events if isinstance(event, Observation) and event.status == "ok"), None)

    def _history(self, digest: str) -> list[Message]:
        """The last word on each try, newest first."""
        for message in self._journal.messages[self._seen :]:
            self._note(message)
        self._seen = len(self._journal.messages)
        return list(reversed(self._latest.get(digest, {}).values()))

    def _note(self, message: Message) -> None:
        if isinstance(message.payload, Intent | Observation) and message.payload.digest:
            attempt = (message.run_id, message.key.rpartition("/")[0])
            self._latest.setdefault(message.payload.digest, {})[attempt] = message
