"""Takes requests, answers and cancels in one user's name. Each is on disk when it returns, and nothing has run yet."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from anyio.to_thread import run_sync

from orchestrator import answering
from orchestrator.engine.aggregator import result_of
from orchestrator.engine.questions import CANCEL
from orchestrator.engine.version import VERSION
from orchestrator.journal.codec import read_messages
from orchestrator.journal.journal import Journal
from orchestrator.journal.store import Store, digests
from orchestrator.journal.writer import Watcher
from orchestrator.submitting import GivenPlan, Submitter
from orchestrator.uploads import check_name
from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import digest, plain
from orchestrator_contracts.errors import Conflict, InputError
from orchestrator_contracts.messages import Address, Message
from orchestrator_contracts.people import Answer, Cancel, Question
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import ENDED

Uploads = Mapping[str, bytes]
_SUBMITTED = {"text", "plan", "caller", "conversation", "uploads"}


def run_id_of(key: str | None) -> str:
    return secrets.token_hex(8) if key is None else digest(key)[:16]


@dataclass(frozen=True)
class Desk:
    """Each method returns the id of the run that can now be driven."""

    submitter: Submitter
    watchers: Sequence[Watcher]
    dispatched: bool = False
    """Whether a dispatcher sees to the runs, and not the caller."""

    def of(self, user: str) -> "Desk":
        return replace(self, submitter=replace(self.submitter, user=user), dispatched=True)

    async def submit(
        self,
        text: str,
        plan: GivenPlan | None = None,
        conversation: str | None = None,
        caller: Mapping[str, str] | None = None,
        *,
        uploads: Uploads | None = None,
        key: str | None = None,
        plan_only: bool = False,
    ) -> str:
        def prepare() -> tuple[Request, Uploads]:
            request = self.submitter.request(text, plan, conversation, caller, plan_only)
            files = {self._upload_name(name): content for name, content in (uploads or {}).items()}
            if conversation and not files:  # a follow-up is about the same files
                files = next((self._uploads(turn.run_id) for turn in self.submitter.turns(conversation, 1)), {})
            return request.model_copy(update={"uploads": digests(files)}), files

        inherits_files = conversation and not uploads
        return await self._accept(prepare, key, _SUBMITTED - {"uploads"} if inherits_files else _SUBMITTED)

    async def fork(self, run_id: str, task: str | None, key: str | None = None) -> str:
        return await self._accept(
            lambda: (self.submitter.fork(self._verified(run_id), task), self._uploads(run_id)), key, {"text", "fork"}
        )

    async def respond(
        self,
        question_id: str,
        verdict: answering.Response,
        given: Json,
        check: Callable[[Question], None] | None = None,
    ) -> str:
        """`check` may refuse the user this question."""
        run_id = answering.run_of(question_id)

        def post() -> None:
            question = answering.open_question(self._verified(run_id), question_id)
            if check:
                check(question)
            answer = answering.make_answer(question, verdict, given, self.submitter.user)
            answer = Answer.model_validate(plain(answer.model_dump(), self._clean))
            if not self._store.post(run_id, question_id, answer, self.dispatched):
                raise Conflict(f"{question_id} is already answered. `orchestrator resume {run_id}` continues its run.")

        return await self._post(run_id, post)

    async def cancel(self, run_id: str) -> str:
        def post() -> None:
            if (status := result_of(self._verified(run_id)).status) in ENDED and status != "cancelled":
                raise Conflict(f"Run {run_id} has already ended ({status}).")
            self._store.post(run_id, CANCEL, Cancel(by=self.submitter.user, at=datetime.now(UTC)), self.dispatched)

        return await self._post(run_id, post)

    async def _accept(self, prepare: Callable[[], tuple[Request, Uploads]], key: str | None, same: set[str]) -> str:
        """To a dispatcher's users, a key stands for one request: the fields in `same` must not differ."""
        journal = Journal(run_id_of(key), clean=self._clean)

        def record() -> tuple[Store, Request, Uploads]:
            request, uploads = prepare()
            request = request.model_copy(update={"version": VERSION})
            # Bad model settings are refused now, and their credentials are known before anything is written.
            self.submitter.outfitter.connect(request.config, request.models)
            return self._store, journal.say(Address("request", "user", "engine"), request), uploads

        store, request, uploads = await run_sync(record)
        if await store.create(journal.unsaved[0], request, uploads, self.dispatched):
            for watcher in self.watchers:
                watcher(journal.messages[0])
        elif self.dispatched:
            first = await run_sync(partial(self.request_of, journal.run_id))
            if first and first.model_dump(include=same) != request.model_dump(include=same):
                raise Conflict(f"That Idempotency-Key belongs to another request, run {journal.run_id}. Use a new one.")
        return journal.run_id

    async def _post(self, run_id: str, post: Callable[[], None]) -> str:
        await run_sync(post)
        self._store.inboxes.tell(run_id)
        return run_id

    def _upload_name(self, name: str) -> str:
        if self._clean(check_name(name)) != name:
            raise InputError("A file's name holds a key. Rename it.")
        return name

    def _uploads(self, run_id: str) -> dict[str, bytes]:
        request = self.request_of(run_id)
        return self._store.uploads(run_id, request) if request else {}

    def request_of(self, run_id: str) -> Request | None:
        """None once erased."""
        payloads = (message.payload for message in read_messages(self._store.read(run_id, until=1).entries))
        return next((payload for payload in payloads if isinstance(payload, Request)), None)

    def _verified(self, run_id: str) -> list[Message]:
        return read_messages(self._store.read(run_id).verified())

    def _clean(self, text: str) -> str:
        return self.submitter.outfitter.secrets.clean(text)

    @property
    def _store(self) -> Store:
        return self.submitter.records._store
