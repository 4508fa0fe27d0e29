"""Drives an evaluation as a batch, and prints its failures, its summary, and how it differs from an earlier one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from typer import Exit

from orchestrator.cli.batch import Batch
from orchestrator.cli.outputs import check_output
from orchestrator.display.terminal import say, say_json, stdout_kept_clean, warn
from orchestrator.evaluation.batch import Item
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.fingerprint import fingerprint
from orchestrator.evaluation.results import Comparison, Results, compare, read_outcomes, summarise
from orchestrator.evaluation.scoring import Outcome, score
from orchestrator.runs.records import Records
from orchestrator_capabilities.files.private import write_private
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.results import Run


def run_eval(
    source: Path,
    cases: list[Case],
    is_part: bool,
    out: Path | None,
    baseline: Path | None,
    as_json: bool,
    name: str,
    **options: Any,
) -> None:
    """`is_part` says that some of the source's cases were not chosen."""
    before = read_outcomes(baseline) if baseline else None
    _check_places(source, out, options["files"])
    if out:
        _check_out(out, cases, is_part)
    outcomes = _outcomes(cases, name, options)
    results = Results(summary=summarise(outcomes), outcomes=outcomes)
    comparison = None if before is None else compare(before, outcomes)
    if as_json:
        compared = {"comparison": comparison.model_dump(mode="json")} if comparison else {}
        say_json(results.model_dump(mode="json") | compared)
    else:
        failures = (_failure(each) for each in outcomes if not each.right)
        say("\n\n".join([*failures, _summary(results), *([_changes(comparison)] if comparison else [])]))
    if out:
        _check_out(out, cases, is_part)  # again, since the cases may have taken hours
        with _writing(out):
            write_private(out.resolve(), f"{results.model_dump_json(indent=2)}\n".encode())
    raise Exit(_status(comparison) if comparison else int(results.summary.right < len(cases)))


def run_compare(before: Path, after: Path, as_json: bool) -> None:
    comparison = compare(read_outcomes(before), read_outcomes(after))
    if as_json:
        say_json(comparison.model_dump(mode="json"))
    else:
        say(_changes(comparison))
    raise Exit(_status(comparison))


def _outcomes(cases: list[Case], name: str, options: dict[str, Any]) -> list[Outcome]:
    by_id, began = {case.id: case for case in cases}, datetime.now(UTC)
    outcomes: dict[str, Outcome] = {}

    def report(item: Item, run: Run | InputError) -> str:
        if isinstance(run, InputError):  # the cases are checked, so it is the set-up that is at fault
            raise run
        outcomes[item.id] = score(by_id[item.id], run, records).model_copy(update={"reused": run.created < began})
        return "right" if outcomes[item.id].right else "wrong"

    with stdout_kept_clean(), closing(Records()) as records:
        batch = Batch(lambda runner: ["eval", name, fingerprint(runner)], report, **options)
        batch.drive([Item(case.id, case.request) for case in cases])
    if reused := sum(each.reused for each in outcomes.values()):
        warn(f"{reused} of {len(cases)} cases kept an earlier run of this set-up. A new --name runs all afresh.")
    return [outcomes[case.id] for case in cases]


def _check_places(source: Path, out: Path | None, files: Path | None) -> None:
    for path in filter(None, (source, out)):
        if files and path.resolve().is_relative_to(files.expanduser().resolve()):
            raise InputError(f"'{path}' is inside --files, where runs could read the expected values. Keep it outside.")
    with suppress(OSError):
        if out and out.samefile(source):
            raise InputError(f"--out would overwrite the cases, '{source}'. Name another file.")


def _check_out(out: Path, cases: list[Case], is_part: bool) -> None:
    with _writing(out):
        if out.exists() and not out.is_file():
            raise InputError(f"'{out}' can't be written: it is not a regular file. Give --out another path.")
        earlier = read_outcomes(out) if check_output(out, "results", "--out") else []
        if is_part and (lost := {each.id for each in earlier} - {case.id for case in cases}):
            raise InputError(f"'{out}' has results of cases that are not chosen now ({len(lost)}). Name another file.")
        TemporaryFile(dir=out.resolve().parent).close()


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"'{out}' can't be written: {error.strerror}. Give --out another path.") from None


def _status(comparison: Comparison) -> int:
    if not (comparison.fixed or comparison.broken or comparison.unchanged):
        raise InputError("The two results have no case in common. Compare results of the same cases.")
    return int(bool(comparison.broken))


def _failure(outcome: Outcome) -> str:
    command = "show" if outcome.status == "waiting" else "why" if outcome.status == "completed" else "audit"
    rows = {
        "request": outcome.request,
        "expected": to_text(outcome.expected),
        "missing": "; ".join(outcome.missing),
        "got": outcome.got or "nothing",
        "run": f"{outcome.status}; `orchestrator {command} {outcome.run_id}`",
    }
    title = f"Wrong{', and marked' if outcome.marked else ''}: {one_line(outcome.id, 100)}"
    return "\n".join([title, *(f"  {label:9} {one_line(text, 500)}" for label, text in rows.items())])


def _summary(results: Results) -> str:
    s, (low, high) = results.summary, results.summary.interval
    about = "about " if any(each.usage.estimated for each in results.outcomes) else ""
    lines = [
        f"{s.right} of {s.total} right: {s.right / s.total:.0%} (95% interval {low:.0%} to {high:.0%}).",
        f"Marked as unsupported or not completed: {s.wrong_marked} of {s.total - s.right} wrong, "
        f"{s.right_marked} of {s.right} right.",
        f"For each case: {s.model_calls_per_case:.1f} model calls, {about}{s.tokens_per_case:,.0f} tokens.",
    ]
    if s.reused:
        lines.append(f"Reused from an earlier evaluation: {s.reused}.")
    if lost := sum(each.outage for each in results.outcomes):
        lines.append(f"The model could not be reached for {lost} of them. The same command tries those again.")
    if waiting := sum(each.status == "waiting" for each in results.outcomes):
        lines.append(f"Waiting for a person: {waiting}. `orchestrator inbox` lists the questions.")
    return "\n".join(lines)


def _changes(comparison: Comparison) -> str:
    groups = {
        "broken": comparison.broken,
        "fixed": comparison.fixed,
        "only before": comparison.only_before,
        "only after": comparison.only_after,
    }
    lines = []
    for title, changes in groups.items():
        for change in changes:
            lines.append(f"{title.capitalize()}: {one_line(change.id, 100)}")
            for when, side in (("before", change.before), ("after", change.after)):
                if side:
                    verdict = "right" if side.right else f"missing {'; '.join(side.missing)}"
                    lines.append(f"  {when:6}  " + one_line(f"run {side.run_id}, {verdict}"))
    counts = ", ".join(f"{len(changes)} {title}" for title, changes in groups.items())
    return "\n".join([*lines, f"{counts}, {comparison.unchanged} unchanged."])
