"""Commands that read the journal."""

from datetime import datetime
from typing import Annotated, Any

from typer import Argument, Option, Typer

import orchestrator
from orchestrator.cli.commands.options import AsJson, RunOrFile
from orchestrator.display.terminal import say, say_json, say_table
from orchestrator_contracts.errors import pairs

commands = Typer()
Time = Annotated[
    datetime | None, Option(parser=datetime.fromisoformat, metavar="TIME", help="Such as 2026-03-01T09:30.")
]
Limit = Annotated[int, Option(min=1, max=1_000_000, metavar="N", help="How many of the latest runs.")]


@commands.command()
def runs(
    limit: Annotated[int | None, Option(min=1, max=10**9, metavar="N", help="Unset: 50, or with --json all.")] = None,
    status: Annotated[list[str] | None, Option(metavar="NAME", help="Such as waiting. May be repeated.")] = None,
    user: Annotated[str | None, Option(metavar="NAME", help="Who submitted it.")] = None,
    conversation: Annotated[str | None, Option(metavar="NAME")] = None,
    since: Time = None,
    until: Time = None,
    action: Annotated[str | None, Option(metavar="NAME", help="Of one of its side effects.")] = None,
    param: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Of that side effect.")] = None,
    outcome: Annotated[str | None, Option(metavar="NAME", help="Of that side effect, such as made.")] = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from orchestrator_contracts.canonical import one_line

    filters: dict[str, Any] = {"status": status or (), "user": user, "conversation": conversation, "outcome": outcome}
    filters |= {"since": since, "until": until, "action": action, "params": pairs(param, "--param")}
    found = orchestrator.Records().runs(limit or (None if as_json else 50), **filters)
    if as_json:
        say_json([run.model_dump(mode="json") for run in found])
    elif found:
        rows = [
            [
                r.run_id,
                f"{r.created.astimezone():%Y-%m-%d %H:%M}",
                "ALTERED" if r.altered else r.status,
                one_line(r.request, 70),
            ]
            for r in found
        ]
        say_table(["RUN", "STARTED", "STATUS", "REQUEST"], rows)
    elif any(filters.values()):
        say("No run matches.")
    else:
        say("No runs yet. `orchestrator run REQUEST --files DIR` starts one.")


@commands.command()
def show(run: RunOrFile, as_json: AsJson = False) -> None:
    """Show a run's answer and tasks."""
    from orchestrator.display.runs import run_text
    from orchestrator_contracts.canonical import one_line

    records = orchestrator.Records()
    found, checked = records.get(run), records.check(run)
    problem = found.altered or checked.problem
    if as_json:
        say_json(found.model_dump(mode="json") | {"altered": problem})
    else:
        say(f"Record: {'ALTERED' if problem else checked.state}\nRequest: {found.request}\n")
        rows = [[t.id, t.agent, t.status, ",".join(t.needs) or "-", one_line(t.goal, 80)] for t in found.tasks]
        say_table(["TASK", "BY", "STATUS", "NEEDS", "GOAL"], rows)
        say(f"\n{run_text(found)}")
    if problem:
        raise orchestrator.Tampered(problem)


@commands.command()
def inbox(as_json: AsJson = False) -> None:
    """List all that waits for a person."""
    from orchestrator.display.runs import all_at_once, question_with_commands

    questions = orchestrator.Records().inbox()
    if as_json:
        say_json([question.model_dump(mode="json") for question in questions])
    else:
        say(
            "\n\n".join([*map(question_with_commands, questions), all_at_once(questions)]).strip()
            or "Nothing waits for a person."
        )


@commands.command()
def audit(
    run: RunOrFile,
    task: Annotated[str | None, Option(metavar="ID", help="Only this task's messages.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only those that it sent or received.")] = None,
    kind: Annotated[str | None, Option(metavar="NAME", help="Only this kind, such as prompt or reply.")] = None,
    full: Annotated[bool, Option("--full", help="Whole payloads, with exact prompts and raw replies.")] = False,
    jsonl: Annotated[bool, Option("--jsonl", help="One JSON line for each message.")] = False,
    mermaid: Annotated[bool, Option("--mermaid", help="A Mermaid sequence diagram.")] = False,
    mask: Annotated[bool, Option("--mask", help="Hide e-mail addresses, and phone and identity numbers.")] = False,
) -> None:
    """Show who told whom what."""
    from orchestrator.display import audit, personal_data
    from orchestrator_contracts.canonical import plain
    from orchestrator_contracts.messages import PAYLOADS

    messages = (records := orchestrator.Records()).messages(run, task=task, agent=agent, kind=kind)
    if kind and kind not in PAYLOADS and not messages:  # another version may have had that kind
        raise orchestrator.InputError(f"There is no kind '{kind}'. The kinds are: {', '.join(PAYLOADS)}.")
    hide = personal_data.mask if mask else str
    if jsonl:
        for message in messages:
            envelope = message.model_dump(mode="json", exclude={"payload"})
            say_json(envelope | {"payload": plain(message.whole_payload(), hide)}, indent=None)
    else:
        say("\n".join(audit.mermaid(messages, hide) if mermaid else audit.lines(messages, full, hide)))
    records.verify(run)


@commands.command()
def why(run: RunOrFile, task: Annotated[str | None, Argument(help="A task's id. Unset, all.")] = None) -> None:
    """Show the chain of evidence behind a result."""
    from orchestrator.display import audit

    records = orchestrator.Records()
    say("\n".join(audit.why(records.messages(run), task)) or "No task has a result.")
    records.verify(run)


@commands.command()
def stats(limit: Limit = 1_000, as_json: AsJson = False) -> None:
    """Show validity, repairs, retries, steps, tokens and latency, by model and specialist."""
    from orchestrator.cli.stats import tally

    records = orchestrator.Records()
    rows = tally(records.messages(run.run_id) for run in records.runs(limit))
    if as_json:
        say_json(rows)
    elif rows:
        cells = [["-" if value is None else str(value) for value in row.values()] for row in rows]
        say_table([name.upper() for name in rows[0]], cells)
    else:
        say("No model has been called yet.")


@commands.command()
def schema(kind: Annotated[str | None, Argument(help="One kind, such as plan or result.")] = None) -> None:
    """Print the JSON Schema of every kind of message."""
    from orchestrator_contracts.messages import json_schemas

    schemas = json_schemas()
    if kind and kind not in schemas:
        raise orchestrator.InputError(f"There is no kind '{kind}'. The kinds are: {', '.join(schemas)}.")
    say_json(schemas[kind] if kind else schemas)
