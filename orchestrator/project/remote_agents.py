"""The [a2a.NAME] tables, as specialists. The SDK is slow to import, so that waits until one is configured."""

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from threading import Thread
from typing import TYPE_CHECKING

from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.settings import A2aSettings
from orchestrator_capabilities.credentials import hidden
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.selection import SpecialistCard

if TYPE_CHECKING:
    from orchestrator_capabilities.adapters.a2a import RemoteAgent

_RETRY_SECONDS = 30
_UNKNOWN = "A remote agent that could not be reached, so nothing is known of it but its name."


def turn_sdk_tracing_off() -> None:
    """Before the SDK is imported. It would send a trace for each poll, and errors with their secrets in them."""
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")


class RemoteAgents:
    def __init__(self, tables: Mapping[str, A2aSettings]) -> None:
        self._tables = tables
        self._environment = Environment(tables.values())
        self._agents: dict[str, RemoteAgent] = {}
        self._read_at = 0.0

    def secrets(self) -> list[str]:
        return list(self._environment.hidden.values())

    def added_to(self, catalogue: Catalogue) -> Catalogue:
        """Blocking the first time. A card that could not be read then is tried again in the background."""
        if not self._tables:
            return catalogue
        for name in self._tables.keys() & catalogue.capabilities.keys():
            raise InputError(f"[a2a.{name}]: a capability has that name. Rename one of them.")
        if not self._agents:
            self._agents = {name: self._agent(name) for name in self._tables}
            self._read_cards().join()
        elif time.monotonic() - self._read_at > _RETRY_SECONDS:
            self._read_cards()
        cards = {
            n: SpecialistCard(name=n, description=each.description or _UNKNOWN) for n, each in self._agents.items()
        }
        if cards.items() <= catalogue.specialists.items():
            return catalogue
        calls = Registry(call for agent in self._agents.values() for call in agent.calls)
        return replace(catalogue, specialists=catalogue.specialists | cards, remote=calls)

    def _agent(self, name: str) -> "RemoteAgent":
        turn_sdk_tracing_off()
        from orchestrator_capabilities.adapters.a2a import RemoteAgent

        try:
            return RemoteAgent(name, self._tables[name], self._environment)
        except InputError as error:
            raise InputError(f"[a2a.{name}]: {hidden(self._environment.secrets.clean_error(str(error)))}") from None

    def _read_cards(self) -> Thread:
        async def read() -> None:
            await asyncio.gather(*(agent.read_card() for agent in self._agents.values() if not agent.description))

        self._read_at = time.monotonic()
        (thread := Thread(target=asyncio.run, args=(read(),), daemon=True)).start()
        return thread
