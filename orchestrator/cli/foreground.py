"""Drives a run for a command: shows progress, asks in place on a terminal, prints the result and exits."""

import logging
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import anyio
from typer import Exit

from orchestrator.cli.outputs import check_output
from orchestrator.cli.progress import Progress
from orchestrator.display.runs import question_text, run_text
from orchestrator.display.terminal import safe, say, say_json, stdout_kept_clean, warn
from orchestrator.journal.database import JournalError
from orchestrator.runs.answers import Response
from orchestrator.runs.runner import Runner
from orchestrator.telemetry.tracing import export_spans
from orchestrator_capabilities.credentials import report
from orchestrator_capabilities.params.coercion import unquoted
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.people import Question
from orchestrator_contracts.results import Run

Action = Callable[[Runner], Awaitable[str]] | str | Response
"""What stores something and gives the id of the run to drive; that id alone; or a person's response."""
_EXIT_STATUS = {"completed": 0, "waiting": 3, "partial": 4}
_CHOICES = {
    "approval": "Approve? [y]es, [n]o, [e]dit, or Enter to leave it for later: ",
    "unknown_outcome": "Call again? [y]es, [n]o, [r] to give its result, or Enter to leave it for later: ",
}


def drive(
    action: Action, as_json: bool, log: str | None, wanted: str = "completed", answer_only: bool = False, **options: Any
) -> None:
    if log:
        log_to(log)
    export_spans()
    interactive = not as_json and sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    quiet = as_json or answer_only or log == "-"
    runs = _once(action, quiet, options)
    while interactive and len(runs) == 1 and runs[0].pending and (response := _ask(runs[0].pending)):
        try:
            runs = _once(response, quiet, options)
        except InputError as error:
            warn(report(error))
            runs = _once(runs[0].run_id, quiet, options)
    run = runs[0]
    if answer_only and run.status == "completed":
        say(run.answer)
    elif as_json:
        say_json([each.model_dump(mode="json") for each in runs] if runs[1:] else run.model_dump(mode="json"))
    elif run.status == "failed" and not (run.tasks or runs[1:]):
        warn(f"Error: {run.answer}")
    else:
        say("\n\n".join(map(run_text, runs)))
    # Of several runs, the first that did not go as wanted decides.
    raise Exit(next((_EXIT_STATUS.get(each.status, 1) for each in runs if each.status != wanted), 0))


def _once(action: Action, quiet: bool, options: dict[str, Any]) -> list[Run]:
    async def main() -> list[Run]:
        async with Runner(watch=progress.watch, **options) as runner:
            progress.earlier = runner.records.messages
            if isinstance(action, Response):
                return await runner.settle(action)
            return [await runner.drive(action if isinstance(action, str) else await action(runner))]

    progress = Progress(quiet)
    try:
        with progress, stdout_kept_clean():
            return anyio.run(main)
    except KeyboardInterrupt:
        warn(f"Interrupted. {progress.how_to_resume()}".strip())
        raise Exit(130) from None
    except JournalError as error:
        raise JournalError(f"{error} {progress.how_to_resume()}".strip()) from None


def _ask(pending: list[Question]) -> Response | None:
    question, ids = pending[0], [pending[0].id]
    say(f"\n{question_text(question)}")
    if len(pending) > 1:
        say(f"It is one of {len(pending):,}. Leave it to see them all, and settle them in one step.")
    try:
        while True:
            reply = input(safe(_CHOICES.get(question.kind, "Your answer, or Enter to leave it for later: "))).strip()
            if not reply:
                return None
            if question.kind not in _CHOICES:
                return Response(ids, "answered", reply)
            if reply.lower() in ("y", "yes"):
                return Response(ids, "approved")
            if reply.lower() in ("n", "no"):
                return Response(ids, "denied", input("Reason (optional): "))
            if reply.lower() == "r" and question.kind == "unknown_outcome":
                return Response(ids, "answered", input("Result: "))
            if reply.lower() == "e" and question.kind == "approval":
                return Response(ids, "approved", unquoted(input("All of its params, as JSON: ")))
    except (EOFError, KeyboardInterrupt):
        say()
        return None


def log_to(target: str) -> None:
    try:
        if target != "-" and not target.startswith(("/dev/std", "/dev/fd/")):
            check_output(Path(target), "log", "--log")
            Path(target).touch(0o600)
            if Path(target).is_file():
                Path(target).chmod(0o600)
        handler = logging.StreamHandler() if target == "-" else logging.FileHandler(target, encoding="utf-8")
    except OSError as error:
        raise InputError(f"The log {target} can't be written: {error.strerror}.") from None
    logger = logging.getLogger("orchestrator")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
