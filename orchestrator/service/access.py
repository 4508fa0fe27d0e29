"""Who is asking, and what their roles allow."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from orchestrator.journal.listing import Scope
from orchestrator.journal.rows import ListedRun
from orchestrator_contracts.errors import Forbidden, InputError
from orchestrator_contracts.owner import Owner
from orchestrator_contracts.people import Question
from orchestrator_contracts.service import ROLES, KeySettings, Role

KEY_VARIABLE = "ORCHESTRATOR_API_KEY"
ANY_TENANT = "*"
MIN_KEY_CHARS = 16
_PROGRESS = {
    "plan",
    "assignment",
    "task_result",
    "question",
    "answer",
    "cancel",
    "notice",
    "pause",
    "result",
    "erasure",
}


@dataclass(frozen=True)
class Principal:
    name: str
    roles: frozenset[Role] = frozenset(ROLES)
    caller: Mapping[str, str] = field(default_factory=dict)
    tenants: frozenset[str] = frozenset({ANY_TENANT})
    """Those that it may claim."""
    owner: Owner | None = None
    """If it acts for one person alone, whose runs it sees."""

    def within(self, served: Scope) -> Scope:
        """The runs that it sees, of those that the server has."""
        bounded = self.tenants and ANY_TENANT not in self.tenants
        own = self.name if self.roles == {"submit"} else None
        return replace(served, tenants=self.tenants if bounded else None, submitter=own, owner=self.owner)

    def caller_for(self, sent: Mapping[str, str]) -> dict[str, str]:
        """The key's own data wins."""
        caller = {**sent, **self.caller}
        if ANY_TENANT in self.tenants:
            return caller
        if len(self.tenants) == 1:
            caller.setdefault("tenant", *self.tenants)
        if caller.get("tenant", "") not in (self.tenants or {""}):
            given = f"Send one of: {', '.join(sorted(self.tenants))}" if self.tenants else "It was given none"
            raise Forbidden(
                f"The key '{self.name}' may not claim that tenant. {given}. Its `tenants` setting lists them."
            )
        return caller

    def require(self, role: Role, action: str) -> None:
        if role not in self.roles:
            raise Forbidden(
                f"To {action}, a key needs the role '{role}'. '{self.name}' has: {', '.join(sorted(self.roles))}."
            )

    def sees(self, kind: str) -> bool:
        """Thoughts, prompts, raw evidence and the server's settings are for auditors."""
        return "audit" in self.roles or kind in _PROGRESS

    def owns(self, run: ListedRun) -> bool:
        return "submit" in self.roles and run.submitter == self.name

    def may_answer(self, question: Question, run: ListedRun) -> bool:
        return "approve" in self.roles or (question.kind == "clarification" and self.owns(run))


class Keys:
    def __init__(self, named: Mapping[str, KeySettings]) -> None:
        self._by_digest: dict[bytes, Principal] = {}
        self.short: list[str] = []
        if os.environ.get(KEY_VARIABLE, "").strip() and all(key.key_env != KEY_VARIABLE for key in named.values()):
            if "default" in named:
                raise InputError(
                    f"{KEY_VARIABLE} is the key named 'default'. Rename service.keys.default, or unset it."
                )
            named = {**named, "default": KeySettings(key_env=KEY_VARIABLE, roles=list(ROLES))}
        for name, key in named.items():
            value = os.environ.get(key.key_env, "").strip()
            if not (value and value.isascii() and value.isprintable()):
                raise InputError(f"The key '{name}' needs the variable {key.key_env}, set to printable ASCII.")
            if other := self.find(value):
                raise InputError(f"The keys '{other.name}' and '{name}' are the same. Give each its own.")
            if "tenant" in key.caller and key.tenants:
                raise InputError(f"The key '{name}' has both caller.tenant and tenants. Keep one.")
            if len(value) < MIN_KEY_CHARS:
                self.short.append(
                    f"The key '{name}' can be guessed. Give it {MIN_KEY_CHARS} or more random characters."
                )
            tenants = [key.caller["tenant"]] if "tenant" in key.caller else key.tenants
            self._by_digest[_digest(value)] = Principal(name, frozenset(key.roles), key.caller, frozenset(tenants))

    def __bool__(self) -> bool:
        return bool(self._by_digest)

    def __iter__(self) -> Iterator[Principal]:
        return iter(self._by_digest.values())

    def find(self, key: str) -> Principal | None:
        """By digest, so that the time it takes tells nothing of a key."""
        return self._by_digest.get(_digest(key))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
