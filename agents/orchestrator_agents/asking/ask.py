"""The one ask-validate-retry loop, for the classifier, the planner and executors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

from orchestrator_agents.models.reading import Reading, Unreadable
from orchestrator_agents.runtime import Runtime
from orchestrator_contracts.canonical import shorten
from orchestrator_contracts.graph import InvalidPlan
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt, Reply, Turn, Verdict
from orchestrator_contracts.results import Failure

T = TypeVar("T")
MAX_SQUEEZE = 3
_QUOTE_CHARS = 24


@dataclass(frozen=True)
class Form(Generic[T]):
    """How to put a question to a model, and how to read its reply."""

    prompt: Callable[[ModelCard, int], Prompt]
    """The number says how hard to shorten evidence: 0, then one more after each context overflow."""
    read: Callable[[ModelCard, str | None], Reading[T]]
    reasks: int | None = None
    """Unset, the run's limit."""


async def ask(runtime: Runtime, place: Place, form: Form[T], cards: Sequence[ModelCard], first: int = 0) -> T | Failure:
    """Ask each model in turn, from rank `first`, until one gives a reply that can be acted on."""
    attempts = count(1)
    for rank in range(first, len(cards)):
        outcome = await _ask_one(runtime, place, form, cards[rank], rank, attempts)
        if not (isinstance(outcome, Failure) and outcome.cause in ("model", "unreadable")):
            break
    return outcome


async def _ask_one(
    runtime: Runtime, place: Place, form: Form[T], card: ModelCard, rank: int, attempts: Iterator[int]
) -> T | Failure:
    correction: list[Turn] = []
    squeeze, room, rejected = 0, 1, 0
    while True:
        attempt = next(attempts)
        here = place.child(f"try{attempt}")
        prompt = form.prompt(card, squeeze)
        if attempt > 1:
            prompt = prompt.model_copy(update={"turns": prompt.turns + correction, "room": room, "attempt": attempt})
        reply = await runtime.complete(here, rank, prompt)
        if isinstance(reply, Failure):
            return reply
        if reply.error and reply.error.kind == "overflow" and squeeze < MAX_SQUEEZE:
            squeeze, room = squeeze + 1, 1
            continue
        if reply.error:
            return Failure(cause="model", detail=_without_instructions(reply.error.detail, prompt))
        reading, verdict = _read(form, card, reply, attempt)
        verdict = runtime.journal.say(here.sends("verdict", "engine"), verdict)
        if reading and not verdict.errors:
            return reading.value
        rejected += 1
        problem = " ".join(verdict.errors)
        if rejected > (runtime.request.limits.reasks if form.reasks is None else form.reasks):
            return Failure(
                cause="unreadable", detail=f"{card.name} gave no usable reply in {rejected} tries. {problem}"
            )
        room *= 2 if reply.finish_reason == "length" else 1
        correction = _correction(reply, problem, card)


def _without_instructions(complaint: str, prompt: Prompt) -> str:
    """Some endpoints quote the start of what they refuse, and a failure is shown to those who may not see prompts."""
    instructions = " ".join(word for turn in prompt.turns if turn.role == "system" for word in turn.text.split())
    quoted = [
        at for at in range(len(complaint) - _QUOTE_CHARS + 1) if complaint[at : at + _QUOTE_CHARS] in instructions
    ]
    return f"{complaint[: quoted[0]]}[the prompt]{complaint[quoted[-1] + _QUOTE_CHARS :]}" if quoted else complaint


def _read(form: Form[T], card: ModelCard, reply: Reply, attempt: int) -> tuple[Reading[T] | None, Verdict]:
    try:
        reading = form.read(card, reply.content)
    except (Unreadable, InvalidPlan) as error:
        errors = [str(error)]
        if reply.finish_reason == "length":
            spent_on = " on reasoning" if not (reply.content or "").strip() else ""
            errors.append(f"The reply used up its token limit{spent_on}.")
        elif reply.finish_reason == "repetition":
            errors.append("The reply kept repeating itself.")
        elif reply.finish_reason == "content_filter":
            errors.append("The provider's content filter stopped the reply.")
        return None, Verdict(errors=errors, attempt=attempt)
    return reading, Verdict(repairs=reading.repairs, attempt=attempt)


def _correction(reply: Reply, problem: str, card: ModelCard) -> list[Turn]:
    """It ends with a user turn, since llama.cpp continues a trailing assistant turn."""
    said = shorten((reply.content or "").strip(), card.prompt_chars // 10) or "(nothing)"
    return [
        Turn(role="assistant", parts=[said]),
        Turn(role="user", parts=[f"That reply was not acted on. {problem} Reply again, with one JSON object."]),
    ]
