"""Capabilities from configuration alone: MCP servers, HTTP endpoints and OpenAPI documents.

Each kind's libraries are slow to import, so its module is imported only when it is configured.
"""

import atexit
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import anyio.to_thread

from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.settings import AdapterSettings, HttpSettings, McpSettings, OpenApiSettings
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.credentials import hidden
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import InputError


class Adapters:
    def __init__(
        self,
        mcp: Mapping[str, McpSettings],
        http: Mapping[str, HttpSettings],
        openapi: Mapping[str, OpenApiSettings],
        root: Path,
    ) -> None:
        kinds: dict[str, Mapping[str, AdapterSettings]] = {"mcp": mcp, "http": http, "openapi": openapi}
        self._tables = [(f"[{kind}.{name}]", name, each) for kind in kinds for name, each in kinds[kind].items()]
        self._environment = Environment(settings for _, _, settings in self._tables)
        self._root = root
        self._lock = threading.Lock()
        self._connections = ExitStack()
        self._loaded: dict[str, list[Capability]] = {}

    def capabilities(self) -> list[Capability]:
        """Blocking: the first call starts the servers and reads the documents. A table that failed is tried again."""
        with self._lock:
            for table, name, settings in self._tables:
                if table not in self._loaded:
                    self._loaded[table] = self._load(table, name, settings)
            return [capability for loaded in self._loaded.values() for capability in loaded]

    def secrets(self) -> list[str]:
        """The values taken from the environment, known before anything is started."""
        return list(self._environment.hidden.values())

    async def aclose(self) -> None:
        if self._tables:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._close)

    def _close(self) -> None:
        with self._lock:
            atexit.unregister(self._close)
            self._loaded.clear()
            self._connections.close()

    def _load(self, table: str, name: str, settings: AdapterSettings) -> list[Capability]:
        from orchestrator_capabilities.adapters.offers import adopt

        try:
            with ExitStack() as opened:
                if isinstance(settings, McpSettings):
                    from orchestrator_capabilities.adapters.mcp_connection import Connection
                    from orchestrator_capabilities.adapters.mcp_tools import tool_offers

                    connection = opened.enter_context(Connection(settings, self._environment, self._root).serving())
                    offers = tool_offers(name, connection, settings.trust_annotations)
                    atexit.register(self._close)  # for a host that never closes
                elif isinstance(settings, OpenApiSettings):
                    from orchestrator_capabilities.adapters.openapi import operation_offers

                    offers = operation_offers(settings, self._environment, self._root)
                else:
                    from orchestrator_capabilities.adapters.endpoint import endpoint_offer

                    assert isinstance(settings, HttpSettings)
                    offers = [endpoint_offer(name, settings, self._environment)]
                capabilities = adopt(offers, name, settings, self._environment)
                self._connections.push(opened.pop_all())
                return capabilities
        except InputError as error:
            cause = hidden(self._environment.secrets.clean_error(str(error)))
            raise InputError(f"{table}: {one_line(cause, 800)}") from None
