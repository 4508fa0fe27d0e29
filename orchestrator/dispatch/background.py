"""Drives a library's runs while its program does other things."""

import asyncio
from contextlib import suppress
from contextvars import Context

import anyio

from orchestrator.dispatch.local import InProcess
from orchestrator.runs.runner import Runner


class Background:
    """In a task of its own, since a task group around the program's code would change the exceptions that it sees."""

    def __init__(self, runner: Runner) -> None:
        self._store = runner.store
        self._dispatcher = InProcess(runner.drive, runner.project.config.service.concurrency)
        self._runs: asyncio.Queue[str | None] = asyncio.Queue()
        # With no context variables: they are those of whoever happened to submit first.
        self._task = asyncio.create_task(self._dispatch(), context=Context())

    def drive(self, run_id: str) -> None:
        self._runs.put_nowait(run_id)

    async def aclose(self) -> None:
        """Side effects under way finish, and the runs can be resumed."""
        self._runs.put_nowait(None)
        await self._task

    async def _dispatch(self) -> None:
        async with self._dispatcher.running(), anyio.create_task_group() as group:
            while run_id := await self._runs.get():
                group.start_soon(self._wake_when_free, run_id)
            group.cancel_scope.cancel()

    async def _wake_when_free(self, run_id: str) -> None:
        """So that waiting for another driver takes no slot."""
        with suppress(Exception):  # the dispatcher reports it, and tries again
            while await self._store.in_thread(self._store.is_driven, run_id):  # noqa: ASYNC110
                await anyio.sleep(1)
        await self._dispatcher.wake(run_id)
