"""Runs a keyed request again if its inputs changed or its model was down: as a fork, which knows its side effects."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from orchestrator.journal.listing import RunFilter, latest
from orchestrator.runs.records import Records
from orchestrator.runs.runner import Runner
from orchestrator.runs.submission import Submission, checked_text
from orchestrator_contracts.errors import Conflict
from orchestrator_contracts.people import Cancel
from orchestrator_contracts.results import ENDED, Failure, Run

_BATCH = "batch (its inputs changed)"


async def up_to_date(runner: Runner, submission: Submission, own_inputs: Collection[Path]) -> str | None:
    """The latest run under the submission's key, or a new one if the text or the files have changed. None if none."""
    if not (run := await run_sync(_latest, runner, submission)):
        return None
    text = runner.project.secrets.clean(checked_text(submission.text))
    edited = text if run.request not in (text, "") else None  # an erased run has no text, and stays erased
    outdated = await run_sync(_is_outdated, runner, run, own_inputs)
    if not (edited or outdated):
        return run.run_id
    if run.status not in ENDED:  # which closes its questions, so that nobody approves an old figure
        with suppress(Conflict):  # it has ended meanwhile
            await runner.drive(await runner.cancel(run.run_id, _BATCH))
    return await runner.fork(run.run_id, None, key=f"rerun of {run.run_id}", text=edited)


async def past_outages(runner: Runner, run_id: str) -> str:
    """A run that an earlier attempt lost to a model's outage is forked, which repeats no side effect unasked."""
    while await run_sync(lost_to_an_outage, run := await run_sync(runner.records.get, run_id), runner.records):
        run_id = await runner.fork(run_id, _first_lost(run), key=f"retry of {run_id}")
    return run_id


def _first_lost(run: Run) -> str | None:
    return next((task.id for task in run.tasks if task.cause == "model" and not task.superseded), None)


def lost_to_an_outage(run: Run, records: Records) -> bool:
    if run.status == "failed" and not run.tasks:
        return any(isinstance(m.payload, Failure) and m.payload.cause == "model" for m in records.messages(run.run_id))
    return run.status in ("failed", "partial") and bool(_first_lost(run))


def _latest(runner: Runner, submission: Submission) -> Run | None:
    if not (run_id := runner.run_with_key(submission)):
        return None
    while forks := latest(runner.store.database, RunFilter(forked_from=run_id), 1):
        run_id = forks[0].id
    return runner.records.get(run_id)


def _is_outdated(runner: Runner, run: Run, own_inputs: Collection[Path]) -> bool:
    """One of `own_inputs`, such as the list of requests, counts only if the answer cites it."""
    request = runner.store.request(run.run_id)
    if isinstance(cancel := runner.store.posted(run.run_id).get(Cancel.KIND), Cancel):
        return cancel.by == _BATCH  # what a person cancelled stays so
    if not (request and request.folder):
        return False
    changes = runner.project.workspace(request.folder, request.output).changes(request)
    cited = {source.name for source in run.sources}
    return any(name in cited or Path(request.folder, name) not in own_inputs for name in changes)
