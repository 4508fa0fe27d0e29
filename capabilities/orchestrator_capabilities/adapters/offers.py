"""What an adapter offers, and how the user's settings make capabilities of it."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TypeVar

from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.schemas import abridged, checked
from orchestrator_capabilities.adapters.settings import BY_GLOB, AdapterSettings, CollectionSettings
from orchestrator_capabilities.capability import Capability, Context, Output
from orchestrator_capabilities.credentials import hidden
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.calls import Effect, Manual
from orchestrator_contracts.canonical import digest, one_line, plain
from orchestrator_contracts.conditions import Condition
from orchestrator_contracts.decision import CONTROL_ACTIONS
from orchestrator_contracts.errors import CapabilityError, InputError, suggest

T = TypeVar("T")
MAX_REPLY_BYTES = 10_000_000
TOO_LARGE = f"the reply is over {MAX_REPLY_BYTES:,} bytes"
_DESTINATION = {"url", "base_url", "headers", "command", "args", "env", "cwd"}


class RemoteError(Exception):
    """The call failed after it may have taken effect. CapabilityError is kept for when it certainly has not."""


@dataclass(frozen=True)
class Remote:
    schema: Schema
    call: Callable[[JsonObject, str, str | None], Awaitable[Output]]
    """Takes the params, the capability's name, and a side effect's idempotency key."""
    prepare: Callable[[JsonObject], JsonObject] = dict
    """Completes or refuses params that fit the schema, before a person is asked to approve them."""
    returns: str = ""
    address: str = ""
    """Where its calls go, if the settings as they are written may not tell."""


@dataclass(frozen=True)
class Offer:
    name: str
    description: str
    reads: bool
    build: Callable[[], Remote]
    """Deferred, so that what is excluded costs nothing. Raises InputError if it can't be expressed."""


def adopt(offers: list[Offer], category: str, settings: AdapterSettings, environment: Environment) -> list[Capability]:
    capabilities, problems = [], []
    for name, offer in _chosen(offers, settings).items():
        try:
            capabilities.append(_capability(name, offer, category, settings, environment))
        except InputError as error:
            problems.append(f"{name}: {error}")
    if not capabilities:
        raise InputError("; ".join(problems) or "it offers nothing to call. Check include and exclude, or remove it.")
    if problems:
        left_out = one_line(hidden("; ".join(problems), ours=True), 600)
        logging.getLogger("orchestrator").warning("Left out of %s (exclude them to hide this): %s", category, left_out)
    return capabilities


def _chosen(offers: list[Offer], settings: AdapterSettings) -> dict[str, Offer]:
    named: dict[str, Offer] = {}
    for offer in offers:
        # What providers accept as a function's name.
        name = stem = settings.prefix + (re.sub(r"[^\w-]+", "_", offer.name).strip("_") or "call")
        copies = 1
        while (name := name[:64]) in named:
            copies += 1
            name = f"{stem[:60]}_{copies}"
        named[name] = offer
    include, exclude = (settings.include, settings.exclude) if isinstance(settings, CollectionSettings) else (["*"], [])
    # A misspelt glob could leave a side effect without the approval that was meant for it.
    for glob in (*include, *exclude, *(glob for option in BY_GLOB for glob in getattr(settings, option))):
        if named and not any(fnmatchcase(name, glob) for name in named):
            raise InputError(f"'{glob}' matches none of its capabilities.{suggest(glob, named)}")
    return {name: offer for name, offer in named.items() if _matches(name, include) and not _matches(name, exclude)}


def _matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def _setting(name: str, by_glob: Mapping[str, T], default: T) -> T:
    return next((value for glob, value in by_glob.items() if fnmatchcase(name, glob)), default)


def _capability(
    name: str, offer: Offer, category: str, settings: AdapterSettings, environment: Environment
) -> Capability:
    if name in CONTROL_ACTIONS:
        raise InputError("the runtime uses that name, so set a prefix")
    remote = offer.build()
    presumed: Effect = "read" if offer.reads else "write"
    effect = _setting(name, settings.effect, presumed)
    second_person = _setting(name, settings.second_person, False)
    approval: bool | str = _setting(name, settings.approval, effect == "write" or second_person)
    named: str | list[str] = _setting(name, settings.once, [])
    once = [named] if isinstance(named, str) else named
    manual = Manual(
        name=name,
        description=one_line(offer.description, 400) or name.replace("_", " "),
        parameters=abridged(remote.schema),
        returns=remote.returns,
        effect=effect,
        approval=approval is not False,
        category=category,
    )

    async def invoke(params: JsonObject, context: Context) -> Output:
        try:
            output = await remote.call(params, name, None if effect == "read" else context.idempotency_key)
            # A reply may echo its request, as paging links do.
            return replace(output, value=plain(output.value, environment.secrets.clean))
        except (CapabilityError, RemoteError) as error:
            # Hidden before it is cut, or half a secret would be left.
            raise type(error)(one_line(hidden(environment.secrets.clean_error(str(error))), 500)) from None

    def check(params: JsonObject) -> JsonObject:
        return remote.prepare(checked(params, remote.schema))

    async def rule(params: JsonObject, context: Context) -> bool:
        return Condition(str(approval)).holds({"params": params, "caller": dict(context.caller)})

    if missing := [param for param in once if param not in remote.schema.get("properties", ())]:
        raise InputError(f"once: it has no param '{missing[0]}'")
    return Capability(
        manual,
        check,
        invoke,
        settings.timeout,
        rule=rule if isinstance(approval, str) else None,
        unattended=_setting(name, settings.approval, True) is False,
        direct=_setting(name, settings.direct, None),
        target=digest([settings.model_dump(include=_DESTINATION), remote.address])[:16],
        once=once,
        second_person=second_person,
    )
