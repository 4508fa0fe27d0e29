"""Give each column of text the type that all its cells agree on, or say which cell is in the way."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from orchestrator_capabilities.tables.readers.values import MISSING, PLAIN, Figure, figure, is_currency, moment
from orchestrator_capabilities.tables.schema import AS_TEXT, Column, Sheet
from orchestrator_contracts.canonical import one_line

Cells = Callable[[], Iterator[tuple[str, int]]]
"""Goes through a column's cells with their lines. It may pass over repeats."""
Convert = Callable[[str], object]

_WAYS = {".": figure, ",": figure, "day": moment, "month": moment}
_DIGIT = re.compile(r"\d(?!!)")  # not that of #DIV/0!
_TIME = re.compile(r"\d+(:\d\d)+")
_UNCLEAR_CENTURY = re.compile(r"(?!\d{4})[^:]*[-/. ][34]\d( .*:.*)?")


@dataclass
class Reading:
    type: str = "VARCHAR"
    convert: Convert | None = None
    unit: str = ""
    caveat: str = ""
    beside: dict[str, "Reading"] = field(default_factory=dict)
    """Further columns, by the end of their names, for what this one's type can't hold."""


def read_columns(sheet: Sheet, names: list[str], cells: list[Cells]) -> list[Reading]:
    columns = [_Column(sheet, index, *each) for index, each in enumerate(zip(names, cells, strict=True))]
    # A column that can be read only one way settles the others. Among semicolons, 1.5 may be a version.
    sheet.settled |= {c.ways[0] for c in columns if len(c.ways) == 1} - ({"."} if sheet.comma_is_likely else set())
    # A report has a row of percentages under a row of money, all the way across.
    mixed = [len(c.units) == 2 and "%" in c.units for c in columns if c.units]
    return [column.reading(units_by_row=len(mixed) > 1 and all(mixed)) for column in columns]


