"""Printing. Users' and models' text stays text: nothing in it can move the cursor, recolour or reorder a line."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
_BLANK = re.compile(  # printable by their category, and yet drawn as nothing
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0000-\U000e0fff]"
)
_HINT = "[\u061c\u180b-\u180f\u200b-\u200f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_SPELLING = re.compile(
    # Joiners, direction marks and selectors beside a letter or an emoji that needs them; Arabic signs; Britain's flags.
    rf"((?<=[^\x00-\u036f])(?<!{_HINT}){_HINT}{{1,2}}|[\u200c-\u200f\ufe0f](?=[\u0590-\u1fff\u20e3])|[\u0600-\u0605\u06dd]"
    "|\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f)"
)


def exact(text: str) -> str:
    """For what a person approves: all that can't be seen is escaped. As JSON does it, so JSON keeps its meaning."""
    return _escaped(text, ())


def safe(text: str) -> str:
    """For what a person reads: the same, but for spaces, new emoji, and what a script is spelled with."""
    pieces = enumerate(_SPELLING.split(text))
    return "".join(piece if index % 2 else _escaped(piece, ("Zs", "Cn", "Co")) for index, piece in pieces)


def _escaped(text: str, spared: tuple[str, ...]) -> str:
    def shown(match: re.Match[str]) -> str:
        seen = match[0].isprintable() or unicodedata.category(match[0]) in spared
        return match[0] if seen and not _BLANK.match(match[0]) else json.dumps(match[0])[1:-1]

    return _NOT_PLAIN.sub(shown, text)


def say(text: str = "", file: TextIO | None = None) -> None:
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    print(safe(text).encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def say_json(value: object, indent: int | None = 2, file: TextIO | None = None) -> None:
    say(json.dumps(value, indent=indent, ensure_ascii=((file or sys.stdout).encoding or "").lower() != "utf-8"), file)


def say_table(header: list[str], rows: list[list[str]]) -> None:
    rows = [[safe(" ".join(cell.splitlines())) for cell in row] for row in rows]
    widths = [max(len(row[column]) for row in (header, *rows)) for column in range(len(header))]
    for row in (header, *rows):
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def stdout_kept_clean() -> Iterator[TextIO]:
    """What users' capabilities and their subprocesses print goes to standard error. Yields the real standard output."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding) as real:
        results = real if sys.stdout is sys.__stdout__ else sys.stdout
        os.dup2(2, 1)
        try:
            with redirect_stdout(sys.stderr):
                yield results
        finally:
            os.dup2(real.fileno(), 1)
