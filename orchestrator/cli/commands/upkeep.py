"""Commands that check and look after the journal and the set-up."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import orchestrator
from orchestrator.cli.commands.options import AsJson, ConfigFile, ModelName, RunId, RunOrFile
from orchestrator.display.terminal import say, say_json

commands = Typer()


@commands.command()
def verify(
    run: RunOrFile,
    head: Annotated[str | None, Option(metavar="HASH", help="A head that you kept from a result.")] = None,
    public_key: Annotated[list[str] | None, Option(metavar="KEY", help="Must have signed. May be repeated.")] = None,
) -> None:
    """Check that no message was altered, removed or reordered, and say who signed."""
    records = orchestrator.Records()
    if not (found := records.check(run, head=head, public_keys=public_key or ())).verified:
        raise orchestrator.Tampered(found.problem)
    messages = records.messages(run)
    erased = sum(message.payload is None for message in messages)
    say(f"Verified: {len(messages)} messages{f', {erased} with erased payloads' if erased else ''}. Head {found.head}")
    say(found.note)
    if head and head.strip().lower() != found.head:
        say("The head that you gave is an earlier message's, so it vouches only for those up to it.")


@commands.command()
def public_key() -> None:
    """Print the key with which anyone can verify this installation's records."""
    from orchestrator.journal.signing import Keys

    say(Keys().public)


@commands.command()
def replay(run: RunOrFile, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Work a run out again offline, and show the first divergence."""
    import anyio

    from orchestrator.display.runs import set_off
    from orchestrator.runs.runner import Runner

    result = anyio.run(Runner(config=config).replay, run)
    if as_json:
        say_json(result.run.model_dump(mode="json") | result.model_dump(mode="json", exclude={"run"}))
    elif result.divergence:
        say(f"Diverged at message {result.divergence.seq} ({result.divergence.key}):\n{result.divergence.detail}")
    else:
        answer = set_off(result.run.answer, laid_out=bool(result.run.parts))
        say(f"{answer}\n\nRun {result.run.run_id} replayed with no live call and no divergence.".lstrip())
    if result.note and not as_json:
        say(f"\n{result.note}")
    raise Exit(1 if result.divergence else 0)


@commands.command()
def export(run_id: RunId, file: Annotated[Path | None, Argument(help="Unset, RUN.jsonl.")] = None) -> None:
    """Write a run to one file, which verifies and replays anywhere."""
    file = file or Path(f"{run_id}.jsonl")
    (records := orchestrator.Records()).export(run_id, file)
    say(f"Wrote {file}")
    records.verify(run_id)


@commands.command()
def erase(run_id: RunId) -> None:
    """Erase an ended run for good, with its forks and what later turns quote of it. The chains still verify."""
    _, *others = orchestrator.Records().erase(run_id)
    say(f"Erased the payloads of run {run_id}.")
    if others:
        say(f"Erased its copies in these forks and later turns: {', '.join(others)}.")


@commands.command()
def prune(older_than: Annotated[float, Option(min=0, max=36_500, metavar="DAYS")]) -> None:
    """Delete ended runs that began more than DAYS ago."""
    say(f"Deleted {len(orchestrator.Records().prune(timedelta(days=older_than)))} runs.")


@commands.command()
def copy_journal(file: Annotated[Path | None, Argument(help="Unset, the default journal.")] = None) -> None:
    """Copy a SQLite journal's runs into the journal that ORCHESTRATOR_DATABASE_URL names."""
    from orchestrator.journal.sqlite import SQLite
    from orchestrator.journal.transfer import copy_runs
    from orchestrator.project.config import default_journal

    file = (file or default_journal()).expanduser().resolve()
    if not file.is_file():
        raise orchestrator.InputError(f"There is no journal at {file}. Give the path of a SQLite journal.")
    target = orchestrator.Records().store.database
    if target.place == str(file):
        raise orchestrator.InputError("Set ORCHESTRATOR_DATABASE_URL to the journal that the runs should go into.")
    copied = copy_runs(SQLite(file, must_be_journal=True), target)
    say(f"Copied {len(copied.new):,} runs into {target.place}; {copied.present:,} were there already.")
    say(f"Stop using {file}: a run that continues in both journals would repeat its side effects.")
    if copied.differing:
        say(f"Not copied again, though they have gone on in the file since: {', '.join(copied.differing)}.")
        raise Exit(1)


@commands.command()
def doctor(config: ConfigFile = None, model: ModelName = None) -> None:
    """Try each configured model, and say what it supports and what to change."""
    import anyio

    from orchestrator.project.cache import cache_dir
    from orchestrator.project.config import find_config, read_config
    from orchestrator.project.model_roles import models_by_role
    from orchestrator_agents.models.doctor import examine, usable

    roles = models_by_role(read_config(find_config(config)), model)
    all_usable = True
    for settings in dict.fromkeys(settings for chain in roles.values() for settings in chain):
        say(f"{settings.name} (for {', '.join(role for role, chain in roles.items() if settings in chain)})")
        findings = anyio.run(examine, settings, cache_dir())
        for finding in findings:
            say(f"  {'ok' if finding.ok else 'NO'}  {finding.check}: {finding.detail} {finding.advice}".rstrip())
        all_usable &= usable(findings)
    raise Exit(0 if all_usable else 1)
