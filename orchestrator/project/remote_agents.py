"""The [a2a.NAME] tables, as specialists. The SDK is slow to import, so that waits until one is configured."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import anyio

from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.settings import A2aSettings
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.credentials import hidden
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.selection import SpecialistCard


class RemoteAgents:
    def __init__(self, tables: Mapping[str, A2aSettings]) -> None:
        self._tables = tables
        self._environment = Environment(tables.values())

    def secrets(self) -> list[str]:
        return list(self._environment.hidden.values())

    def added_to(self, catalogue: Catalogue) -> Catalogue:
        """Blocking: it reads their cards, all at once."""
        if not self._tables:
            return catalogue
        from orchestrator_capabilities.adapters.a2a import RemoteAgent

        agents, calls = {}, list[Capability]()
        for name, settings in self._tables.items():
            try:
                if name in catalogue.capabilities:
                    raise InputError("a capability has that name. Rename one of them.")
                agents[name] = RemoteAgent(name, settings, self._environment)
                calls += agents[name].capabilities()
            except InputError as error:
                raise InputError(f"[a2a.{name}]: {hidden(self._environment.secrets.clean_error(str(error)))}") from None
        with ThreadPoolExecutor(len(agents)) as pool:
            texts = pool.map(lambda agent: anyio.run(agent.description), agents.values())
        cards = {name: SpecialistCard(name=name, description=text) for name, text in zip(agents, texts, strict=True)}
        return replace(catalogue, specialists=catalogue.specialists | cards, remote=Registry(calls))
