"""Questions to a person. A pause is a question with no answer yet: no process waits for it."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from orchestrator.engine.budget import Budget
from orchestrator.journal.chain import Tampered
from orchestrator.journal.journal import Journal
from orchestrator_agents.runtime import Halt, Waiting
from orchestrator_contracts.base import Payload
from orchestrator_contracts.canonical import digest
from orchestrator_contracts.messages import Address, Place, unanswered
from orchestrator_contracts.people import Answer, Cancel, Question

CANCEL = Cancel.KIND


class Questions:
    def __init__(self, journal: Journal, budget: Budget, seconds: float | None, now: Callable[[], datetime]) -> None:
        self.now = now
        self._journal = journal
        self._budget = budget
        self._seconds = seconds
        self.received = 0
        """How many inbox items have been chained."""
        self.on_receive: Callable[[], None] = lambda: None
        self._carried: dict[tuple[str | None, str], Answer] = {}

    def consult(self, place: Place, question: Question) -> Answer | Halt:
        """Work that started again may ask what it asked before. The first time, it gets the same answer."""
        return self._carried.pop((place.task, question.text), None) or self._ask(place, question)

    def carry(self, place: Place, question: Question) -> Answer | Halt:
        """Go on with a question that another version asked."""
        answer = self._ask(place, question)
        if isinstance(answer, Answer) and question.kind == "clarification":
            self._carried[place.task, question.text] = answer
        return answer

    def _ask(self, place: Place, question: Question) -> Answer | Halt:
        if stop := self._budget.verdict(place, "question", self._budget.cancelled()):
            return stop
        address = place.sends("question", "person")
        asked = self._journal.find(address.key)
        fresh = self.now() + timedelta(seconds=self._seconds) if self._seconds else None
        stamp = {
            "id": f"{self._journal.run_id}-{digest(address.key)[:8]}",
            "task": place.task,
            "expires": asked.expires if isinstance(asked, Question) else fresh,
        }
        self._journal.say(address, question.model_copy(update=stamp))
        if stop := self._budget.verdict(place, "answer", self._budget.cancelled()):
            return stop
        answer = self._journal.find(place.key("answer"))
        return answer if isinstance(answer, Answer) else Waiting()

    def receive(self, inbox: Mapping[str, Payload]) -> None:
        """Chain what people have left in the inbox. Only the run's owner does this."""
        if len(inbox) <= self.received:
            return
        for asked in unanswered(self._journal.messages):
            if isinstance(asked.payload, Question) and (answer := inbox.get(asked.payload.id)):
                if not isinstance(answer, Answer) or answer.question != asked.payload.id:
                    raise Tampered(f"Run {asked.run_id}: the answer to {asked.payload.id} was altered.")
                self._journal.say(asked.place.gets("answer", "person"), answer)
        if CANCEL in inbox:
            if not isinstance(inbox[CANCEL], Cancel):
                raise Tampered(f"Run {self._journal.run_id}: the cancel in its inbox was altered.")
            self._journal.say(Address(CANCEL, "person", "engine"), inbox[CANCEL])
            self._budget.interrupt()
        self.received = len(inbox)
        self.on_receive()
