"""A PDF page as text, in its stored order, with its tables' columns and what was filled in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pypdf import PageObject, mult
from pypdf.generic import DictionaryObject

_CELL = re.compile(r"\S+(?: {1,2}\S+)*")
_FIGURE = re.compile(r"\b(?!(?:19|20)\d\d\b)\d")
_NEARBY = 6
_HIDDEN_FLAGS = 2 | 32
_Row = list[re.Match[str]]


def page_text(page: PageObject) -> str:
    printed: list[Any] = []
    text = page.extract_text(visitor_text=lambda words, cm, tm, *_: printed.append((*mult(tm, cm)[4:], words.strip())))
    # The layout shows columns, but it interleaves columns of prose and drops some text, so it only lends its rows.
    layout = ""
    with suppress(Exception):  # pypdf calls this mode experimental, and its failure must not cost the text.
        layout = page.extract_text(extraction_mode="layout")
    rows: defaultdict[str, list[list[str]]] = defaultdict(list)
    for cells in _table_rows([list(_CELL.finditer(line)) for line in layout.splitlines() if line.strip()]):
        rows["".join("".join(cells).split())].append(cells)
    lines, width = [], 0
    for line in text.split("\n"):
        cells = same.pop(0) if (same := rows.get("".join(line.split()))) else []
        lines.append(f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |" if cells else line)
        # A header is repeated in later passages, so a row of figures must not pass for one.
        if cells and len(cells) != width and not _FIGURE.search(line):
            lines.append("| --- " * len(cells) + "|")
        width = len(cells) or width
    return "\n\n".join(["\n".join(lines), *_filled_in(page, printed)])


def _table_rows(lines: list[_Row]) -> Iterator[list[str]]:
    """Each line that falls into the three or more columns of one nearby, with "" for a cell that it leaves empty."""
    columns: _Row = []
    for number, row in enumerate(lines):
        nearby = [columns, *lines[max(number - _NEARBY, 0) : number], *lines[number + 1 : number + _NEARBY]]
        fits = [other for other in nearby if _under(other, row)] + [row for other in nearby if _under(row, other)]
        if fits:
            yield _under(columns := max(fits, key=len), row)


def _under(columns: _Row, row: _Row) -> list[str]:
    # Justified prose has wide gaps too, but it has middling ones as well, and its words straddle those above.
    if len(columns) < 3 or len(row) < 2 or any("  " in cell[0] for cell in [*columns, *row]):
        return []
    placed = {}
    for cell in row:
        gaps = [max(column.start() - cell.end(), cell.start() - column.end()) for column in columns]
        if min(gaps) <= 4 and sorted(gaps)[1] > 1:  # The layout's characters are narrower than the page's.
            placed[gaps.index(min(gaps))] = cell[0]
    return [placed.get(column, "") for column in range(len(columns))] if len(placed) == len(row) else []


def _filled_in(page: PageObject, printed: list[Any]) -> Iterator[str]:
    """Form fields and typed-on text lie over the page. A field's name is often `Text1`, so the words before it help."""
    for note in (note.get_object() for note in page.annotations or []):
        if not isinstance(note, DictionaryObject) or note.get_inherited("/F", 0) & _HIDDEN_FLAGS:
            continue
        is_box = note.get_inherited("/FT") == "/Btn"
        typed = "/Contents" if note.get("/Subtype") == "/FreeText" else "/V"
        value = note.get_inherited("/AS" if is_box else typed)
        if not value or value == "/Off" or not isinstance(value, str | list):
            continue
        left, bottom, _, top = note.get_inherited("/Rect", [0] * 4)
        before = [(x, words) for x, y, words in printed if words and x < left and bottom <= y <= top and not is_box]
        name = note.get_inherited("/TU") or note.get_inherited("/T", "Note")
        label = f"{max(before)[1].rstrip(':：')} ({name})" if before else name
        shown = ", ".join(map(str, value)) if isinstance(value, list) else value
        yield f"{label}: {shown.removeprefix('/') if is_box else shown}"
