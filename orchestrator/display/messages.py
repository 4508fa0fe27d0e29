"""One line for each kind of message."""

from collections.abc import Callable

from orchestrator_contracts import calls, decision, model, people, results, selection
from orchestrator_contracts.base import Unknown
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.messages import Message
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.rendering import render
from orchestrator_contracts.request import Request, Upgrade


def summary(message: Message, limit: int = 200, hide: Callable[[str], str] = str) -> str:
    def line(text: str, limit: int) -> str:
        """Masked before it is cut, since half an address is no longer recognised."""
        return one_line(hide(one_line(text, 10 * limit)), limit)

    if isinstance(message.payload, Unknown):
        return line(to_text(message.whole_payload()), limit)
    if isinstance(message.payload, selection.Assignment) and (inputs := message.payload.inputs):
        given = (f"{name} = {line(to_text(value), limit // (len(inputs) + 1))}" for name, value in inputs.items())
        return one_line(f"{line(message.payload.goal, limit // 2)} | given {'; '.join(given)}", limit)
    return line(_planning(message) or _exchange(message) or _calling(message) or _outcome(message), limit)


def _planning(message: Message) -> str | None:
    match message.payload:
        case Request(text=text) | selection.Assignment(goal=text):
            return text
        case selection.Selection(specialists=specialists, manuals=manuals):
            names = (", ".join(each.name for each in shown) for shown in (specialists, manuals))
            return ", with ".join(filter(None, names)) or "only the request"
        case Plan(tasks=tasks):
            return ", ".join(task.id for task in tasks)
    return None


def _exchange(message: Message) -> str | None:
    match message.payload:
        case model.Prompt() as prompt:
            return f"asking for a {prompt.schema_name}" + (f", try {prompt.attempt}" if prompt.attempt > 1 else "")
        case model.Reply() as reply:
            retried = f" (after {len(reply.retried)} failed requests)" if reply.retried else ""
            return f"{reply.model}{retried}: {reply.error.detail if reply.error else reply.content}"
        case model.Verdict(errors=errors, repairs=repairs):
            return " ".join(errors) or (f"accepted, after repairs: {'; '.join(repairs)}" if repairs else "accepted")
        case decision.Decision(act=decision.MakeCalls(calls=proposed)):
            return f"call {', '.join(call.action for call in proposed)}"
        case decision.Decision(act=act):
            return " ".join(render(value) for _, value in act)
    return None


def _calling(message: Message) -> str | None:
    match message.payload:
        case calls.Call(action=action, params=params):
            return f"{action} {to_text(params)}"
        case calls.Precedent(found=found, key=key, reason=reason):
            return f"{found} before, at {key}" if key else reason or "a new call"
        case calls.Intent(idempotency_key=key):
            return f"about to call, with idempotency key {key}"
        case calls.Observation() as seen:
            return to_text(seen.value) if seen.status == "ok" else f"{seen.status}: {seen.error}"
        case people.Question(id=name, text=text):
            return f"{name}: {text}"
        case people.Answer() as answer:
            said = answer.reason if answer.value is None else render(answer.value)
            said = said if answer.params is None else f"with the params {to_text(answer.params)}"
            said = " – ".join(filter(None, [said, answer.comment]))
            return f"{answer.verdict} by {answer.by}{': ' if said else ''}{said}"
    return None


def _outcome(message: Message) -> str:
    match message.payload:
        case results.TaskResult() as result:
            return f"{result.status}: {result.error or (result.note if result.not_taken else render(result.value))}"
        case results.Grounding(doubts=doubts) if doubts:
            return f"in doubt: {'; '.join(doubts)}"
        case results.Grounding(grounded=grounded, unsupported=unsupported):
            return f"no source for {', '.join(unsupported)}" if unsupported else "traced" if grounded else "no figures"
        case results.Validation(problem=problem):
            return problem or "valid"
        case results.Pause(questions=questions):
            return f"open questions: {questions}"
        case results.Failure(detail=text) | results.Notice(text=text):
            return text
        case results.Run(status=status, answer=answer):
            return f"{status}: {answer}"
        case people.Cancel(by=by) | people.Erasure(by=by):
            return f"by {by}"
        case Upgrade(previous=previous, version=version):
            return f"from version {previous} to {version}"
    return "(no payload)"
