"""Find the table among a spreadsheet's titles, blank rows, notes and totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.tables.schema import Sheet
from orchestrator_contracts.canonical import one_line

SheetRow = tuple[int, list[str]]
"""A line number, and its cells without padding."""

HEAD_ROWS = 100
_FIGURE = re.compile(r"[-+($€£¥ ]*\d[\d.,:/ -]*[%)$€£]?")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d)?")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计)\s?:?", re.IGNORECASE)
_RULE = re.compile(r"[-=_*]{3,}")


def unpadded(cell: str) -> str:
    return cell.replace("\xa0", " ").strip(" \t\r\n\0\u3000")


def find_table(rows: Iterator[SheetRow], row_word: str = "line") -> Sheet:
    filled = (row for row in rows if any(row[1]) and not _RULE.fullmatch("".join(row[1])))
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        raise UnreadableError("it is empty. Add a header and rows, or remove it.")
    extents = Counter(_extent(cells) for _, cells in head)
    width = max(extents, key=lambda extent: (extents[extent], extent))
    wide = [index for index, (_, cells) in enumerate(head) if _extent(cells) >= width]
    at = _header_index(head, wide)
    caveats, cite = [], partial(_cite, row_word)
    if at is None:
        start, header = wide[0], [""] * max(extents)
        caveats.append(f"{cite(head[start])} looks like data, so the columns are numbered. Add a header row.")
    else:
        start, header = at + 1, head[at][1]
        if at != wide[0]:
            caveats.append(f"{cite(head[at])} is read as the header. If it isn't, delete the lines above the header.")
    return Sheet("", header, _body(chain(head[start:], filled), header, caveats, cite), row_word, caveats=caveats)


def _header_index(head: list[SheetRow], wide: list[int]) -> int | None:
    """The first full-width row of labels; or the one under it, if the first only names groups of columns."""
    labels = [index for index in wide if _is_labels(head[index][1])]
    if not labels or wide.index(labels[0]) > len(wide) // 2:
        return None
    first = labels[0]
    upper = head[first][1]
    has_gaps = not all(upper[1 : _extent(upper)])
    if has_gaps and labels[:3] == [first, first + 1] and len(wide) > 2:
        return first + 1
    return first


def _is_labels(cells: list[str]) -> bool:
    is_note = cells[0].startswith("# ") or (cells[0].endswith(":") and _extent(cells) <= 2)
    return not is_note and not any(_FIGURE.fullmatch(cell) and not _PERIOD.fullmatch(cell) for cell in cells)


def _body(
    rows: Iterator[SheetRow], header: list[str], caveats: list[str], cite: Callable[[SheetRow], str]
) -> Iterator[list[object]]:
    width, named = len(header), _extent(header)
    odd: dict[str, SheetRow] = {}
    next_line = 0
    for row in rows:
        line, cells = row
        if _is_total(cells):  # which would be counted twice
            odd.setdefault("is left out as a total. If it is data, give it another label.", row)
            continue
        if 0 < next_line < line and named > 2 and len(cells) > 1 and not any(cells[1:]):
            odd.setdefault("is left out as a note, like any lone cell after a gap. If it is data, close the gap.", row)
            continue
        next_line = line + 1
        if len(cells) > width and any(cells[width:]):
            raise UnreadableError(
                f"{cite(row)} has {_extent(cells)} cells, and the header has {width}. "
                "Put quotes round any value that holds the separator."
            )
        if len(cells) == 1 < named:
            odd.setdefault("is left out, like any other line with no separator. Delete it or add its cells.", row)
        elif cells != header or named == 1:
            if len(cells) < named:
                odd.setdefault("has too few cells, so the last are read as empty. Check that none is missing.", row)
            yield [line, *cells[:width], *[""] * (width - len(cells))]
    caveats += [f"{cite(row)} {problem}" for problem, row in odd.items()]


def _is_total(cells: list[str]) -> bool:
    if cells[0] and not _TOTAL.fullmatch(cells[0]):
        return False
    label, *rest = filter(None, cells)
    return bool(_TOTAL.fullmatch(label) and rest) and all(map(_FIGURE.fullmatch, rest))


def _extent(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _cite(row_word: str, row: SheetRow) -> str:
    return f"{row_word} {row[0]} ('{one_line(', '.join(filter(None, row[1])), 50)}')"
