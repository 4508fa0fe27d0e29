"""Commands that start a project, and show what it loads."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

import orchestrator
from orchestrator.cli.commands.options import AsJson, ConfigFile, Files
from orchestrator.display.terminal import say, say_json, say_table, stdout_kept_clean

if TYPE_CHECKING:
    from orchestrator_agents.specialists.catalogue import Catalogue
    from orchestrator_contracts.request import Limits

commands = Typer()
Probe = Annotated[str | None, Argument(metavar="[REQUEST]", help="Show only what classification picks for it.")]
_TEMPLATE = Path(__file__).parents[1] / "template"


@commands.command()
def init(folder: Annotated[Path, Argument()] = Path()) -> None:
    """Make a working project: a capability, a specialist, some data and a test."""
    files = {folder / path.relative_to(_TEMPLATE).with_suffix(""): path for path in sorted(_TEMPLATE.rglob("*.in"))}
    if taken := [str(path) for path in files if path.exists() or path.is_symlink()]:
        raise orchestrator.InputError(f"Nothing was written, since {', '.join(taken)} exists. Name a new folder.")
    try:
        for path, template in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(template.read_bytes())
            say(f"Wrote {path}")
    except OSError as error:
        raise orchestrator.InputError(f"{error.filename} can't be written: {error.strerror}.") from None
    say(f'\nIn {folder.resolve()}, try:\n  orchestrator run "Where is the parcel of order 1031?" --files data')


@commands.command()
def specialists(request: Probe = None, files: Files = None, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """List the specialists; or, for a request, those that the planner is shown, each with its shortlist."""
    from orchestrator_agents.classifier import shortlist
    from orchestrator_contracts.canonical import one_line

    catalogue, limits = _load(files, config)
    rows = []
    for name in catalogue.rank_specialists(request, limits.shown)[: limits.shown] if request else catalogue.specialists:
        card = catalogue.specialists[name]
        names = shortlist(catalogue, card, request, limits.of(card).shown)[0] if request else catalogue.allowance(card)
        rows.append((card, names))
    if as_json:
        say_json([card.model_dump(mode="json") | {"capabilities": names} for card, names in rows])
    else:
        cells = [[card.name, one_line(", ".join(names), 50), one_line(card.description, 90)] for card, names in rows]
        say_table(["SPECIALIST", "CAPABILITIES", "DESCRIPTION"], cells)


@commands.command()
def capabilities(
    request: Probe = None, files: Files = None, config: ConfigFile = None, as_json: AsJson = False
) -> None:
    """List the capabilities; or, for a request, the best matches."""
    from orchestrator_contracts.canonical import one_line

    catalogue, limits = _load(files, config)
    names = catalogue.rank_capabilities(request, limits.shown)[: limits.shown] if request else catalogue.capabilities
    manuals = [catalogue.capabilities[name].manual for name in names]
    if as_json:
        say_json([manual.model_dump(mode="json") for manual in manuals])
    else:
        cells = [
            [m.name, m.category, m.effect + ", needs approval" * m.approval, one_line(m.description, 80)]
            for m in manuals
        ]
        say_table(["CAPABILITY", "CATEGORY", "EFFECT", "DESCRIPTION"], cells)


def _load(files: Path | None, config: Path | None) -> tuple["Catalogue", "Limits"]:
    import anyio

    from orchestrator.runs.runner import Runner

    async def load() -> tuple["Catalogue", "Limits"]:
        async with Runner(files, config) as runner:
            workspace = await anyio.to_thread.run_sync(runner.project.workspace, runner.folder)
            return workspace.catalogue, runner.project.config.limits

    with stdout_kept_clean():
        return anyio.run(load)
