"""Read each kind of document as Markdown. A new format is one function and one entry in READERS."""

from collections.abc import Callable
from pathlib import Path

from orchestrator_capabilities.decoding import decode
from orchestrator_capabilities.folder import File
from orchestrator_contracts.canonical import clean_text

MAX_MEGABYTES = 20


class UnreadableError(Exception):
    """The message is the cause, for the file's owner."""


def _read_text(path: Path) -> str:
    decoded = decode(path)
    if decoded is None:
        raise UnreadableError("it is not text in any known encoding")
    return str(decoded)


READERS: dict[str, Callable[[Path], str]] = dict.fromkeys((".md", ".markdown", ".txt", ".text"), _read_text)


def read_markdown(file: File) -> str:
    try:
        if file.path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise UnreadableError(f"it is larger than {MAX_MEGABYTES} MB; split it")
        text = READERS[file.suffix](file.path)
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None
    return clean_text(text).replace("\r\n", "\n").replace("\r", "\n")
