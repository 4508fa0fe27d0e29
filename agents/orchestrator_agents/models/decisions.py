"""Reads an executor's decision from a reply."""

import re

from orchestrator_agents.models.reading import Piece, Reading, Unreadable, choose, read_embedded_json, split
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.decision import (
    MAX_CALLS,
    Clarify,
    Decision,
    GiveUp,
    MakeCalls,
    ProposedCall,
    Respond,
    Widen,
)

Act = MakeCalls | Respond | Clarify | GiveUp | Widen

_KEYS = ("calls", "action")
_PARAMS_KEYS = ("params", "parameters", "arguments", "args", "action_input")
CONTROL_PARAM = {"finish": "answer", "clarify": "question", "give_up": "reason", "more_capabilities": "need"}
# Any other key beside an action may be a misplaced param, and the call would be wrong without it.
_REMARKS = {"thoughts", "reasoning", "reason", "explanation", "confidence", "observation", "id", "type"}
_RESULT_LABEL = re.compile(
    r"^[ \t*#>\[]*+(?:observation|(?:tool|function)[ _](?:result|output|response)|result|观察)[ \d*\]]*+[:：]"
    r"|\A\s*+observation:|<(?:observation|tool_response|tool_result|function_results)>",
    re.IGNORECASE | re.MULTILINE,
)


def read_decision(content: str | None) -> Reading[Decision]:
    """Whether the actions exist, and take these params, is for the caller to check."""
    pieces = _before_invented_result(split(content, ("calls", *_PARAMS_KEYS)))
    found = choose(pieces, _KEYS)
    repairs = list(found.repairs)
    calls = [
        _read_call(item, repairs)
        for item in _list_calls({k: v for k, v in found.value.items() if k != "final"}, repairs)
    ]
    if not all(call.params for call in calls) and len({to_text(p.value) for p in pieces if p.value}) > 1:
        raise Unreadable("A call has no params, and another object may hold them. Send it all as one object.")
    thought = found.value.get("thought") or ""
    act = _act(calls, repairs)
    if isinstance(act, MakeCalls) and found.value.get("final") is True:
        act = act.model_copy(update={"final": True})
    decision = Decision(thought=thought if isinstance(thought, str) else to_text(thought), act=act)
    return Reading(decision, list(dict.fromkeys(repairs)))


def _before_invented_result(pieces: list[Piece]) -> list[Piece]:
    """A model that is not stopped after a call may make up its result, and go on from there."""
    first = next((index for index, piece in enumerate(pieces) if _is_decision(piece)), len(pieces))
    if first == len(pieces) or not _starts_with_call(pieces[first].value or {}):
        return pieces
    for index in range(first + 1, len(pieces)):
        piece = pieces[index]
        labelled = not piece.error and _RESULT_LABEL.search(piece.text)
        if labelled or (piece.value and not _is_decision(piece) and any(map(_is_decision, pieces[index:]))):
            return [*pieces[:index], Piece(repairs=("dropped an invented result and all that followed it",))]
        if piece.value or piece.text.replace("```json", "").strip("` \r\n"):
            break
    return pieces


def _is_decision(piece: Piece) -> bool:
    return any(key in (piece.value or {}) for key in _KEYS)


def _starts_with_call(value: JsonObject) -> bool:
    calls = value.get("calls")
    first = calls[0] if calls and isinstance(calls, list) else value
    return isinstance(first, dict) and "params" in first and str(first.get("action")) not in CONTROL_PARAM


def _list_calls(value: JsonObject, repairs: list[str]) -> list[Json]:
    calls = value.get("calls")
    if not calls:
        return [{key: item for key, item in value.items() if key != "calls"}]
    if value.get("action") or value.get("params"):
        raise Unreadable('The reply has "action" or "params" beside "calls". Put every call inside "calls".')
    calls = _decoded(calls, "calls", repairs)
    if isinstance(calls, dict):
        repairs.append("put a lone call in a list")
        return [calls]
    if not isinstance(calls, list) or not 0 < len(calls) <= MAX_CALLS:
        raise Unreadable(f'"calls" must be a list of 1 to {MAX_CALLS} objects, each with "action" and "params".')
    return calls


def _read_call(item: Json, repairs: list[str]) -> ProposedCall:
    action = item.get("action") if isinstance(item, dict) else None
    if not isinstance(item, dict) or not isinstance(action, str) or not action.strip():
        raise Unreadable(
            'No action was chosen. Each call needs an "action": the name of a capability, "finish" to answer, '
            'or "give_up" if nothing fits.'
        )
    action = action.strip()
    given: JsonObject = {
        key: value for key, value in item.items() if key not in ("action", "thought", "done") and value is not None
    }
    key = next((key for key in (*_PARAMS_KEYS, CONTROL_PARAM.get(action)) if key in given), "params")
    params = given.pop(key, {})
    if key != "params":
        repairs.append(f'read "{key}" as params')
        params = params if key in _PARAMS_KEYS else {key: params}
    if misplaced := [name for name in given if name not in _REMARKS or not params]:
        raise Unreadable(f'"{one_line(misplaced[0], 60)}" is not a key of a call. Put every param inside "params".')
    repairs += [f'ignored "{name}" beside the action' for name in given]
    params = _decoded(params, "params", repairs)
    if not isinstance(params, dict):
        raise Unreadable(f'"params" of {one_line(action, 60)} must be an object, with each param under its name.')
    return ProposedCall(action=action, params=params)


def _decoded(value: Json, name: str, repairs: list[str]) -> Json:
    if not isinstance(value, str):
        return value
    if value.strip() in ("", "null"):
        repairs.append(f"read blank {name} as none")
        return {}
    if not value.lstrip().startswith(("{", "[")):
        return value
    inner = read_embedded_json(value)
    repairs += [f"decoded {name} sent as a JSON string", *inner.repairs]
    return inner.value


def _act(calls: list[ProposedCall], repairs: list[str]) -> Act:
    first = next((index for index, call in enumerate(calls) if call.action in CONTROL_PARAM), None)
    if first is None:
        return MakeCalls(calls=calls)
    control = calls[first]
    if first > 0 and all(call.action == "finish" for call in calls[first:]):
        repairs.append("dropped a finish that came before the results of its calls")
        return MakeCalls(calls=calls[:first])
    if any(call != control for call in calls):
        raise Unreadable(f'"{control.action}" must be the only call in its reply. Send it alone, or leave it out.')
    if len(calls) > 1:
        repairs.append(f"counted a repeated {control.action} once")
    return _control(control)


def _control(call: ProposedCall) -> Act:
    name = CONTROL_PARAM[call.action]
    value = call.params.get(name)
    if value is None or (isinstance(value, str) and not value.strip()):
        raise Unreadable(f'"{call.action}" needs "{name}" in its params, and it must not be empty.')
    if call.action == "finish":
        return Respond(answer=value)
    if not isinstance(value, str):
        raise Unreadable(f'"{name}" of "{call.action}" must be text.')
    if call.action == "clarify":
        return Clarify(question=value)
    return GiveUp(reason=value) if call.action == "give_up" else Widen(need=value)
