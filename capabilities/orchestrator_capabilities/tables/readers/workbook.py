"""Read each visible sheet of an Excel workbook, much as if it had been saved as CSV."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from orchestrator_capabilities.files.decoding import UnreadableError, check_archive, read_as
from orchestrator_capabilities.tables.readers.layout import SheetRow, find_table, unpadded
from orchestrator_capabilities.tables.schema import Sheet

MAX_MEGABYTES = 300
MAX_CELLS = 10_000_000
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_NO_VALUE = re.compile(rb'[^>]* t="e"|(?![^>]* t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, scratch: Path) -> Iterator[Sheet]:
    from python_calamine import CalamineWorkbook

    with read_as("an Excel workbook"):
        check_archive(path, MAX_MEGABYTES)
        caveats = {name: _survey(name, xml) for name, xml in _visible_sheets(path)}
        with CalamineWorkbook.from_path(path) as workbook:
            grids = (workbook.get_sheet_by_name(name) for name in caveats)
            filled = [grid.name for grid in grids if any(any(cells) for _, cells in _rows(grid))]
            if not filled:
                raise UnreadableError("it is empty. Add a header and rows, or remove it.")
            for name in filled:
                sheet = find_table(_rows(workbook.get_sheet_by_name(name)), row_word="row")
                sheet.name = name if len(filled) > 1 else ""
                sheet.caveats += caveats[name]
                yield sheet


def _visible_sheets(path: Path) -> Iterator[tuple[str, bytes]]:
    with ZipFile(path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): link.attrib["Target"].lstrip("/").removeprefix("xl/") for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*"):
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            if sheet.get("state", "visible") == "visible":
                yield sheet.attrib["name"], archive.read(f"xl/{parts[link]}")


def _survey(name: str, xml: bytes) -> list[str]:
    """Calamine gives an error as an empty cell, and aborts the process if a far-off cell makes its grid too large."""
    columns, height, lost = {b"A"}, 0, []
    for cell in _FILLED.finditer(xml):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
        if _NO_VALUE.match(xml, cell.start()):
            lost.append((cell[1] + cell[2]).decode())
    last = max(columns, key=lambda letters: (len(letters), letters))
    if height * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last))) > MAX_CELLS:
        reach = f"'{name}' reaches {last.decode()}{height}, which is over {MAX_CELLS:,} cells"
        raise UnreadableError(f"{reach}. Delete any stray cell, or save the sheet as CSV.")
    where = f"{lost[0]} and {len(lost) - 1} more" if len(lost) > 1 else "".join(lost)
    fix = "Correct it, or save the file from Excel."
    return [f"cell {where}: an error or a formula with no saved result is read as empty. {fix}"] if lost else []


def _rows(grid: Any) -> Iterator[SheetRow]:
    if grid.start is None:
        return
    # A label merged downwards, such as a region beside its towns, speaks for each row. A figure must count once.
    ends = {(top, left - grid.start[1]): bottom for (top, left), (bottom, _) in grid.merged_cell_ranges or []}
    merged: dict[int, tuple[int, str]] = {}
    for index, values in enumerate(grid.iter_rows()):
        cells = [_text(value) for value in values]
        if ends and any(cells):
            merged |= {
                at: (ends[index, at], cell)
                for at, cell in enumerate(cells)
                if (index, at) in ends and not isinstance(values[at], float)
            }
            cells = [merged[at][1] if at in merged and index <= merged[at][0] else c for at, c in enumerate(cells)]
        yield index + 1, cells


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value).upper() if isinstance(value, bool) else unpadded(str(value))
    text = f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    # A fourth decimal keeps a real 1.234 from being doubted as thousands, like one that was typed as text.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
