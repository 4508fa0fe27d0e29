"""Printing. Users' and models' text stays text: nothing in it can move the cursor, recolour or reorder a line."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """The escapes are JSON's own, so JSON text keeps its meaning."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(text: str = "", file: TextIO | None = None) -> None:
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    print(safe(text).encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def say_json(value: object, indent: int | None = 2, file: TextIO | None = None) -> None:
    say(json.dumps(value, indent=indent, ensure_ascii=((file or sys.stdout).encoding or "").lower() != "utf-8"), file)


def say_table(header: list[str], rows: list[list[str]]) -> None:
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
