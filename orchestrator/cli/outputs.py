"""A command writes only to a new file, or to its own earlier output of the same kind."""

from pathlib import Path

from orchestrator.project.config import default_journal_url, named_journal
from orchestrator_capabilities.files.own import COMPANIONS, is_opened_journal, own_kind
from orchestrator_contracts.errors import InputError


def check_output(path: Path, kind: str, option: str) -> bool:
    """Whether there is an earlier output. An empty file has nothing to lose. Raises OSError."""
    url = named_journal() or default_journal_url()
    journal = Path(url.partition(":///")[2].partition("?")[0]).expanduser().resolve()
    if str(path.resolve()) in (f"{journal}{ending}" for ending in ("", *COMPANIONS)) or is_opened_journal(path):
        raise InputError(f"'{path}' is a journal, and is left as it is. Give {option} another file.")
    if not (path.is_file() and path.stat().st_size):
        return False
    if own_kind(path) != kind:
        raise InputError(f"'{path}' is not a file that {option} wrote, and is left as it is. Name another file.")
    return True
