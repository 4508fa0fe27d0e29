"""The library's entry points."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from anyio.from_thread import start_blocking_portal

from orchestrator.runs.answers import Response
from orchestrator.runs.records import StrPath, current_user
from orchestrator.runs.runner import Runner
from orchestrator.runs.submission import GivenOutput, GivenPlan, Submission
from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_agents.specialists.specialist import Specialist
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.messages import Message
from orchestrator_contracts.results import Replay, Run


class Orchestrator:
    """Submits requests, and continues runs. Use it with `async with`. One instance serves many runs at once.

    A method that drives a run returns when the run has ended or waits for a person. A run that fails is a result, not
    an exception. `watch` is called with each new message, once it is stored.
    """

    def __init__(
        self,
        files: StrPath | None = None,
        *,
        config: StrPath | None = None,
        model: str | ScriptedModel | None = None,
        capabilities: Sequence[Callable[..., Any]] = (),
        specialists: Sequence[Specialist] = (),
        database_url: str | None = None,
        user: str | None = None,
        watch: Callable[[Message], None] | None = None,
    ) -> None:
        given = [*capabilities, *specialists]
        self._runner = Runner(files, config, model, given=given, database_url=database_url, watch=watch)
        self._user = user or current_user()
        self.records = self._runner.records

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._runner.__aexit__(*error)

    async def run(
        self,
        request: str,
        *,
        plan: GivenPlan | None = None,
        specialist: str | None = None,
        output: GivenOutput | None = None,
        conversation: str | None = None,
        caller: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> Run:
        """Answer a request. A `plan`, as a mapping or a JSON file's path, or one `specialist` skips the planner.

        `caller` is trusted data for capabilities. A `key` that this user and tenant gave the same request before
        continues that run, and starts none. `output`, a Pydantic model or a JSON Schema, asks for a typed answer.
        """
        submission = Submission(request, self._user, plan, conversation, caller or {}, specialist, output, key=key)
        return await self._runner.drive(await self._runner.submit(submission))

    async def plan(self, request: str) -> Run:
        """Plan a request without running it. The run's `answer` is the plan, as JSON that `run` accepts."""
        return await self._runner.drive(await self._runner.submit(Submission(request, self._user, plan_only=True)))

    async def resume(self, run_id: str) -> Run:
        """Continue a run, with the files and configuration that it began with. An ended run is returned as it is."""
        return await self._runner.drive(run_id)

    async def approve(self, question_id: str, *, params: JsonObject | None = None) -> Run:
        """With `params`, the call is made with those, in place of the ones that were proposed."""
        return (await self._runner.settle(Response([question_id], "approved", params, self._user)))[0]

    async def deny(self, question_id: str, reason: str = "") -> Run:
        return (await self._runner.settle(Response([question_id], "denied", reason, self._user)))[0]

    async def answer(self, question_id: str, value: Json) -> Run:
        return (await self._runner.settle(Response([question_id], "answered", value, self._user)))[0]

    async def approve_all(self, question_ids: Sequence[str]) -> list[Run]:
        """In one step, and all or none. They may be of several runs."""
        return await self._runner.settle(Response(question_ids, "approved", None, self._user))

    async def deny_all(self, question_ids: Sequence[str], reason: str = "") -> list[Run]:
        return await self._runner.settle(Response(question_ids, "denied", reason, self._user))

    async def cancel(self, run_id: str) -> Run:
        """Stop a run, whichever process has it. A side effect that is under way is let finish."""
        return await self._runner.drive(await self._runner.cancel(run_id, self._user))

    async def fork(self, run_id: str, task: str | None = None, *, key: str | None = None) -> Run:
        """Run again from a task, or from the start, as a new run. It inherits no approvals."""
        return await self._runner.drive(await self._runner.fork(run_id, task, self._user, key))

    async def replay(self, run: StrPath) -> Replay:
        """Work a stored or exported run out again, with no model or capability call, and compare."""
        return await self._runner.replay(run)


def run(
    request: str,
    files: StrPath | None = None,
    *,
    plan: GivenPlan | None = None,
    specialist: str | None = None,
    output: GivenOutput | None = None,
    conversation: str | None = None,
    caller: Mapping[str, str] | None = None,
    **options: Any,
) -> Run:
    """Answer one request, from code that is not async. `options` are those of `Orchestrator`."""

    async def main() -> Run:
        async with Orchestrator(files, **options) as orchestrator:
            return await orchestrator.run(
                request, plan=plan, specialist=specialist, output=output, conversation=conversation, caller=caller
            )

    # In a thread of its own, so that it also works where a loop is already running, as in a notebook.
    with start_blocking_portal() as portal:
        return portal.call(main)
