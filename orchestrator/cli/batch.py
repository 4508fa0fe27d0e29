"""Drives many runs at once and shows progress. The batch command prints one JSON line for each as it ends."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import anyio
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Exit

from orchestrator.display.terminal import say_json, stdout_kept_clean, warn
from orchestrator.evaluation.batch import Item, read_items
from orchestrator.evaluation.reruns import past_outages, up_to_date
from orchestrator.runs.runner import Runner
from orchestrator.runs.submission import Submission, checked_caller, checked_plan
from orchestrator.telemetry.tracing import export_spans
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.messages import Message
from orchestrator_contracts.results import Notice, Pause, Run


def run_batch(source: Path, name: str, **options: Any) -> None:
    items = read_items(source)
    statuses: Counter[str] = Counter()
    reused: list[Item] = []

    def report(item: Item, run: Run | InputError) -> str:
        line = run.model_dump(mode="json") if isinstance(run, Run) else {"status": "refused", "error": str(run)}
        statuses[line["status"]] += 1
        if is_reused := isinstance(run, Run) and run.run_id not in batch.worked_on:
            reused.append(item)
        say_json({"item": item.id, "reused": is_reused, **line}, indent=None, file=results)
        return f"{line['status']} {'(reused)' if is_reused else line.get('error', '')}".rstrip()

    own_inputs = {path.resolve() for path in (source, options["plan"]) if path}
    batch = Batch(lambda _: [name, str(source.resolve())], report, own_inputs=own_inputs, **options)
    with stdout_kept_clean() as results:
        batch.drive(items)
    hint = f" {len(reused)} of {len(items)} reused from an earlier run." if reused else ""
    hint += " `orchestrator inbox` lists the questions." if statuses["waiting"] else ""
    warn(f"{', '.join(f'{count} {status}' for status, count in sorted(statuses.items()))}.{hint}")
    some_answered = statuses["completed"] or statuses["partial"]
    raise Exit(0 if statuses["completed"] == len(items) else 3 if statuses["waiting"] else 4 if some_answered else 1)


@dataclass
class Batch:
    identify: Callable[[Runner], object]
    """What tells its runs from another batch's, beside the plan, the caller and the paths. It may block."""
    report: Callable[[Item, Run | InputError], str]
    """Takes each item as it ends or is refused, and returns a word for the progress line."""
    concurrency: int
    plan: Path | None
    caller: dict[str, str]
    files: Path | None
    config: Path | None
    model: str | None
    own_inputs: set[Path] | None = None
    """The files that its items and plan come from. If given, an item runs again when its inputs change."""
    worked_on: set[str] = field(default_factory=set)

    def drive(self, items: Sequence[Item]) -> None:
        export_spans()
        console = Console(stderr=True)
        bar = Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not console.is_terminal
        )

        def ended(item: Item, run: Run | InputError) -> None:
            word = self.report(item, run)
            bar.advance(counter)
            if not console.is_terminal:
                warn(f"[{bar.tasks[0].completed:.0f}/{len(items)}] {one_line(item.id)}: {word}")

        try:
            with bar:
                counter = bar.add_task("Running", total=len(items))
                anyio.run(self._run_all, iter(items), ended)
        except KeyboardInterrupt:
            warn("Interrupted. The same command continues from here.")
            raise Exit(130) from None

    async def _run_all(self, items: Iterator[Item], ended: Callable[[Item, Run | InputError], None]) -> None:
        async def work() -> None:
            for item in items:
                ended(item, await self._run(runner, item, identity))

        async with Runner(self.files, self.config, self.model, watch=self._watch) as runner:
            identity = await anyio.to_thread.run_sync(self._identity, runner)
            async with anyio.create_task_group() as group:
                for _ in range(self.concurrency):
                    group.start_soon(work)

    def _identity(self, runner: Runner) -> object:
        # What is wrong with the set-up is said once, and not for each item.
        catalogue = runner.ready_workspace().catalogue
        plan = self.plan and checked_plan(self.plan, catalogue).model_dump(exclude_defaults=True)
        return [self.identify(runner), runner.folder, runner.project.path, checked_caller(self.caller), plan]

    async def _run(self, runner: Runner, item: Item, identity: object) -> Run | InputError:
        if item.problem:
            return InputError(item.problem)
        try:
            submission = Submission(
                item.request, plan=self.plan, caller=self.caller, key=item.key(identity), document=item.document
            )
            if not self.own_inputs:  # its key is made of its text, so even an erased run is this item's
                run_id = await anyio.to_thread.run_sync(runner.run_with_key, submission)
            else:
                # Earlier releases stored every item under the key of its text.
                run_id = await up_to_date(runner, submission, self.own_inputs)
                submission = replace(submission, key=item.lasting_key(identity))
                run_id = run_id or await up_to_date(runner, submission, self.own_inputs)
            return await runner.drive(await past_outages(runner, run_id or await runner.submit(submission)))
        except InputError as error:
            return error

    def _watch(self, message: Message) -> None:
        if not isinstance(message.payload, Notice | Pause):
            self.worked_on.add(message.run_id)
