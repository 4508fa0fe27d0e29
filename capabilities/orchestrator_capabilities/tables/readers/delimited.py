"""Read CSV and TSV files, whatever their separator and encoding."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from orchestrator_capabilities.files.decoding import UnreadableError, open_text
from orchestrator_capabilities.tables.readers.header import Row
from orchestrator_capabilities.tables.readers.layout import HEAD_ROWS, find_tables, unpadded
from orchestrator_capabilities.tables.schema import Sheet

_SEPARATORS = "\t;|,"


def read_delimited(path: Path, scratch: Path) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    with open_text(path) as lines:
        head = list(islice(lines, HEAD_ROWS))
        if head and re.match(r'"?sep=.', head[0]):
            head[0] = "\n"
        separator = max(_SEPARATORS, key=lambda separator: _regularity(head, separator))
        for sheet in find_tables(_rows(chain(head, lines), separator), "", "line", separator == ";"):
            if not lines.encoding.startswith(("ascii", "utf")):
                sheet.caveats.append(f"read as {lines.encoding}. If letters look wrong, save it as CSV UTF-8.")
            yield sheet


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many rows this separator splits alike. If none splits any, the file is one comma-separated column."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
    return (count, False) if width > 1 else (0, separator == ",")


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    ended = []
    # The reader hands over an unclosed quote as one cell, but only once it has run out of lines.
    reader = csv.reader(
        chain(lines, iter(lambda: ended.append(True), None)), delimiter=separator, skipinitialspace=True
    )
    line = 1
    try:
        for cells in reader:
            if ended:
                raise csv.Error("a quote is never closed")
            yield Row(line, list(map(unpadded, cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableError(f"line {line}: {error}. Check the quotes on that line.") from None
