"""All that Temporal knows of a run: its id, and whether it is to be driven again.

Workers of different releases replay each other's histories, so the order of these steps must not change.
"""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from orchestrator.journal.ownership import LEASE_SECONDS

DRIVE = "drive"


@workflow.defn(name="orchestrator_run", sandboxed=False)
class RunWorkflow:
    """It ends when the run ends or waits. An answer starts another of the same id."""

    def __init__(self) -> None:
        self._woken = True

    @workflow.signal
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, run_id: str) -> None:
        while self._woken:
            self._woken = False
            await self._drive(run_id)

    async def _drive(self, run_id: str) -> None:
        driving = workflow.start_activity(
            DRIVE,
            run_id,
            start_to_close_timeout=timedelta(days=365),  # a run has its own budget
            heartbeat_timeout=timedelta(seconds=LEASE_SECONDS),
            # A dead worker is replaced at once, however often. A worker that fails asks for its own delay.
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=0.2), backoff_coefficient=1),
        )
        await workflow.wait_condition(lambda: driving.done() or workflow.info().is_continue_as_new_suggested())
        if not driving.done():  # held up for so long that reminders have filled the history
            workflow.continue_as_new(run_id)
        await driving
