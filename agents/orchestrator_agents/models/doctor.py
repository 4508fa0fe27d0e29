"""Tries a model with a few small requests, and says what it supports and what to change."""

import json
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.decisions import read_decision
from orchestrator_agents.models.endpoint import EndpointModel
from orchestrator_agents.models.profiles import Mode, address_for, key_advice, profile_for
from orchestrator_agents.models.reading import Unreadable, read_object
from orchestrator_agents.models.request import OTHER_FIELD, build
from orchestrator_agents.models.response import Completion
from orchestrator_agents.models.schemas import closed
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.decision import MakeCalls, ProposedCall
from orchestrator_contracts.model import Fault, ModelSettings, Prompt, Reply, Tool, Turn

SMALL_LIMIT = 16


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str
    advice: str = ""


def usable(findings: list[Finding]) -> bool:
    """Whether runs can work. The client gets by without whatever else failed."""
    return any(finding.check == "decision" and finding.ok for finding in findings)


def _prompt(text: str, schema: JsonObject) -> Prompt:
    return Prompt(turns=[Turn(role="user", parts=[text])], schema_name="decision", reply_schema=schema)


_CITY = closed(city={"type": "string"})
_CALL = closed(action={"type": "string", "enum": ["weather"]}, params=_CITY)
_DECIDE = _prompt(
    'Get the weather in Oslo. The capability "weather" takes the param "city". Reply with only JSON of this shape: '
    '{"thought": "...", "calls": [{"action": "...", "params": {...}}]}',
    closed(thought={"type": "string", "maxLength": 80}, calls={"type": "array", "items": _CALL, "maxItems": 1}),
)
_NATIVE = _prompt("Get the weather in Oslo.", {}).model_copy(
    update={"tools": [Tool(name="weather", description="Gets a city's weather.", parameters=_CITY)]}
)
# The prompt says nothing of JSON or of this word, so only an enforced schema can produce it.
_GREET = _prompt("Say hello.", closed(word={"type": "string", "enum": ["quince"]}))
_COUNT = _prompt("Count from 1 to 200, with commas between the numbers.", {})


async def examine(settings: ModelSettings, cache_dir: Path) -> list[Finding]:
    """Raises InputError for settings that are wrong in themselves."""
    settings = settings.model_copy(update={"retries": min(settings.retries, 1)})
    async with aclosing(connect(settings, cache_dir=cache_dir)) as model:
        await model.prepare()
        reply = await model.complete(_DECIDE)
        findings = _access(settings, reply)
        if reply.error:
            return findings
        findings += [_decision(reply, model.card.guided), _usage(reply)]
        if isinstance(model, EndpointModel):
            return findings + await _probe(model, settings)
        greeting = await model.complete(_GREET)
        return [*findings, _schema_mode(greeting.error or Completion(greeting.content))]


def _access(settings: ModelSettings, reply: Reply) -> list[Finding]:
    """The steps to a first reply, up to the one that failed."""
    fault = reply.error
    if settings.profile == "embedded":
        advice = "Set ORCHESTRATOR_MODEL and OPENAI_BASE_URL to use an endpoint instead." if fault else ""
        return [Finding("model", not fault, fault.detail if fault else f"{settings.name} runs here.", advice)]
    profile = profile_for(settings).name
    reachable = Finding("reachable", True, f"{address_for(settings).url} answers (profile: {profile}).")
    key = Finding("key", True, "The request was let in.")
    if fault is None:
        return [reachable, key, Finding("model", True, f"{settings.name} replied in {reply.latency_ms:.0f} ms.")]
    if fault.status == 500:  # as when Ollama can't load the model
        return [reachable, Finding("model", False, fault.detail, "The server's log has the cause.")]
    if fault.kind in ("unavailable", "timeout"):
        return [Finding("reachable", False, fault.detail, "Start the server, or correct base_url (OPENAI_BASE_URL).")]
    if fault.kind in ("auth", "quota", "rate_limit"):
        return [reachable, Finding("key", False, fault.detail, f"{key_advice(settings)} It needs credit.")]
    return [reachable, Finding("model", False, fault.detail, "Use a name from the endpoint's list of models.")]


