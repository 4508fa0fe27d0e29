"""Drives a batch: shows progress, and prints one JSON line for each item as it ends."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import anyio
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Exit

from orchestrator.api import Orchestrator
from orchestrator.batch import Item, read_items
from orchestrator.cli.terminal import say_json, stdout_kept_clean, warn
from orchestrator.records import Records
from orchestrator.tracing import export_spans
from orchestrator_contracts.errors import InputError, first_leaf
from orchestrator_contracts.messages import Message
from orchestrator_contracts.results import Failure, Run


def run_batch(
    source: Path, name: str, concurrency: int, plan: Path | None, caller: dict[str, str], **options: Any
) -> None:
    items = read_items(source)
    export_spans(warn)
    statuses: Counter[str] = Counter()
    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not console.is_terminal
    )

    def report(item: Item, line: dict[str, Any]) -> None:
        statuses[line["status"]] += 1
        say_json({"item": item.id, **line}, indent=None, file=results)
        bar.advance(counter)
        if not console.is_terminal:
            warn(f"[{statuses.total()}/{len(items)}] {item.id}: {line['status']} {line.get('error', '')}".rstrip())

    try:
        with stdout_kept_clean() as results, bar:
            counter = bar.add_task("Running", total=len(items))
            anyio.run(
                _Batch([name, str(source.resolve())], plan, caller, report).run, iter(items), concurrency, options
            )
    except KeyboardInterrupt:
        warn("Interrupted. The same command continues the batch.")
        raise Exit(130) from None
    except ExceptionGroup as group:
        raise first_leaf(group) from None
    hint = " `orchestrator inbox` lists the questions." if statuses["waiting"] else ""
    warn(f"{', '.join(f'{count} {status}' for status, count in sorted(statuses.items()))}.{hint}")
    some_answered = statuses["completed"] or statuses["partial"]
    raise Exit(0 if statuses["completed"] == len(items) else 3 if statuses["waiting"] else 4 if some_answered else 1)


class _Batch:
    def __init__(
        self,
        identity: object,
        plan: Path | None,
        caller: dict[str, str],
        report: Callable[[Item, dict[str, Any]], None],
    ) -> None:
        self._identity = identity
        self._plan = plan
        self._caller = caller
        self._report = report
        self._worked_on: set[str] = set()

    async def run(self, items: Iterator[Item], concurrency: int, options: dict[str, Any]) -> None:
        async def work() -> None:
            for item in items:
                self._report(item, await self._line(orchestrator, item))

        async with Orchestrator(watch=self._watch, **options) as orchestrator:
            # What is wrong with the set-up is said once, and not for each item.
            trial = await anyio.to_thread.run_sync(orchestrator._submitter.request, "?", self._plan, None, self._caller)
            plan = trial.plan and trial.plan.model_dump(exclude_defaults=True)
            self._identity = [self._identity, trial.folder, trial.config, trial.caller, plan]
            async with anyio.create_task_group() as group:
                for _ in range(concurrency):
                    group.start_soon(work)

    async def _line(self, orchestrator: Orchestrator, item: Item) -> dict[str, Any]:
        try:
            if item.problem:
                raise InputError(item.problem)
            run = await orchestrator.run(
                item.request, plan=self._plan, caller=self._caller, key=item.key(self._identity)
            )
            # A run that an earlier attempt lost to a model's outage is forked, which repeats no side effect unasked.
            while run.run_id not in self._worked_on and _lost_to_an_outage(run, orchestrator.records):
                run = await orchestrator.fork(run.run_id, _first_lost(run), key=f"retry of {run.run_id}")
        except InputError as error:
            return {"status": "refused", "error": str(error)}
        return run.model_dump(mode="json")

    def _watch(self, message: Message) -> None:
        self._worked_on.add(message.run_id)


def _first_lost(run: Run) -> str | None:
    return next((task.id for task in run.tasks if task.cause == "model" and not task.superseded), None)


def _lost_to_an_outage(run: Run, records: Records) -> bool:
    if run.status == "failed" and not run.tasks:
        return any(isinstance(m.payload, Failure) and m.payload.cause == "model" for m in records.messages(run.run_id))
    return run.status in ("failed", "partial") and bool(_first_lost(run))
