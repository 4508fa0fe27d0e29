"""Find a table's header among the titles, notes and units round it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from orchestrator_capabilities.tables.readers.values import kind
from orchestrator_capabilities.tables.schema import identifier

YEAR = re.compile(r"(19|20)\d\d")


class Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool = False
    has_sum: bool = False
    """Whether a formula in it sums up the cells above."""


@dataclass
class Header:
    names: list[str]
    units: list[str]
    kinds: list[str]
    """What most cells of each column are."""
    top: int
    end: int
    """The header is the rows from `top` up to this one. With no header, they are equal."""


def find_header(head: list[Row]) -> Header:
    """The fullest row of labels above the first figures."""
    wide = [at for at, row in enumerate(head) if filled(row.cells) > 1 and not _is_remark(row.cells)]
    if len(wide) < 2 and len(head) > 2 * len(wide):
        wide = [at for at, row in enumerate(head) if not row.cells[0].startswith("# ")] or [0]
        if [kind(row.cells[0]) for row in head[:3]] == ["text", "text", "number"] and head[1].after_gap:
            wide = wide[1:] or wide
    # A gap after two rows of the table may end it.
    begun = next((at for above, at in pairwise(wide) if at == above + 1 and not head[at].after_gap), len(head))
    stop = next((at for at in range(begun + 1, len(head)) if head[at].after_gap), len(head))
    wide = [at for at in wide if at < stop] or [0]
    width = Counter(extent(head[at].cells) for at in reversed(wide)).most_common(1)[0][0]
    data = next((at for at in wide if not is_labels(head[at].cells) and extent(head[at].cells) >= min(width, 3)), stop)
    labels = [at for at in wide if at < data and is_labels(head[at].cells)][:10]
    if not labels and data and filled(head[data - 1].cells) == width > 1 and is_labels(head[data - 1].cells):
        labels = [data - 1]  # `# of items` only looks like a remark
    at = max(labels, key=lambda at: filled(head[at].cells[1:]), default=data if data < stop else wide[0])
    below = [row.cells for row in head[at + 1 : max(stop, at + 3)]]
    size = len(head[at].cells)
    kinds = [_commonest([cells[column] for cells in below if column < len(cells)]) for column in range(size)]
    if not labels or 2 * extent(head[at].cells) <= width < size or _is_data(head[at].cells, below, kinds):
        at = data if labels and not _is_data(head[at].cells, below, kinds) and data < stop else at
        size = max(len(row.cells) for row in head[at:stop])
        return Header([""] * size, [""] * size, [kind(cell) for cell in padded(head[at].cells, size)], at, at)
    header = Header(head[at].cells, [""] * size, kinds, at, at + 1)
    while header.top and not head[header.top].after_gap and _add_groups(header, head[header.top - 1]):
        header.top -= 1
    while header.end < len(head) - 1 and _is_units(units := padded(head[header.end].cells, size), kinds):
        header.units, header.end = [unit.strip("()[]") for unit in units], header.end + 1
    return header


def _add_groups(header: Header, above: Row) -> bool:
    """Budget and Actual over Q1, Q2, Q1, Q2. Where the names need no help, the row above is a title."""
    groups, names = padded(above.cells, len(header.names)), [identifier(name) for name in header.names]
    counts = Counter(names)
    unclear = [bool(of and (counts[name] > 1 or not name)) for name, of in zip(names, header.kinds, strict=True)]
    is_needed = (any(unclear[1:]) and any(groups[1:])) or (filled(groups) > 1 and not names[0])
    if not (is_needed and is_labels(groups)):
        return False
    spread = [next(filter(None, groups[at:0:-1]), groups[at]) for at in range(len(groups))]
    is_spaced = filled(groups[1:]) > 1 and not any(map(all, pairwise(groups[1:])))
    chosen = (wide if is_spaced or needs else own for own, wide, needs in zip(groups, spread, unclear, strict=True))
    header.names = [" ".join(dict.fromkeys(pair)).strip() for pair in zip(chosen, header.names, strict=True)]
    return True


def _is_data(cells: list[str], below: list[list[str]], kinds: list[str]) -> bool:
    """A name lacks the form of the codes or dates under it, and seldom comes again there, as a first `user` may."""
    if any(kind(cell) == "text" and of in ("number", "date") for cell, of in zip(cells, kinds, strict=True)):
        return False
    repeats = 0
    for at, cell in enumerate(cells):
        column = [row[at] for row in below if row != cells and at < len(row) and row[at]]
        if re.search(r"[\d@]", cell) and kinds[at] != "number" and {_form(c) for c in column} == {_form(cell)}:
            return True
        repeats += kind(cell) == "text" and cell in column and (at > 0 or not "".join(cells).islower())
    return 3 * repeats >= len(cells)


def _form(cell: str) -> str:
    return "@" if re.fullmatch(r"\S+@\S+", cell) else re.sub(r"\d", "0", cell)


def _is_units(cells: list[str], kinds: list[str]) -> bool:
    over = [of for cell, of in zip(cells, kinds, strict=True) if cell and not re.fullmatch(r"[-(\[].*", cell)]
    is_wordy = any(cells[1:]) and all(kind(cell) in ("", "text") for cell in cells)
    return is_wordy and "number" in kinds and "text" not in over and all(map(bool, over))


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].endswith(":") and extent(cells) <= 2 and not cells[1].endswith(":"))


def _commonest(cells: list[str]) -> str:
    counts = Counter(map(kind, cells))
    return max(("number", "date", "text"), key=counts.__getitem__) if counts[""] < len(cells) else ""


def is_labels(cells: list[str]) -> bool:
    return all(kind(cell) != "number" or (YEAR.match(cell) and not cell[4:5].strip()) for cell in cells)


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def extent(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def padded(cells: list[str], width: int) -> list[str]:
    return cells if len(cells) == width else [*cells[:width], *[""] * (width - len(cells))]
