"""Open a user's file as text or as an archive, for tables and documents alike."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator_contracts.canonical import one_line

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS = [*_UNICODE, "cp1252", "cp1250", "cp1251", "cp1253", "gb18030", "big5", "cp932", "cp949"]
_OWN_PATH = re.compile(r""" ?["'](/|\w:\\)[^"']*["']""")


class UnreadableError(Exception):
    """The message gives the cause and the fix, for the file's owner."""


def encoding_of(raw: bytes) -> str:
    import chardet

    # A page that declares its encoding may be in any, since chardet reads the declaration.
    among = None if re.search(rb"(?i)<meta[^>]+charset|<\?xml[^>]+encoding", raw[:4096]) else _ENCODINGS
    guesses = chardet.detect_all(raw, True, include_encodings=among, max_bytes=len(raw) + 1, compat_names=False)
    # On even terms, short Western files pass for Polish ones: £5 becomes Ł5. Cyrillic and Greek come in whole words.
    weights: dict[str | None, int] = {"cp1252": 2}
    weights |= dict.fromkeys(("cp1251", "cp1253"), bool(re.search(rb"[\xc0-\xff]{2}", raw)))
    best = max(guesses, key=lambda guess: guess["confidence"] * weights.get(guess["encoding"], 1))["encoding"]
    if best is None:
        raise UnicodeError
    # Pages that say Latin-1 mean Windows-1252, as browsers know.
    return "cp1252" if best == "iso8859-1" else best


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    raw = path.read_bytes()
    try:
        yield io.TextIOWrapper(io.BytesIO(raw), encoding_of(raw), newline="")
    except UnicodeError:
        raise UnreadableError("it is not text in a known encoding. Save it as UTF-8.") from None


@contextmanager
def read_as(kind: str) -> Iterator[None]:
    """A parser can fail in any way on a damaged file, and that must cost only the file."""
    try:
        yield
    except (UnreadableError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        cause = one_line(_OWN_PATH.sub("", str(error)), 100) or type(error).__name__
        raise UnreadableError(f"it is damaged, or is not {kind} ({cause}). Save it again.") from None


def check_archive(path: Path, megabytes: int) -> None:
    """Office files are zip archives, and a small one can unpack to more than memory holds."""
    with path.open("rb") as file:
        if file.read(4) == b"\xd0\xcf\x11\xe0":
            raise UnreadableError(f"it has a password, or is in an older format. Save it as plain {path.suffix}.")
        with zipfile.ZipFile(file) as archive:
            # By growth, so that pictures, which don't compress, don't count.
            if sum(part.file_size - part.compress_size for part in archive.infolist()) > megabytes * 2**20:
                raise UnreadableError(f"it inflates by more than {megabytes} MB. Split it.")
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
