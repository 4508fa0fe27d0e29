"""Give each column of text the type that all its cells agree on, or say which cell is in the way."""

import re
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from orchestrator_capabilities.tables.schema import Sheet, literal
from orchestrator_contracts.canonical import one_line

_MISSING = "'', '-', '–', '—', '--', '?', 'na', 'n/a', 'n.a.', '#n/a', 'nan', 'null', 'none', 'nil', '\\n'"
_UNIT = r"[A-Z]{0,2}\p{Sc}|^(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)|%$|[元円]$| \pL{1,3}$"
_NUMBER = {
    ".": r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d)*([, ''’]\d{3})+)(\.\d*)?|\.\d+)([eE][-+]\d{1,3})?",
    ",": r"[-+]?((\d+|[1-9]\d{0,2}([. ''’]\d{3})+)(,\d+)?|,\d+)([eE][-+]\d{1,3})?",
}
_PLAIN = {"BIGINT": r"0|-?[1-9]\d{0,17}", "DATE": r"\d{4}-\d\d-\d\d( 00:00:00)?"}
_THIN_SPACES = "\u00a0\u202f\u2009"
_ORDERS = ["day_first", "month_first"]
_CODE = r"0\d+|\+\d{8,}|\d{19,}"
# Cheap first looks, because DuckDB takes long to prepare the full tests.
_DATE_LIKE = re.compile(r"\d+[-/.年]\d+[-/.月]\d|\d\w*[-. ]+[^\W\d]{3,9}[-., ]+\d\d|[^\W\d]{3,9}\.? \d\w*,? \d\d")
_NUMBER_LIKE = re.compile(r"\D{0,5}\d[\d\W]*(\D{0,4}|[eE][-+]\d+)")
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_NAMED_MONTHS = ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]


def _parser(formats: list[str]) -> str:
    spaced = r"trim(regexp_replace(regexp_replace(v, '(\d)(st|nd|rd|th)\b', '\1'), '[-/., ]+', ' ', 'g'))"
    return f"try_strptime({spaced}, {[day + time for day in formats for time in _TIMES]})"


# Dates with points are never month first, and 1.2.10 is a version.
MACROS = rf"""
CREATE TEMP MACRO present(v) AS CASE WHEN lower(trim(v)) NOT IN ({_MISSING}) THEN
    CASE WHEN strlen(v) = length(v) THEN trim(v)
    ELSE translate(v, '０１２３４５６７８９．，－−–{_THIN_SPACES}', '0123456789.,---   ') END END;
CREATE TEMP MACRO bare(v) AS CASE WHEN regexp_full_match(v, '-?[\d.,]+') THEN v ELSE
    regexp_replace(trim(regexp_replace(v, ' ?(?:{_UNIT}) ?', '')), '^\((.+)\)$|^(.+)-$', '-\1\2') END;
CREATE TEMP MACRO digits(v, mark) AS replace(regexp_replace(bare(v), '[^-+\deE' || mark || ']', '', 'g'), ',', '.');
CREATE TEMP MACRO plain_date(v) AS CASE
    WHEN regexp_full_match(v, '\d{{4}}-\d\d-\d\d([ T]\d\d:\d\d:[\d.]+)?') THEN try_cast(v AS TIMESTAMP)
    WHEN regexp_matches(v, '^\d{{4}}-\d\d-\d\d[ T].*(Z|UTC|[-+][\d:]+)$')
        THEN try_cast(regexp_replace(v, ' ([-+])', '\1') AS TIMESTAMPTZ)::TIMESTAMP
    WHEN regexp_matches(v, '^\d{{4}}[-/.年]\d\d?[-/.月]\d')
        THEN try_strptime(translate(v, '/.年月T日', '---- '), {["%Y-%m-%d" + time for time in _TIMES]})
    WHEN regexp_matches(v, '^(\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d)') THEN {_parser(["%d %m %y", "%d %m %Y"])}
    WHEN regexp_matches(v, '^(\d\w*[-. ]+\pL{{3,9}}|\pL{{3,9}}\.? \d\w*)[-., ]+\d\d') THEN {_parser(_NAMED_MONTHS)} END;
CREATE TEMP MACRO slashed(v) AS regexp_matches(v, '^\d\d?[-/]\d\d?[-/]\d\d');
CREATE TEMP MACRO day_first(v) AS
    CASE WHEN slashed(v) THEN {_parser(["%d %m %y", "%d %m %Y"])} ELSE plain_date(v) END;
CREATE TEMP MACRO month_first(v) AS
    CASE WHEN slashed(v) THEN {_parser(["%m %d %y", "%m %d %Y"])} ELSE plain_date(v) END;
"""
_FITS = {mark: f"regexp_full_match(bare(v), '{pattern}')" for mark, pattern in _NUMBER.items()}
_FITS |= {order: f"{order}(v) IS NOT NULL" for order in _ORDERS}


@dataclass(frozen=True)
class CellReading:
    """How to read a column."""

    expression: str
    type: str = "VARCHAR"
    unit: str = ""
    caveat: str = ""


def read_columns(database: DuckDBPyConnection, sheet: Sheet, names: list[str]) -> list[CellReading]:
    """For the table `raw`, whose columns are `line`, `c0`, `c1` and so on."""
    columns = [_Cells(database, sheet, f"c{index}", name) for index, name in enumerate(names)]
    # A column that can be read only one way settles the others.
    settled = {column.ways[0] for column in columns if len(column.ways) == 1}
    return [column.reading(settled) for column in columns]


