"""Keeps a batch's item up to date with its inputs. It runs again as a fork, which knows its side effects."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from orchestrator.journal.listing import RunFilter
from orchestrator.runs.runner import Runner
from orchestrator.runs.submission import Submission, checked_text
from orchestrator_contracts.errors import Conflict
from orchestrator_contracts.people import Cancel
from orchestrator_contracts.results import ENDED, Run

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


def _latest(runner: Runner, submission: Submission) -> Run | None:
    if not (run_id := runner.run_with_key(submission)):
        return None
    run = runner.records.get(run_id)
    while forks := runner.records.matching(RunFilter(forked_from=run.run_id), 1):
        run = forks[0]
    return run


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
