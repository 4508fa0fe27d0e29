"""Who is asking, and what their roles allow."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from orchestrator.journal.rows import ListedRun
from orchestrator_contracts.errors import InputError, NotFound, OrchestratorError
from orchestrator_contracts.people import Question
from orchestrator_contracts.service import ROLES, KeySettings, Role

KEY_VARIABLE = "ORCHESTRATOR_API_KEY"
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


class Forbidden(OrchestratorError):
    pass


@dataclass(frozen=True)
class Principal:
    name: str
    roles: frozenset[Role] = frozenset(ROLES)
    caller: Mapping[str, str] = field(default_factory=dict)

    @property
    def only_runs_of(self) -> str | None:
        """Whose runs it sees, or None for everyone's."""
        return self.name if self.roles == {"submit"} else None

    def require(self, role: Role, action: str) -> None:
        if role not in self.roles:
            raise Forbidden(
                f"To {action}, a key needs the role '{role}'. '{self.name}' has: {', '.join(sorted(self.roles))}."
            )

    def check_visible(self, run: ListedRun) -> None:
        if self.only_runs_of not in (None, run.submitter):
            raise NotFound.run(run.id)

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
            self._by_digest[_digest(value)] = Principal(name, frozenset(key.roles), key.caller)

    def __bool__(self) -> bool:
        return bool(self._by_digest)

    def __iter__(self) -> Iterator[Principal]:
        return iter(self._by_digest.values())

    def find(self, key: str) -> Principal | None:
        """By digest, so that the time it takes tells nothing of a key."""
        return self._by_digest.get(_digest(key))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