def _decision(reply: Reply, guided: bool) -> Finding:
    try:
        reading = read_decision(reply.content)
    except Unreadable as error:
        advice = "Raise max_tokens, or turn the model's reasoning off." if error.cut_off else "Use a stronger model."
        return Finding("decision", False, str(error), advice)
    act = reading.value.act
    if not isinstance(act, MakeCalls) or not any(map(_is_weather_call, act.calls)):
        detail = f"It was asked for the weather in Oslo, and wrote: {one_line(reply.content or '', 150)}"
        return Finding(
            "decision", False, detail, "Use a stronger model" + ("." if guided else ", or set guided = true.")
        )
    repairs = f" Repairs: {'; '.join(reading.repairs)}." if reading.repairs else ""
    return Finding("decision", True, f"It wrote the right call, in {reply.mode} mode.{repairs}")


def _is_weather_call(call: ProposedCall) -> bool:
    return call.action == "weather" and "oslo" in str(call.params.get("city")).lower()


def _usage(reply: Reply) -> Finding:
    if reply.estimated:
        return Finding("usage", False, "Replies carry no token counts.", "Leave slack in budgets: they use estimates.")
    return Finding("usage", True, "Replies carry token counts.")


async def _probe(model: EndpointModel, settings: ModelSettings) -> list[Finding]:
    """Single requests, sent whatever the profile says that the endpoint takes."""

    async def ask(prompt: Prompt, mode: Mode, max_tokens: int | None = None) -> Completion | Fault:
        changes = {"native_tools": mode == "tools", "max_tokens": max_tokens or settings.max_tokens}
        profile = profile_for(settings).model_copy(update={"modes": (mode,)})
        refused = model.refused - {"schema", "decision schema", "object", "tools"}
        return await model.ask_once(build(prompt, settings.model_copy(update=changes), profile, refused))

    return [
        _schema_mode(await ask(_GREET, "schema")),
        _object_mode(await ask(_DECIDE, "object")),
        _token_limit(await ask(_COUNT, "prompt", SMALL_LIMIT), settings),
        _native_calls(await ask(_NATIVE, "tools"), settings),
    ]


def _schema_mode(outcome: Completion | Fault) -> Finding:
    if isinstance(outcome, Fault):
        return _refused("schema mode", outcome)
    with suppress(Unreadable):
        if read_object(outcome.content, {"word"}).value == {"word": "quince"}:
            return Finding("schema mode", True, "A JSON Schema is enforced.")
    advice = "Turn on the server's structured output if it has any. Until then, expect more replies to be asked again."
    return Finding("schema mode", False, "A JSON Schema is accepted, but not enforced.", advice)


def _object_mode(outcome: Completion | Fault) -> Finding:
    if isinstance(outcome, Fault):
        return _refused("object mode", outcome)
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(outcome.content or ""), dict):
            return Finding("object mode", True, "JSON mode gives a JSON object.")
    return Finding("object mode", False, "JSON mode is accepted, but the reply was not plain JSON.")


def _token_limit(outcome: Completion | Fault, settings: ModelSettings) -> Finding:
    if isinstance(outcome, Fault):
        return Finding("token limit", False, outcome.detail)
    if (outcome.output_tokens or len(outcome.content or "") // 4) <= 2 * SMALL_LIMIT:
        return Finding("token limit", True, f"The reply kept to a limit of {SMALL_LIMIT} tokens.")
    field = settings.limit_field or profile_for(settings).limit_field
    return Finding("token limit", False, f"{field} is ignored.", f'Set limit_field = "{OTHER_FIELD[field]}".')


def _native_calls(outcome: Completion | Fault, settings: ModelSettings) -> Finding:
    with suppress(Unreadable):
        if isinstance(outcome, Completion) and isinstance(read_decision(outcome.content).value.act, MakeCalls):
            return Finding("native calls", True, "It calls functions natively, so native_tools can be set.")
    advice = "Remove native_tools." if settings.native_tools else ""
    return Finding("native calls", False, "It made no native function call. None is needed.", advice)


def _refused(check: str, fault: Fault) -> Finding:
    if fault.kind != "rejected" or not fault.status:
        return Finding(check, False, fault.detail, "Try again.")
    return Finding(check, False, f"It is refused (HTTP {fault.status}), so the next mode is used.")
