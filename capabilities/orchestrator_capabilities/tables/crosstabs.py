"""Small tables that are laid out to be read, such as sales by year. A small model copies from one better than it queries it."""

import re
from collections.abc import Iterator

from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.schema import Column, Table, name_terms, quoted
from orchestrator_capabilities.text.meaning import Meaning, fuse
from orchestrator_contracts.canonical import one_line, plain

MAX_ROWS = 60
MAX_COLUMNS = 12
_ROWS_SHOWN = 7
_HEADING = "section"


def crosstabs(database: TableDatabase, table: Table) -> list[Table]:
    """All the tables of this one's file, if they are such. Records have nouns for columns, and no totals or headings."""
    parts = [each for each in database.tables.values() if each.file == table.file and not table.sampled]
    is_small = sum(each.rows for each in parts) <= MAX_ROWS and all(len(t.columns) <= MAX_COLUMNS for t in parts)
    if not (parts and is_small and all(map(_has_labelled_figures, parts))):
        return []
    names = [column.name for each in parts for column in each.columns]
    has_periods = sum(bool(re.search(r"\d", c.name)) for c in parts[0].columns if _is_figure(c)) > 1
    return parts if has_periods or {"column1", _HEADING} & set(names) or any(t.is_totals for t in parts) else []


def rows_for(database: TableDatabase, tables: list[Table], text: str, meaning: Meaning) -> str:
    """Those whose labels are most like the text, in their own order, with each figure beside its column's name."""
    rows = [row for table in tables for row in _rows(database, table, len({t.title for t in tables}) > 1)]
    asked = name_terms(text)
    labels = {at: label for at, (label, _) in enumerate(rows)}
    shared = {at: len(name_terms(label) & asked) / (len(name_terms(label)) or 1) ** 0.3 for at, label in labels.items()}
    best = sorted(list(fuse(shared, meaning.closeness(text, labels, _ROWS_SHOWN)))[:_ROWS_SHOWN])
    return "\n".join(f"{rows[at][0]}: {rows[at][1]}" for at in best)


def _rows(database: TableDatabase, table: Table, titled: bool) -> Iterator[tuple[str, str]]:
    with database.cursor() as cursor:
        found = cursor.execute(f"FROM {quoted(table.name)}").fetchall()
    for label, *rest in found:
        cells = {c.name.replace("_", " "): v for c, v in zip(table.columns[1:], rest, strict=True) if v is not None}
        heading = cells.pop(_HEADING, "")
        above = [table.title * titled, "" if table.is_totals else heading]
        written = "; ".join(f"{name} = {one_line(str(plain(cell)), 40)}" for name, cell in cells.items())
        yield one_line(", ".join(str(each).rstrip(":：") for each in (*above, label) if each), 200), written


def _has_labelled_figures(table: Table) -> bool:
    label, *rest = (column for column in table.columns if column.name != _HEADING)
    has_keys = any(column.references for column in table.columns)
    return label.type == "VARCHAR" and not has_keys and 2 * sum(map(_is_figure, rest)) >= len(rest) > 0


def _is_figure(column: Column) -> bool:
    return column.type.startswith(("BIGINT", "DECIMAL", "DOUBLE"))