class _Column:
    def __init__(self, sheet: Sheet, index: int, name: str, cells: Cells) -> None:
        self.sheet, self.name, self.cells = sheet, name, cells
        ways = ["day", "month"] if index in sheet.texts else [w for w in _WAYS if w != "," or not sheet.is_typed]
        sample = list(islice((cell for cell, _ in cells() if _DIGIT.search(cell)), 200))
        fits = {way: sum(bool(_WAYS[way](cell, way)) for cell in sample) for way in ways}
        self.likely = sorted((way for way in ways if fits[way] * 2 >= len(sample) > 0), key=lambda way: -fits[way])
        self.uneven_times = all(map(_TIME.fullmatch, sample)) and len(set(map(len, sample))) > 1
        self.is_number = bool(self.likely) and self.likely[0] in ".,"
        self.odd: dict[str, tuple[str, int]] = {}
        """The cells that are more than a plain number: the first of each pattern of digits."""
        self.words: dict[str, int] = {}
        self.scale = self.figure_count = 0
        self.plain, self.is_plain = "", True
        if self.likely:
            self._survey()
        self.ways = [way for way in self.likely if not self._misfit(way)]
        figures = (figure(cell, self.ways[0]) for cell, _ in self.odd.values() if self.is_number and self.ways)
        self.units = {found.unit for found in figures if found and found.unit}

    def _survey(self) -> None:
        pattern = str.maketrans("23456789", "11111111")
        for cell, line in self.cells():
            if self.is_number and (plain := PLAIN.fullmatch(cell)):
                self.plain, self.scale = cell, max(self.scale, len(plain[2] or ".") - 1)
                self.figure_count += 1
            elif cell:
                self.is_plain = False
                if _DIGIT.search(cell):
                    self.odd.setdefault(cell.translate(pattern), (cell, line))
                    self.figure_count += 1
                elif not MISSING.fullmatch(cell) and len(self.words) < 100:
                    self.words.setdefault(cell, line)

    def _misfit(self, way: str) -> str:
        if not self.is_number:
            return self._first(lambda cell: _DIGIT.search(cell) and not moment(cell, way), everywhere=True)
        if way == "," and self.scale:
            return self._first(lambda cell: "." in cell and not figure(cell, way), everywhere=True)
        return self._first(lambda cell: way not in ".," or not figure(cell, way))

    def reading(self, *, units_by_row: bool) -> Reading:
        if self.uneven_times:
            return _text(f"{self._first(_TIME.fullmatch, True)} may be hours or minutes", "Write times alike: 09:00")
        if (
            not self.likely
            or len(self.words) >= min(self.figure_count, 100)
            or (self.is_number and self._holds_codes())
        ):
            return Reading()
        kind = "number" if self.is_number else "date"
        word = self.words and f"{self._cite(*next(iter(self.words.items())))} is not a {kind}"
        if not self.ways:
            return _text(
                f"{self._misfit(self.likely[0])} is not a {kind} like the rest", "Correct it or leave it empty"
            )
        if word and self.sheet.may_be_two:
            return _text(f"{word}, and may head a second table", "Put an empty row above such a header")
        if word and (2 * len(self.words) > self.figure_count or Column(name=self.name).is_id):  # sizes, or codes
            return _text(f"{word} like the rest", "Correct it or leave it empty")
        ways = [way for way in self.ways if way in self.sheet.settled] or self.ways
        reading = self._number(ways, units_by_row) if self.is_number else self._date(ways)
        if word and reading.type != "VARCHAR":
            reading.caveat = f"{word}. Such words are NULL here, and kept in {self.name}_text. {reading.caveat}".strip()
            reading.beside["text"] = Reading(convert=lambda c: "" if _DIGIT.search(c) or MISSING.fullmatch(c) else c)
        return reading

    def _holds_codes(self) -> bool:
        """05 beside 100 is a padded number, which has outgrown its padding. A code never does."""
        padded = {len(cell) for cell, _ in self.odd.values() if re.fullmatch(r"0\d+", cell)}
        if padded in ({2}, {3}):
            widths = {len(cell) for cell, _ in self.cells() if cell.isdigit()}
            return not min(widths) == min(padded) < max(widths)
        return bool(padded or self._first(re.compile(r"\+\d{8,}|\d{19,}").fullmatch))

    def _number(self, marks: list[str], units_by_row: bool) -> Reading:
        caveat, mark = "", "." if "." in marks else ","
        if len(marks) > 1 and (unclear := self._first(lambda cell: figure(cell, ".") != figure(cell, ","))):
            doubt, fix = f"{unclear} could hold decimals or thousands", "Save it without thousands separators"
            if self.sheet.comma_is_likely:
                return _text(doubt, f"{fix}, or with other than three decimals")
            caveat = f"{doubt}, and is read with '.' as the decimal mark. If that is wrong: {fix.lower()}."

        def read(cell: str) -> Figure:
            return Figure(cell) if PLAIN.fullmatch(cell) else figure(cell, mark) or Figure("")

        unit = min(self.units, default="")
        if len(self.units) > 1 and units_by_row:
            unit, caveat = "", f"{self._first(lambda cell: '%' in cell)} is a percentage, unlike other rows."
        elif unit:
            # A sign may be on the first row alone. Letters may be a scale, a credit or part of a name.
            allowed = (unit, "") if unit == "%" or is_currency(unit) else (unit,)
            if other := self._first(lambda c: read(c).digits and read(c).unit not in allowed, everywhere=True):
                return _text(f"{other} is not in {unit} like others", "Give the unit a column of its own")
        if unit == "%":
            bare = [abs(float(f.digits)) for f in (read(cell) for cell, _ in self.cells()) if f.digits and not f.unit]
            if 2 * sum(0 < number < 2 for number in bare) >= len(bare) > 0:
                small = self._first(lambda c: not read(c).unit and 0 < abs(float(read(c).digits or 0)) < 2, True)
                return _text(f"{small} could be a fraction, among percentages", "Write them all alike")
        if re.search(r"(^|_)date$", self.name.lower()) and re.fullmatch(r"[34]\d{4}", self.plain):
            caveat = f"{self.name} is read as numbers. If they are a spreadsheet's dates, write them as YYYY-MM-DD."
        digits = [read(cell).digits.lower() for cell, _ in self.odd.values()]
        scale = max([self.scale, *(len(number.partition(".")[2]) for number in digits)])
        is_float = scale > 6 or any("e" in number or len(number) > 18 for number in digits)
        # Decimals add up exactly, which money needs.
        type_ = "DOUBLE" if is_float else f"DECIMAL(38,{scale})" if scale else "BIGINT"
        return Reading(type_, None if self.is_plain else lambda cell: read(cell).digits, unit, caveat)

    def _date(self, orders: list[str]) -> Reading:
        order, fix = orders[0], "Write dates as YYYY-MM-DD"
        if unclear := len(orders) > 1 and self._first(lambda c: moment(c, "day") != moment(c, "month"), True):
            return _text(f"{unclear} could be day first or month first", fix)
        if unclear := self._first(_UNCLEAR_CENTURY.fullmatch, everywhere=True):
            return _text(f"{unclear} could be in either century", fix)
        moments = filter(None, (moment(cell, order) for cell, _ in self.cells()))
        forms = {(each.time() != datetime.min.time(), each.utcoffset()) for each in moments}
        # The day and hour as written, since an evening's sale belongs to its own month.
        reading = Reading("TIMESTAMP" if any(timed for timed, _ in forms) else "DATE")
        reading.convert = lambda cell: (found := moment(cell, order)) and found.replace(tzinfo=None)
        if any(offset for _, offset in forms):
            reading.beside["utc"] = Reading(
                "TIMESTAMP", lambda cell: (found := moment(cell, order)) and found.tzinfo and found.astimezone(UTC)
            )
        return reading

    def _first(self, holds: Callable[[str], object], everywhere: bool = False) -> str:
        """The first cell for which this holds, as a person would look for it."""
        return next((self._cite(*c) for c in (self.cells() if everywhere else self.odd.values()) if holds(c[0])), "")

    def _cite(self, cell: str, line: int) -> str:
        return f"{self.sheet.row_word} {line}: '{one_line(cell, 40)}' in {self.name}"


def _text(cause: str, fix: str) -> Reading:
    return Reading(caveat=f"{cause}, {AS_TEXT}. {fix}.")
