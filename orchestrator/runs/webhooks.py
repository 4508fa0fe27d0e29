"""Delivers a project's webhooks at least once, as the Standard Webhooks specification says."""

import logging
import random
from contextvars import ContextVar
from datetime import UTC, datetime

import anyio
import httpx
from standardwebhooks import Webhook

from orchestrator.journal import deliveries
from orchestrator.journal.store import Store
from orchestrator.project.project import Project
from orchestrator.telemetry.log import trouble
from orchestrator_capabilities.adapters.fetching import tls
from orchestrator_contracts.errors import OrchestratorError, first_leaf

_RETRY_SECONDS = (5, 5 * 60, 30 * 60, *(hours * 3_600 for hours in (2, 5, 10, 14, 20, 24)))
_HOST_SECONDS, _CALLER_SECONDS = 15.0, 5.0
"""How long a receiver has to reply."""
_AT_ONCE = 32
# httpx logs each URL, and a webhook's may be a credential.
_posting = ContextVar("posting", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _posting.get())


async def keep_delivering(store: Store, project: Project) -> None:
    """For a server or a worker. Each hook goes at its own pace."""

    async def keep_at(name: str) -> None:
        while True:
            sent = await _send_due(store, project, name, _HOST_SECONDS)
            await anyio.sleep(10 if sent is None else 0 if sent else 0.5)

    async with anyio.create_task_group() as group:
        for name in project.config.webhooks:
            group.start_soon(keep_at, name)


async def deliver_due(store: Store, project: Project) -> None:
    """For a command or a library call, which a receiver must neither hold up for long nor fail."""

    async def catch_up(name: str) -> None:
        more = True
        while more and anyio.current_time() < deadline:
            more = await _send_due(store, project, name, _CALLER_SECONDS) == _AT_ONCE

    deadline = anyio.current_time() + _CALLER_SECONDS
    async with anyio.create_task_group() as group:
        for name in project.config.webhooks:
            group.start_soon(catch_up, name)


async def _send_due(store: Store, project: Project, name: str, seconds: float) -> int | None:
    """How many were tried, or None if this process can't try."""

    async def send(delivery: deliveries.Delivery) -> None:
        retry_in = None
        if problem := await _post(url, signer, delivery, seconds):
            if delivery.failures < len(_RETRY_SECONDS) and problem != "HTTP 410":
                retry_in = _RETRY_SECONDS[delivery.failures] * random.uniform(1, 1.1)
            event = "webhook to be retried" if retry_in else "webhook given up"
            trouble(event, OrchestratorError(problem), webhook=name, id=delivery.id, run=delivery.run_id)
        await store.in_thread(deliveries.settle, store.database, delivery, retry_in)

    try:
        url, signer = project.config.webhooks[name].resolve(name)
        due = await store.in_thread(deliveries.claim, store.database, project.hook_tags(name), _AT_ONCE, 2 * seconds)
        async with anyio.create_task_group() as group:
            for delivery in due:
                group.start_soon(send, delivery)
    except Exception as error:
        trouble("webhooks wait to be sent", first_leaf(error), webhook=name)
        return None
    return len(due)


async def _post(url: str, signer: Webhook, delivery: deliveries.Delivery, seconds: float) -> str | None:
    """What went wrong, in words that can't quote the address. The reply's body is never read."""
    _posting.set(True)  # for this task alone
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(delivery.id, now, delivery.body),
    }
    try:
        with anyio.fail_after(seconds):
            async with (
                httpx.AsyncClient(verify=tls(), timeout=None, follow_redirects=False) as client,
                client.stream("POST", url, content=delivery.body, headers=headers) as reply,
            ):
                return None if reply.is_success else f"HTTP {reply.status_code}"
    except Exception as error:
        return type(first_leaf(error)).__name__
