"""Checking and making one capability call. Whatever goes wrong comes back as one line, never a traceback."""

import asyncio
import time
from collections.abc import Collection
from itertools import islice
from typing import Any

import anyio

from orchestrator_capabilities.capability import Capability, Context, Output
from orchestrator_capabilities.credentials import describe
from orchestrator_capabilities.params.coercion import takes_date
from orchestrator_capabilities.params.normalisers import normalised
from orchestrator_capabilities.params.results import as_data
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.calls import Call, Manual, Observation, Source
from orchestrator_contracts.canonical import one_line, plain, shorten, to_text
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.errors import CapabilityError, suggest
from orchestrator_contracts.figures import figures
from orchestrator_contracts.redaction import SECRET

MAX_RESULT_CHARS = 10_000_000
_ERROR_CHARS = 600
_PAGING = {"limit", "offset", "page", "page_size", "per_page", "top_k", "max_results"}


def check(registry: Registry, proposed: ProposedCall, allowed: Collection[str], context: Context) -> Call:
    action, params = proposed.action, proposed.params
    if action not in allowed:
        hint = suggest(action, allowed) or f" Use one of: {', '.join([*islice(allowed, 12), 'finish'])}."
        return Call(action=action, params=params, invalid=f"There is no capability '{action}' for you.{hint}")
    manual = registry[action].manual
    if SECRET in to_text(params):
        problem = f"A key in the params was replaced by {SECRET}. Have {action} read it from the environment."
        return Call(action=action, params=params, invalid=problem)
    try:
        checked = registry[action].check(normalised(registry[action], params, context))
    except Exception as error:
        problem = f"Invalid params for {action}: {describe(error, _ERROR_CHARS, context.caller)}"
        return Call(action=action, params=params, invalid=problem, missing=_missing(manual, params))
    return Call(
        action=action,
        params=checked,
        effect=manual.effect,
        approval=manual.approval,
        target=registry[action].target,
        once=list(registry[action].once),
        second_person=registry[action].second_person,
        undeclared=registry[action].undeclared,
    )


async def invoke(registry: Registry, call: Call, context: Context) -> Observation:
    capability = registry.get(call.action)
    if not capability or _has_changed(capability, call):
        return Observation(status="error", error=f"{call.action} was removed or changed since this call was decided.")
    start = time.perf_counter()
    # Only a CapabilityError says that a side effect did not happen.
    unsure: Any = "error" if call.effect == "read" else "unknown"
    observation = Observation(status=unsure, error=f"{call.action} timed out after {capability.timeout:g} s.")
    with anyio.move_on_after(capability.timeout):
        try:
            observation = _observed(await capability.invoke(call.params, context), call, capability.manual)
        except CapabilityError as error:
            observation = Observation(status="error", error=describe(error, _ERROR_CHARS, context.caller))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            # A cancellation that nobody asked of this task leaked from the capability's own.
            if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                raise
            observation = Observation(
                status=unsure, error=f"{call.action} failed: {describe(error, _ERROR_CHARS, context.caller)}"
            )
    return observation.model_copy(update={"latency_ms": round((time.perf_counter() - start) * 1000, 1)})


def _has_changed(capability: Capability, call: Call) -> bool:
    unapproved = capability.manual.approval and not (capability.rule or call.approval)
    stricter = unapproved or (capability.second_person and call.approval and not call.second_person)
    return bool(stricter) or capability.manual.effect != call.effect or call.target not in ("", capability.target)


def _observed(result: object, call: Call, manual: Manual) -> Observation:
    output = result if isinstance(result, Output) else Output(result)
    try:
        value, note, cut = plain(output.value, other=as_data), output.note, output.cut
    except Exception as error:
        problem = f"{call.action} ran, but its result can't be read: {describe(error, _ERROR_CHARS)}"
        if call.effect == "read":
            return Observation(status="error", error=problem)
        value, note, cut = None, "", problem  # the side effect was made, and an error would invite another
    if not isinstance(cut, Cut | None):
        reason = cut if isinstance(cut, str) else "Only part of the result is given."
        note, cut = (f"{note} {reason}".strip(), Cut(reason=reason)) if cut else (note, None)
    if len(text := to_text(value)) > MAX_RESULT_CHARS:
        value, note = shorten(text, MAX_RESULT_CHARS), f"The result was cut at {MAX_RESULT_CHARS:,} characters."
        cut = Cut(reason=f"{note} Ask for less.")
    cited = output.sources if isinstance(result, Output) else []
    return Observation(
        status="ok",
        value=value,
        note=note,
        cut=cut,
        sources=cited or [Source(name=call.action, excerpt=one_line(to_text(call.params)))],
        operands=_operands(call, manual) if output.operands is None else output.operands,
        literals=output.literals,
        doubts=output.doubts,
        closeness=output.closeness,
        formats=output.formats,
    )


def _operands(call: Call, manual: Manual) -> list[str]:
    """Every figure that the model chose freely: not a default, a listed option, a day to look at or a page size."""
    properties: Any = manual.parameters.get("properties", {})
    chosen = [
        value
        for name, value in call.params.items()
        if name not in _PAGING
        and not takes_date(manual.parameters, name)
        and "enum" not in (spec := properties.get(name, {}))
        and value != spec.get("default")
    ]
    return [figure.text for figure in figures("\n".join(map(str, chosen)))]


def _missing(manual: Manual, params: dict[str, Any]) -> dict[str, str]:
    schema: Any = manual.parameters
    absent = (name for name in schema.get("required", ()) if params.get(name) is None)
    return {name: schema.get("properties", {}).get(name, {}).get("title", name) for name in absent}
