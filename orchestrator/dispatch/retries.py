"""One try at driving a run, and when to try a held-up run again."""

from collections.abc import Awaitable, Callable

from orchestrator.journal.chain import Tampered
from orchestrator.telemetry.log import trouble
from orchestrator_contracts.errors import NotFound

Drive = Callable[[str], Awaitable[object]]


async def attempt(drive: Drive, run_id: str, failures: int) -> float | None:
    """Seconds until the next try, or None if the run has ended, waits, or is beyond mending."""
    try:
        await drive(run_id)
    except Exception as error:
        trouble("run held up", error, run=run_id)
        return None if isinstance(error, NotFound | Tampered) else min(2.0 ** min(failures, 5), 30)
    return None
