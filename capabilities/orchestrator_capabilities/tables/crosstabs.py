"""Small tables laid out for reading, such as sales by year. A small model copies from one better than it queries it."""

import re
from collections.abc import Iterator

from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.schema import Column, Table, name_terms, quoted
from orchestrator_capabilities.text.meaning import Meaning, fuse
from orchestrator_contracts.canonical import one_line, plain

MAX_ROWS = 60
MAX_COLUMNS = 12
_ROWS_SHOWN = 8
_AS_WELL = 0.8
_HEADING = "section"


def crosstabs(database: TableDatabase, table: Table) -> list[Table]:
    """All tables of this one's file, if they are such. Records have nouns for columns, and no totals or headings."""
    parts = [each for each in database.tables.values() if each.file == table.file and not table.sampled]
    is_small = sum(each.rows for each in parts) <= MAX_ROWS and all(len(t.columns) <= MAX_COLUMNS for t in parts)
    if not (parts and is_small and all(map(_has_labelled_figures, parts))):
        return []
    names = [column.name for each in parts for column in each.columns]
    has_periods = sum(bool(re.search(r"\d", c.name)) for c in parts[0].columns if _is_figure(c)) > 1
    return parts if has_periods or {"column1", _HEADING} & set(names) or any(t.is_totals for t in parts) else []


def rows_for(database: TableDatabase, tables: list[Table], text: str, meaning: Meaning) -> list[tuple[str, str]]:
    """The label and the figures of each row that the text names, or else of all. None if that is too many to show."""
    titled = len({table.title for table in tables}) > 1
    rows = dict(enumerate(row for table in tables for row in _rows(database, table, titled)))
    labels = {at: name_terms(label) for at, (label, _) in rows.items()}
    in_columns = frozenset[str]().union(*(name_terms(c.name) for table in tables for c in table.columns[1:]))
    asked, named = name_terms(text) - in_columns, set[int]()
    if any(len(own & asked) > 1 or len(own & asked) * 2 >= len(own) > 0 for own in labels.values()):
        asked = name_terms(text)
        close = meaning.closeness(text, {at: label for at, (label, _) in rows.items()}, _ROWS_SHOWN)
        named = set(list(fuse(_fit(labels, asked), close))[: 2 if close else 1])  # in case of a synonym
        # A goal may name several rows, so the words that one row holds make way for the rest.
        while best := max((fit := _fit(labels, asked)).values()):
            named |= {at for at in fit if fit[at] >= best * _AS_WELL}
            asked -= labels[max(fit, key=fit.__getitem__)]
    shown = [row for at, row in rows.items() if at in named or not named]
    return shown if len(shown) <= _ROWS_SHOWN else []


def _fit(labels: dict[int, frozenset[str]], asked: frozenset[str]) -> dict[int, float]:
    return {at: len(own & asked) / max(len(own), 1) ** 0.3 for at, own in labels.items()}


def _rows(database: TableDatabase, table: Table, titled: bool) -> Iterator[tuple[str, str]]:
    with database.cursor() as cursor:
        found = cursor.execute(f"FROM {quoted(table.name)}").fetchall()
    for label, *rest in found:
        cells = {_label(c): v for c, v in zip(table.columns[1:], rest, strict=True) if v is not None}
        heading = cells.pop(_HEADING, "")
        above = [table.title * titled, "" if table.is_totals else heading]
        written = "; ".join(f"{name} = {one_line(str(plain(cell)), 40)}" for name, cell in cells.items())
        yield one_line(", ".join(str(each).rstrip(":：") for each in (*above, label) if each), 200), written


def _label(column: Column) -> str:
    return column.name.replace("_", " ") + " %" * (column.unit == "%")


def _has_labelled_figures(table: Table) -> bool:
    label, *rest = (column for column in table.columns if column.name != _HEADING)
    has_keys = any(column.references for column in table.columns)
    return label.type == "VARCHAR" and not has_keys and 2 * sum(map(_is_figure, rest)) >= len(rest) > 0


def _is_figure(column: Column) -> bool:
    return column.type.startswith(("BIGINT", "DECIMAL", "DOUBLE"))
