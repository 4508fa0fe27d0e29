"""Commands that start or continue a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from orchestrator.cli.commands.options import (
    AsJson,
    BatchName,
    Caller,
    Comment,
    Concurrency,
    ConfigFile,
    Files,
    LogFile,
    ModelName,
    PlanFile,
    QuestionId,
    QuestionIds,
    RequestText,
    RunId,
    json_object,
)
from orchestrator_contracts.errors import pairs

if TYPE_CHECKING:
    from orchestrator.cli.foreground import Action
    from orchestrator.runs.answers import Choice
    from orchestrator.runs.runner import Runner

commands = Typer()


@commands.command()
def run(
    request: RequestText,
    files: Files = None,
    config: ConfigFile = None,
    plan: PlanFile = None,
    specialist: Annotated[str | None, Option(metavar="NAME", help="Give it the request, and skip the planner.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Answer in the form of this JSON Schema.")] = None,
    conversation: Annotated[str | None, Option(metavar="NAME", help="Follow up on runs with this name.")] = None,
    key: Annotated[str | None, Option(metavar="TEXT", help="Given again, it continues the same run.")] = None,
    caller: Caller = None,
    model: ModelName = None,
    as_json: AsJson = False,
    log: LogFile = None,
) -> None:
    """Answer a request."""
    from orchestrator.evaluation.reruns import past_outages
    from orchestrator.runs.submission import Submission

    submission = Submission(
        request,
        plan=plan,
        specialist=specialist,
        output=output,
        conversation=conversation,
        caller=pairs(caller, "--caller"),
        key=key,
    )

    async def submit(runner: "Runner") -> str:
        return await past_outages(runner, await runner.submit(submission))

    _drive(submit, as_json, log, files=files, config=config, model=model)


@commands.command()
def plan(
    request: RequestText,
    files: Files = None,
    config: ConfigFile = None,
    model: ModelName = None,
    as_json: AsJson = False,
) -> None:
    """Print a request's plan, as JSON for `run --plan`, without running it."""
    from orchestrator.runs.submission import Submission

    submission, setup = Submission(request, plan_only=True), {"files": files, "config": config, "model": model}
    _drive(lambda runner: runner.submit(submission), as_json, None, answer_only=True, **setup)


@commands.command()
def resume(run_id: RunId, model: ModelName = None, as_json: AsJson = False, log: LogFile = None) -> None:
    """Continue a run that was interrupted."""
    _drive(run_id, as_json, log, model=model)


@commands.command()
def approve(
    questions: QuestionIds,
    params: Annotated[str | None, Option(metavar="JSON", help="All of the call's params, in place of its own.")] = None,
    comment: Comment = "",
    as_json: AsJson = False,
    log: LogFile = None,
) -> None:
    """Allow calls, and continue their runs."""
    _respond(questions, "approved", None if params is None else json_object(params), comment, as_json, log)


@commands.command()
def deny(
    questions: QuestionIds,
    reason: Annotated[str, Option(metavar="TEXT", help="The executor sees it.")] = "",
    comment: Comment = "",
    as_json: AsJson = False,
    log: LogFile = None,
) -> None:
    """Refuse calls, questions or results, and continue their runs."""
    _respond(questions, "denied", reason, comment, as_json, log)


@commands.command(context_settings={"ignore_unknown_options": True})  # so that an answer may be -5
def answer(
    question: QuestionId,
    text: Annotated[str, Argument()],
    comment: Comment = "",
    as_json: AsJson = False,
    log: LogFile = None,
) -> None:
    """Answer a question or supply a result, and continue its run."""
    _respond([question], "answered", text, comment, as_json, log)


@commands.command()
def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run, whichever process has it."""
    _drive(lambda runner: runner.cancel(run_id), as_json, None, wanted="cancelled")


@commands.command()
def fork(
    run_id: RunId,
    task: Annotated[str | None, Option(metavar="ID", help="Keep what doesn't depend on this task.")] = None,
    model: ModelName = None,
    as_json: AsJson = False,
    log: LogFile = None,
) -> None:
    """Run again, from a task or from the start, as a new run."""
    _drive(lambda runner: runner.fork(run_id, task), as_json, log, model=model)


@commands.command()
def batch(
    source: Annotated[
        Path, Argument(help="A file of requests, one a line (text or .jsonl); or a folder of documents.")
    ],
    files: Files = None,
    config: ConfigFile = None,
    plan: PlanFile = None,
    caller: Caller = None,
    model: ModelName = None,
    concurrency: Concurrency = 4,
    name: BatchName = "",
) -> None:
    """Run many requests or documents, with one JSON line for each. Run it again to resume."""
    from orchestrator.cli.batch import run_batch

    setup = {"files": files, "config": config, "plan": plan, "caller": pairs(caller, "--caller"), "model": model}
    run_batch(source, name, concurrency=concurrency, **setup)


@commands.command("eval")
def evaluate(
    source: Annotated[
        Path,
        Argument(metavar="CASES", help='JSON lines like {"id": "a", "request": "...", "gold": {"values": [3]}}.'),
    ],
    files: Files = None,
    config: ConfigFile = None,
    plan: PlanFile = None,
    caller: Caller = None,
    model: ModelName = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the results, as JSON.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Compare with these results, and fail only if a case broke.")
    ] = None,
    only: Annotated[list[str] | None, Option(metavar="ID", help="Only this case. May be repeated.")] = None,
    sample: Annotated[int | None, Option(min=1, metavar="N", help="Only N cases, the same ones each time.")] = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N cases.")] = None,
    tolerance: Annotated[
        float | None, Option(min=0, metavar="X", help="How far off a number may be. Unset, only by rounding.")
    ] = None,
    max_chars: Annotated[int | None, Option(min=1, metavar="N", help="A longer answer is wrong.")] = None,
    concurrency: Concurrency = 4,
    name: BatchName = "",
    as_json: AsJson = False,
) -> None:
    """Run cases with known answers, and score them. Run it again to resume."""
    from orchestrator.cli.evaluation import run_eval
    from orchestrator.evaluation.cases import read_cases, select

    every = read_cases(source, tolerance=tolerance, max_chars=max_chars)
    cases = select(every, only or (), sample)[:limit]
    setup = {"files": files, "config": config, "plan": plan, "caller": pairs(caller, "--caller"), "model": model}
    run_eval(source, cases, len(cases) < len(every), out, baseline, as_json, name, concurrency=concurrency, **setup)


@commands.command()
def compare(
    before: Annotated[Path, Argument(help="Results, from `eval --out`.")],
    after: Annotated[Path, Argument(help="Later results.")],
    as_json: AsJson = False,
) -> None:
    """List the cases that were fixed or broken between two evaluations."""
    from orchestrator.cli.evaluation import run_compare

    run_compare(before, after, as_json)


def _respond(questions: list[str], verdict: "Choice", given: Any, comment: str, as_json: bool, log: str | None) -> None:
    from orchestrator.runs.answers import Response

    _drive(Response(questions, verdict, given, comment=comment), as_json, log)


def _drive(action: "Action", as_json: bool, log: str | None, **options: Any) -> None:
    from orchestrator.cli.foreground import drive

    drive(action, as_json, log, **options)