class _Cells:
    def __init__(self, database: DuckDBPyConnection, sheet: Sheet, raw: str, name: str) -> None:
        self.database, self.sheet, self.raw, self.name = database, sheet, raw, name
        self.cells = f"(SELECT line, {raw} AS cell, present({raw}) AS v FROM raw WHERE v IS NOT NULL)"
        self.plain_type = self._plain_type()
        self.likely = [] if self.plain_type else self._likely_ways()
        self.ways = [way for way in self.likely if not self._first(f"NOT {_FITS[way]}")]

    def _plain_type(self) -> str:
        """The quick way, for a column that needs no cleaning."""
        for type_, form in _PLAIN.items():
            fits = f"CASE WHEN regexp_full_match({self.raw}, '{form}') THEN try_cast({self.raw} AS {type_}) END"
            if self._ask(f"count({fits}) = count({self.raw}) AND count({self.raw}) > 0", "raw")[0]:
                return type_
        return ""

    def _likely_ways(self) -> list[str]:
        """The ways of reading that suit most of the first cells, best first."""
        first = f"(FROM {self.cells} LIMIT 500)"
        sample = self._ask("list(v)", first)[0] or []
        ways: list[str] = []
        if sum(map(bool, map(_NUMBER_LIKE.fullmatch, sample))) > len(sample) / 2:
            ways += [self.sheet.decimal_mark] if self.sheet.decimal_mark else _NUMBER
        if sum(map(bool, map(_DATE_LIKE.match, sample))) > len(sample) / 2:
            ways += _ORDERS
        shares = self._ask(", ".join(f"avg(({_FITS[way]})::INT)" for way in ways), first) if ways else ()
        return [way for share, way in sorted(zip(shares, ways, strict=True), reverse=True) if share > 0.5]

    def reading(self, settled: set[str]) -> CellReading:
        if self.plain_type == "BIGINT" and self._holds_day_numbers():
            caveat = f"{self._first('true')} is read as a spreadsheet's day number. Write dates as YYYY-MM-DD."
            return CellReading(f"DATE '1899-12-30' + {self.raw}::INT", "DATE", caveat=caveat)
        if self.plain_type:
            return CellReading(f"{self.raw}::{self.plain_type}", self.plain_type)
        is_number = bool(self.likely) and self.likely[0] in _NUMBER
        if not self.likely or (is_number and self._first(f"regexp_full_match(v, '{_CODE}')")):
            return CellReading(self.raw)
        if not self.ways:
            kind = "number" if is_number else "date"
            odd = self._first(f"NOT {_FITS[self.likely[0]]}")
            return self._text(f"{odd} is not a {kind} like the rest", "Correct it or leave it empty")
        ways = [way for way in self.ways if way in settled] or self.ways
        return self._number(ways) if is_number else self._date(ways)

    def _holds_day_numbers(self) -> bool:
        is_named_so = re.search(r"(^|_)date($|_)|_(on|at)$", self.name, re.IGNORECASE) or self.name.endswith("Date")
        return bool(is_named_so) and not self._first("v::BIGINT NOT BETWEEN 20000 AND 60000")

    def _number(self, marks: list[str]) -> CellReading:
        caveat, mark = "", "." if "." in marks else ","
        if len(marks) > 1 and (unclear := self._first("regexp_matches(bare(v), '[.,]')")):
            doubt, fix = f"{unclear} could hold decimals or thousands", "Save it without thousands separators"
            if self.sheet.comma_is_likely:
                return self._text(doubt, f"{fix}, or with other than three decimals")
            caveat = f"{doubt}, and is read with '.' as the decimal mark. If that is wrong: {fix.lower()}."
        unit_of = f"nullif(trim(regexp_extract(v, '{_UNIT}')), '')"
        unit, last_unit, scale, length, exponent = self._ask(
            "min(unit), max(unit), max(length(split_part(n, '.', 2))), max(length(n)), bool_or(n ILIKE '%e%')",
            f"(SELECT digits(v, '{mark}') AS n, {unit_of} AS unit FROM {self.cells})",
        )
        if unit != last_unit:
            other = self._first(f"{unit_of} = {literal(last_unit)}")
            return self._text(f"{other} is not in {unit} like others", "Give the unit a column of its own")
        if unit == "%" and (bare := self._first(f"{unit_of} IS NULL AND regexp_matches(v, '^-?0[.,]0*[1-9]')")):
            return self._text(f"{bare} could be a fraction, among percentages", "Write them all alike")
        # Decimals add up exactly, which money needs.
        type_ = "DOUBLE" if exponent or scale > 6 or length > 18 else f"DECIMAL(38,{scale})" if scale else "BIGINT"
        return CellReading(f"digits(present({self.raw}), '{mark}')::{type_}", type_, unit or "", caveat)

    def _date(self, orders: list[str]) -> CellReading:
        if len(orders) > 1 and (unclear := self._first("slashed(v) AND day_first(v) <> month_first(v)")):
            return self._text(f"{unclear} could be day first or month first", "Write dates as YYYY-MM-DD")
        type_ = "TIMESTAMP" if self._first(f"{orders[0]}(v)::TIME <> '00:00:00'") else "DATE"
        return CellReading(f"{orders[0]}(present({self.raw}))::{type_}", type_)

    def _text(self, cause: str, fix: str) -> CellReading:
        return CellReading(self.raw, caveat=f"{cause}, so the column is read as text. {fix}.")

    def _first(self, condition: str) -> str:
        """The first cell for which this holds, as a person would look for it."""
        found = self.database.execute(f"SELECT line, cell FROM {self.cells} WHERE {condition} LIMIT 1").fetchone()
        return f"{self.sheet.row_word} {found[0]}: '{one_line(found[1], 40)}' in {self.name}" if found else ""

    def _ask(self, aggregates: str, cells: str) -> tuple[Any, ...]:
        return self.database.execute(f"SELECT {aggregates} FROM {cells}").fetchall()[0]
