"""Async watchers, which are awaited beside the run, so that a slow one holds up neither the journal nor its lease."""

import math
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from inspect import isawaitable

import anyio

from orchestrator.journal.writer import Watcher
from orchestrator_contracts.errors import first_leaf
from orchestrator_contracts.messages import Message


@asynccontextmanager
async def in_turn(watchers: Sequence[Watcher]) -> AsyncIterator[list[Watcher]]:
    """The block ends when all have been awaited, in order. One that raises interrupts it."""
    send, receive = anyio.create_memory_object_stream[Awaitable[object]](math.inf)

    def tell(message: Message) -> None:
        for watcher in watchers:
            if isawaitable(told := watcher(message)):
                send.send_nowait(told)

    async def await_each() -> None:
        async for told in receive:
            await told

    try:
        with receive:
            async with anyio.create_task_group() as group:
                group.start_soon(await_each)
                with send:
                    yield [tell]
    except ExceptionGroup as group:
        raise first_leaf(group) from None
