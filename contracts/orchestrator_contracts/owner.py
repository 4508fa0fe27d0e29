"""Whose a run is. Conversations, keys, retries and uploads are found within one owner alone."""

from collections.abc import Mapping
from typing import NamedTuple

from orchestrator_contracts.canonical import digest

NAMING_KEYS = ("tenant", "user")
"""The caller data that says whose a run is."""


class Owner(NamedTuple):
    project: str
    submitter: str
    """A key's name, a login, or the library's `user`."""
    tenant: str
    user: str
    """Whom the submitter acts for, if its caller data names somebody."""

    @classmethod
    def of(cls, project: str, submitter: str, caller: Mapping[str, str]) -> "Owner":
        return cls(project, submitter, caller.get("tenant", ""), caller.get("user", ""))

    @property
    def id(self) -> str:
        return tag(*self)


def tag(*names: str | None) -> str:
    """What the list of runs holds in place of names, since it outlives an erasure. It is stored: never change it."""
    return digest(names)[:32]
