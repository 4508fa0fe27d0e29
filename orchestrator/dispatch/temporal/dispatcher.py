"""Reaching Temporal, and the dispatcher that hands runs to it."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from orchestrator.dispatch.temporal.workflow import RunWorkflow
from orchestrator.journal.postgres import PostgreSQL
from orchestrator.journal.store import Store
from orchestrator.project.config import TEMPORAL_VARIABLE, temporal_address
from orchestrator_capabilities.credentials import hidden
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import InputError, OrchestratorError

_PATIENCE = timedelta(seconds=5)


class Unreachable(OrchestratorError):
    pass


class Temporal:
    """The dispatcher for many machines. Its namespace, key and TLS come from Temporal's own TEMPORAL_ variables."""

    _client: Client

    def __init__(self, store: Store) -> None:
        self.address = temporal_address()
        self.task_queue = os.environ.get("ORCHESTRATOR_TEMPORAL_TASK_QUEUE", "").strip() or "orchestrator"
        if not self.address or "/" in self.address:
            raise InputError(f"Set {TEMPORAL_VARIABLE} to Temporal's host and port, such as 127.0.0.1:7233.")
        if not isinstance(store.database, PostgreSQL):
            raise InputError(
                "Servers and workers share a PostgreSQL journal. Set ORCHESTRATOR_DATABASE_URL to one, "
                "such as postgresql://user@host/name."
            )
        try:
            # No profile file, whose key may be meant for another address.
            self._options = ClientConfig.load_client_connect_config(disable_file=True)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"A TEMPORAL_ variable is wrong: {one_line(hidden(str(error), ours=True))}") from None
        self._options["target_host"] = self.address

    async def connect(self, lazy: bool = False) -> Client:
        with self.explaining():
            client = await Client.connect(**self._options, lazy=lazy, connect_timeout=_PATIENCE)
            if not lazy:
                asked = DescribeNamespaceRequest(namespace=client.namespace)
                await client.workflow_service.describe_namespace(asked, timeout=_PATIENCE)
            return client

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Temporal need not be up: runs stay due in the journal until it is."""
        self._client = await self.connect(lazy=True)
        yield

    async def wake(self, run_id: str) -> None:
        with self.explaining():
            await self._client.start_workflow(
                RunWorkflow.run,
                run_id,
                id=f"{self.task_queue}/{run_id}",
                task_queue=self.task_queue,
                start_signal="wake",
                task_timeout=_PATIENCE,
                rpc_timeout=_PATIENCE,
            )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (RPCError, RuntimeError, ValueError) as error:
            raise Unreachable(
                f"Temporal at {self.address} can't be used: {one_line(hidden(str(error), ours=True))}. "
                f"Check that it is up, and {TEMPORAL_VARIABLE} and the TEMPORAL_ variables."
            ) from None
