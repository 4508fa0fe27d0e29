"""Drives the runs that Temporal hands over, and tells it that this process is alive."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import anyio
from temporalio import activity
from temporalio.client import Client
from temporalio.common import WorkerDeploymentVersion
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker, WorkerDeploymentConfig

from orchestrator.dispatch.process import get_ready, stop_signal
from orchestrator.dispatch.retries import Drive, attempt
from orchestrator.dispatch.temporal.dispatcher import Temporal, Unreachable
from orchestrator.dispatch.temporal.workflow import DRIVE, RunWorkflow
from orchestrator.display.terminal import warn
from orchestrator.runs.runner import Runner
from orchestrator.runs.webhooks import keep_delivering
from orchestrator.telemetry.log import trouble

_BEAT_SECONDS = 2.0


async def work(runner: Runner, slots: int | None, drain_seconds: float) -> None:
    """Until a signal. It then takes no more runs, and gives those in hand some time to end."""
    temporal = Temporal(runner.store)
    await get_ready(runner)
    slots = slots or runner.project.config.service.concurrency
    driving, stopping = _Driving(runner.drive, drain_seconds), anyio.Event()

    async def keep_working() -> None:
        failing = False
        while not stopping.is_set():
            try:
                worker = _worker(await temporal.connect(), temporal.task_queue, driving, slots)
                with temporal.explaining():
                    async with worker:
                        place = f"task queue {temporal.task_queue} at {temporal.address}"
                        warn(f"Working on {place}, {slots} runs at once (Ctrl-C stops it)")
                        await stopping.wait()
            except Unreachable as error:
                if not failing:
                    trouble("waiting for Temporal", error)
                failing = True
                await anyio.sleep(1)

    async with anyio.create_task_group() as background:
        background.start_soon(keep_delivering, runner.store, runner.project)
        async with anyio.create_task_group() as group:
            await stop_signal(lambda: group.start_soon(keep_working))
            stopping.set()
        background.cancel_scope.cancel()


class _Driving:
    def __init__(self, drive: Drive, drain_seconds: float) -> None:
        self._drive = drive
        self._drain_seconds = drain_seconds

    @activity.defn(name=DRIVE)
    async def drive(self, run_id: str) -> None:
        """Temporal's cancellation is ignored: it would cut into a side effect, and the lease says whose a run is."""
        scope = anyio.CancelScope()
        driving = asyncio.create_task(self._drive_within(scope, run_id))
        while not driving.done():
            activity.heartbeat()
            if activity.is_worker_shutdown():
                scope.deadline = min(scope.deadline, anyio.current_time() + self._drain_seconds)
            with suppress(asyncio.CancelledError):
                await asyncio.wait([driving], timeout=_BEAT_SECONDS / 4)
        if (delay := driving.result()) is not None:
            # The cause could quote the request, so it stays out of Temporal.
            raise ApplicationError(
                "Left unfinished. If it is held up, the worker's log has the cause.",
                next_retry_delay=timedelta(seconds=delay),
                category=ApplicationErrorCategory.BENIGN,
            )

    async def _drive_within(self, scope: anyio.CancelScope, run_id: str) -> float | None:
        """Seconds until it should be tried again, or None if it has ended or waits."""
        with scope:
            return await attempt(self._drive, run_id, activity.info().attempt - 1)
        return 0.1


def _worker(client: Client, task_queue: str, driving: _Driving, slots: int) -> Worker:
    return Worker(
        client,
        task_queue=task_queue,
        workflows=[RunWorkflow],
        activities=[driving.drive],
        max_concurrent_activities=slots,
        max_heartbeat_throttle_interval=timedelta(seconds=_BEAT_SECONDS),
        # A cached workflow would wait for the worker that has it, which may be dead.
        max_cached_workflows=0,
        # An eager activity goes to the worker that scheduled it, ahead of older runs.
        disable_eager_activity_execution=True,
        graceful_shutdown_timeout=timedelta(days=1),  # `drive` sees to the deadline
        # Unset, every loaded module is hashed.
        deployment_config=WorkerDeploymentConfig(WorkerDeploymentVersion("orchestrator", "any"), False),
    )
