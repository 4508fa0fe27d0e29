"""What a program passes to the library. None of it can be recorded, so it is passed again to continue a run."""

import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
)
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any

import anyio

from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.credentials import describe
from orchestrator_contracts.errors import InputError


@dataclass(frozen=True)
class Program:
    model: str | ScriptedModel | None = None
    given: Sequence[object] = ()
    """Functions and specialists."""
    deps: Callable[[Context], Any] | None = None
    clock: Callable[[], datetime] | None = None

    def now(self, zone: tzinfo | None = UTC) -> datetime:
        """With no zone, in the clock's own, or else the machine's."""
        now = self.clock() if self.clock else datetime.now()
        return now if now.tzinfo and not zone else now.astimezone(zone)


@asynccontextmanager
async def live_objects(factory: Callable[[Context], Any], context: Context) -> AsyncIterator[object]:
    with anyio.CancelScope() as closing:
        async with AsyncExitStack() as stack:
            try:
                deps = await _opened(factory, context, stack)
            except Exception as error:
                cause = describe(error, 300, context.caller).rstrip(".")
                raise InputError(f"The `deps` factory failed: {cause}.") from error
            try:
                yield deps
            finally:
                closing.shield = True  # a session must be closed when its run is interrupted too


async def _opened(factory: Callable[[Context], Any], context: Context, stack: AsyncExitStack) -> object:
    made = factory(context)
    made = await made if inspect.isawaitable(made) and not isinstance(made, AbstractAsyncContextManager) else made
    if inspect.isasyncgen(made) or inspect.isgenerator(made):  # as FastAPI's dependencies are written
        wrap: Any = asynccontextmanager if inspect.isasyncgen(made) else contextmanager
        generator = made
        made = wrap(lambda: generator)()
    if isinstance(made, AbstractAsyncContextManager):
        return await stack.enter_async_context(made)
    return stack.enter_context(made) if isinstance(made, AbstractContextManager) else made
