"""Runs as MCP tools on standard input and output. The caller is a model, so it can't approve anything."""

import signal
import sys
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, redirect_stdout
from importlib.metadata import version
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from orchestrator.dispatch.process import get_ready, stop_signal
from orchestrator.display.terminal import stdout_kept_clean
from orchestrator.runs.records import current_user
from orchestrator.runs.runner import Runner
from orchestrator.service.access import Principal
from orchestrator.service.operations import Service
from orchestrator_capabilities.credentials import report
from orchestrator_contracts import service as wire
from orchestrator_contracts.calls import SideEffect, Source
from orchestrator_contracts.errors import Forbidden, OrchestratorError
from orchestrator_contracts.people import Question
from orchestrator_contracts.request import MAX_TEXT
from orchestrator_contracts.results import ACTIVE, Run, RunStatus

# Many clients give up on a tool after 60 seconds, and some after 30.
_WAIT_SECONDS = 25
_FOR_A_PERSON = "Only a person can settle {0}, in a terminal: `orchestrator inbox` shows how. Tell the user."

ToolWait = Annotated[float, Field(ge=0, le=50, description="Seconds to wait for the run to end or need a person.")]
ToolText = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
Conversation = Annotated[
    str | None, Field(min_length=1, max_length=200, description="Any name. Requests that share it can follow up.")
]


class Report(BaseModel):
    run_id: str
    status: RunStatus
    answer: str
    effects: list[SideEffect]
    sources: list[Source]
    notices: list[str]
    pending: list[Question]
    next_steps: list[str]


async def serve(runner: Runner) -> None:
    """Until standard input closes."""
    with stdout_kept_clean():  # a user's module may print as it loads
        await get_ready(runner)
    service = Service(runner)

    @asynccontextmanager
    async def running(_: MCPServer[None]) -> AsyncIterator[None]:
        # The SDK diverts the descriptor meanwhile, but what `print` had buffered would reach the client afterwards.
        with redirect_stdout(sys.stderr):
            async with anyio.create_task_group() as group:
                group.start_soon(_drive_until_signalled, service)
                yield
                group.cancel_scope.cancel()

    server = MCPServer("orchestrator", version=version("orchestrator"), lifespan=running, log_level=None)
    tools = _Tools(service)
    server.add_tool(tools.submit)
    server.add_tool(tools.status, annotations=ToolAnnotations(read_only_hint=True))
    server.add_tool(tools.answer)
    await server.run_stdio_async()


async def _drive_until_signalled(service: Service) -> None:
    async with service.running():
        await stop_signal(lambda: None)
    # Side effects have finished. The SDK's read of standard input can't be cancelled, so a return would hang.
    signal.raise_signal(signal.SIGTERM)


class _Tools:
    """A method's docstring is what the calling model reads."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._who = service.acting_for(Principal(current_user(), frozenset({"submit"})), {})

    async def submit(
        self, request: ToolText, conversation: Conversation = None, wait: ToolWait = _WAIT_SECONDS
    ) -> Report:
        """Ask about the user's tables and documents, or have work done, in plain words. It may have several parts.

        Each call starts a new run, so don't repeat a request to see how it is going: call `status`.
        """
        submission = wire.Submission(request=request, conversation=conversation)
        return await self._report(self._service.submit(self._who, submission), wait)

    async def status(self, run_id: str, wait: ToolWait = _WAIT_SECONDS) -> Report:
        """A run's answer and sources so far, and the questions that it waits on."""
        return await self._report(run_id, wait)

    async def answer(self, question_id: str, text: ToolText, wait: ToolWait = _WAIT_SECONDS) -> Report:
        """Answer a pending question of the kind `clarification`, and continue its run. It approves nothing."""

        async def respond() -> str:
            return (await self._service.respond(self._who, [question_id], "answered", text))[0]

        return await self._report(respond(), wait)

    async def _report(self, run_id: str | Awaitable[str], wait: float) -> Report:
        try:
            run = await self._service.get(self._who, run_id if isinstance(run_id, str) else await run_id, wait)
        except Forbidden:
            raise ToolError(_FOR_A_PERSON.format("this question")) from None
        except OrchestratorError as error:
            raise ToolError(report(error)) from None
        return Report.model_validate(dict(run) | {"next_steps": _next_steps(run)})


def _next_steps(run: Run) -> list[str]:
    steps = [
        f"Call `answer` for {each.id}." if each.kind == "clarification" else _FOR_A_PERSON.format(each.id)
        for each in run.pending
    ]
    return [*steps, "Call `status` for the result."] if run.status in ACTIVE else steps
