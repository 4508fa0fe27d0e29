"""Read each visible sheet of an Excel workbook, much as if it had been saved as CSV."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from orchestrator_capabilities.files.decoding import UnreadableError, check_archive, read_as
from orchestrator_capabilities.tables.readers.header import YEAR, Row
from orchestrator_capabilities.tables.readers.layout import find_tables, unpadded
from orchestrator_capabilities.tables.readers.values import CURRENCY, is_currency
from orchestrator_capabilities.tables.schema import Sheet

MAX_MEGABYTES = 300
MAX_CELLS = 10_000_000
_FILLED = re.compile(rb'<(?:\w+:)?c\b(?=[^>]*? r="([A-Z]+)(\d+)")(?=(?:[^>]*? s="(\d+)")?)[^>]*(?<!/)>')
_NO_VALUE = re.compile(rb'[^>]* t="e"|(?![^>]* t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_SUM = re.compile(rb"<(?:\w+:)?f\b[^>]*>(?:SUM\(|AVERAGE\(|SUBTOTAL\(\d+,)\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)<")


def read_workbook(path: Path, scratch: Path) -> Iterator[Sheet]:
    from python_calamine import CalamineWorkbook

    with read_as("an Excel workbook"):
        check_archive(path, MAX_MEGABYTES)
        # Packed afresh, because calamine refuses small flaws in an archive that other readers pass over.
        with ZipFile(path) as archive, ZipFile(scratch / "copy.xlsx", "w") as copy:
            for part in set(archive.namelist()):
                copy.writestr(part, archive.read(part))
            units = _units(archive)
            surveys = {name: _Survey(name, xml, units) for name, xml in _visible_sheets(archive)}
        with CalamineWorkbook.from_path(scratch / "copy.xlsx") as workbook:
            for name, survey in surveys.items():
                for sheet in find_tables(_rows(workbook.get_sheet_by_name(name), survey), name, "row"):
                    sheet.caveats += survey.caveats
                    yield sheet


def _visible_sheets(archive: ZipFile) -> Iterator[tuple[str, bytes]]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): link.attrib["Target"].lstrip("/").removeprefix("xl/") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        if sheet.get("state", "visible") == "visible":
            yield sheet.attrib["name"], archive.read(f"xl/{parts[link]}")


def _units(archive: ZipFile) -> dict[bytes, str]:
    """The currency or percent sign that each style shows, by the style's number."""
    styles = ElementTree.fromstring(archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else "<a/>")
    shown: dict[str | None, str] = {"9": "%", "10": "%"}
    for custom in styles.iterfind("{*}numFmts/*"):
        code = re.sub(r"\[\$([^-\]]*)[^\]]*\]|\[.*?\]|_.", r" \1 ", custom.get("formatCode", ""))
        signs = [*filter(is_currency, re.findall(rf"{CURRENCY.pattern}|\b[A-Z]{{3}}\b", code)), ""]
        shown[custom.get("numFmtId")] = "%" if "%" in re.sub(r'".*?"|\\.', "", code) else signs[0]
    return {b"%d" % at: shown.get(xf.get("numFmtId"), "") for at, xf in enumerate(styles.iterfind("{*}cellXfs/*"))}


class _Survey:
    """What calamine doesn't tell: errors, formulas and formats. It also aborts the process if its grid is too large."""

    def __init__(self, name: str, xml: bytes, units: dict[bytes, str]) -> None:
        self.units: dict[int, dict[int, str]] = {}
        self.sums: set[int] = set()
        last, height, lost = b"A", 0, []
        for cell in _FILLED.finditer(xml):
            last, height = max(last, cell[1], key=_column), max(height, line := int(cell[2]))
            if unit := units.get(cell[3]):
                self.units.setdefault(_column(cell[1]) - 1, {})[line] = unit
            if (formula := _SUM.match(xml, cell.end())) and formula[1] == cell[1]:
                self.sums.add(line)
            elif _NO_VALUE.match(xml, cell.start()):
                lost.append((cell[1] + cell[2]).decode())
        if height * _column(last) > MAX_CELLS:
            reach = f"'{name}' reaches {last.decode()}{height}, which is over {MAX_CELLS:,} cells"
            raise UnreadableError(f"{reach}. Delete any stray cell, or save the sheet as CSV.")
        more = f" and {len(lost) - 1} more" * (len(lost) > 1)
        fix = "an error or a formula with no saved result is read as empty. Correct it, or save the file from Excel."
        self.caveats = [f"cell {first}{more}: {fix}" for first in lost[:1]]


@cache
def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _rows(grid: Any, survey: _Survey) -> Iterator[Row]:
    if grid.start is None:
        return
    margin, ranges = grid.start[1], grid.merged_cell_ranges or []
    ends = {(top + 1, left - margin): bottom + 1 for (top, left), (bottom, _) in ranges}
    # A stored percentage stays a fraction, unless others in its column were typed as text.
    everything = (cell for values in grid.iter_rows() for cell in enumerate(values)) if survey.units else ()
    typed = {at for at, value in everything if isinstance(value, str) and re.fullmatch(r"[-+\d., ]+% *", value)}
    merged: dict[int, tuple[int, str]] = {}
    for line, values in enumerate(grid.iter_rows(), 1):
        units = (survey.units.get(at + margin, {}).get(line, "") for at in range(len(values)))
        cells = [_text(value, unit, at in typed) for at, (value, unit) in enumerate(zip(values, units, strict=True))]
        if ends and any(cells):
            # A label merged downwards, such as a region or a year, speaks for each row. An amount must count once.
            first = next((at for at, value in enumerate(values) if isinstance(value, float)), None)
            for at, cell in enumerate(cells):
                is_label = not isinstance(values[at], float) or at == 0 or (at == first and YEAR.fullmatch(cell))
                if (line, at) in ends and is_label:
                    merged[at] = ends[line, at], cell
            cells = [merged[at][1] if at in merged and line <= merged[at][0] else c for at, c in enumerate(cells)]
        yield Row(line, cells, has_sum=line in survey.sums)


def _text(value: object, unit: str, among_percentages: bool) -> str:
    if isinstance(value, timedelta):
        value, unit = value / timedelta(hours=1), "h"
    if not isinstance(value, float):
        return str(value).upper() if isinstance(value, bool) else unpadded(str(value))
    if unit == "%":
        value, unit = (value * 100, unit) if among_percentages else (value, "")
    text = f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    # A fourth decimal keeps a real 1.234 from being doubted as thousands, like one that was typed as text.
    return f"{text}{'0' * (text[-4:-3] == '.' and 'e' not in text)} {unit}".strip()
