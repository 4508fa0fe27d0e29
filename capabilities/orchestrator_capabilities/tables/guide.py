"""Tell a model about the tables that matter to its goal."""

import re
from collections.abc import Callable
from functools import partial

from orchestrator_capabilities.tables.crosstabs import crosstabs, rows_for
from orchestrator_capabilities.tables.database import Cell, TableDatabase
from orchestrator_capabilities.tables.evidence import TableEvidence, find_evidence, likeliest_columns
from orchestrator_capabilities.tables.pattern import query_pattern
from orchestrator_capabilities.tables.schema import Column, Table, categories, literal, name_terms, quoted
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.canonical import one_line

MAX_TABLES = 12
OUTLINED_TABLES = 100
MAX_COLUMNS = 60
MAX_TEXT = 1000
# What a small model is shown. It reads about 100 characters a second, and each needless table invites a join.
BRIEF_TABLES = 5
BRIEF_COLUMNS = 24
BRIEF_VALUES = 6
BRIEF_CHARS = 300

Pick = Callable[..., list[Column]]


def guide(database: TableDatabase, focus: Focus, meaning: Meaning) -> Guide:
    if not database.tables:
        return Guide(notes="\n".join(["There are no tables.", *database.problems[:5]]))
    text = one_line(" ".join([focus.goal, *focus.facts]), MAX_TEXT)
    shown = BRIEF_TABLES if focus.guided else OUTLINED_TABLES if focus.overview else MAX_TABLES
    evidence = find_evidence(database, text, meaning, shown)
    # A plan may never query a table, so its columns are not worth a model yet.
    pick = partial(likeliest_columns, text=text, meaning=Meaning() if focus.overview else meaning)
    if not focus.guided:
        notes = _full_notes(database, evidence, focus, pick)
        return Guide(notes=notes, matched=evidence.matched, dialect=database.dialect)
    notes, told = _brief_notes(database, evidence, text, pick)
    likeliest = evidence.needed or evidence.near
    small = crosstabs(database, likeliest[0]) if len({table.file for table in likeliest}) == 1 else []
    rows = rows_for(database, small, focus.goal, meaning) if small else []
    in_labels = name_terms(" ".join(label for label, _ in rows)) & name_terms(focus.goal)
    return Guide(
        notes=notes,
        pattern=_pattern(database, told, pick),
        tables=len(told),
        named=[c.value for c in evidence.sure if c.table in told and name_terms(c.value) <= name_terms(focus.goal)],
        gist=_gist(evidence),
        matched=sorted(in_labels.union(evidence.matched)),
        dialect=database.dialect,
        openings=[{"query": f"SELECT * FROM {quoted(table.name)}"} for table in small if rows],
        rows="\n".join(f"{label}: {figures}" for label, figures in rows),
        title=small[0].title if rows and len({table.title for table in small}) == 1 else "",
    )


def _full_notes(database: TableDatabase, evidence: TableEvidence, focus: Focus, pick: Pick) -> str:
    lines = [f"Tables ({database.dialect} SQL):"]
    ranked = [*evidence.needed, *evidence.near, *evidence.rest]
    for table in ranked[:MAX_TABLES]:
        described = {each.name: _describe(database, each, table) for each in pick(table, shown=MAX_COLUMNS)}
        named = [database.spell(column.name) for column in table.columns if column.name not in described]
        columns = [*described.values(), *named[: 4 * MAX_COLUMNS]]
        lines.append(f"{_heading(database, table)}{_remark(table.comment)}: {', '.join(columns)}")
        lines += table.warnings(table.columns)[:3]
    outlined = ranked[MAX_TABLES:OUTLINED_TABLES] if focus.overview else []
    for table in outlined:
        names = ", ".join(database.spell(column.name) for column in table.columns)
        lines.append(one_line(f"{_heading(database, table)}: {names}", MAX_TEXT))
    if others := ranked[MAX_TABLES + len(outlined) :]:
        way = "DESCRIBE" if database.dialect == "DuckDB" else "see with SELECT * and LIMIT 1"
        lines.append(one_line(f"Others, to {way}: {', '.join(database.spell(t.name) for t in others)}", 2000))
    if evidence.cells:
        lines.append(f"Cells that match the goal: {_listed(database, evidence.cells[:12])}")
    return "\n".join(lines)


def _heading(database: TableDatabase, table: Table) -> str:
    return f"{database.spell(table.name)}, {table.rows:,}{' or more' * table.sampled} rows"


def _remark(comment: str, limit: int = 200) -> str:
    return f" /* {one_line(comment, limit)} */" if comment else ""


def _describe(database: TableDatabase, column: Column, table: Table) -> str:
    kind = column.type.partition("(")[0].replace("VARCHAR", "TEXT").replace("BIGINT", "INT")
    parts = [database.spell(column.name), kind, f"in {column.unit}" * bool(column.unit), "key" * column.primary]
    if column.references:
        parts.append(f"-> {'.'.join(column.references)}")
    elif values := categories(column, table):
        parts.append(f"({'|'.join(values)})")
    return " ".join(filter(None, parts)) + _remark(column.comment)


def _brief_notes(database: TableDatabase, evidence: TableEvidence, text: str, pick: Pick) -> tuple[str, list[Table]]:
    """The tables that the goal's words point to. It may use other words, so more follow while there is room."""
    asked, cells = name_terms(text), [cell for cell in evidence.cells if cell not in evidence.chance]

    def brief(table: Table, with_keys: bool) -> str:
        columns = []
        for column in (each for each in pick(table, shown=BRIEF_COLUMNS) if with_keys or not each.is_id):
            hint = _hint(column, table, frozenset() if any(cell.column is column for cell in cells) else asked)
            columns.append(f"{database.spell(column.name)} {hint}".strip() + _remark(column.comment, 60))
        return f"{database.spell(table.name)}({', '.join(columns)}){_remark(table.comment, 60)}"

    lines = {table.name: brief(table, True) for table in evidence.needed[:BRIEF_TABLES]}
    room = 0 if asked <= set(evidence.matched) else BRIEF_CHARS * (1 if evidence.needed else 4)
    for table in (table for table in evidence.near if not table.outranked_by):
        line = f"Only if needed: {brief(table, False)}" if evidence.needed else brief(table, True)
        if not lines or len("".join([*lines.values(), line])) <= room:
            lines[table.name] = line
    shown = _listed(database, [cell for cell in cells if cell.table.name in lines][:BRIEF_VALUES])
    return "\n".join([*lines.values(), *[f"Matching cells: {shown}"] * bool(shown)]), [
        database.tables[name] for name in lines
    ]


def _pattern(database: TableDatabase, tables: list[Table], pick: Pick) -> str:
    shown = {database.spell(table.name): pick(table, shown=BRIEF_COLUMNS) for table in tables}
    # SQLite, and a file with an odd cell, keep dates as text.
    has_dates = any(c.is_date or re.match(r"\d{4}-\d\d", "".join(c.samples)) for each in shown.values() for c in each)
    return query_pattern({name: [database.spell(c.name) for c in each] for name, each in shown.items()}, has_dates)


def _hint(column: Column, table: Table, asked: frozenset[str]) -> str:
    """A small model filters on any value that it is shown, so only a column that the goal names shows some."""
    own, values = name_terms(column.name), categories(column, table)
    if own and own <= asked and 0 < len(values) <= BRIEF_VALUES and max(map(len, values)) < 30:
        return "|".join(values)
    # Left to guess, it takes "1:07.05" or "12 m (40 ft)" for a number.
    has_digits = column.samples and all(any(map(str.isdigit, sample)) for sample in column.samples)
    if own & asked and column.type == "VARCHAR" and has_digits and not column.is_id:
        return f"{literal(one_line(column.samples[0], 24))}…"
    return column.type if column.is_date else column.unit


def _gist(evidence: TableEvidence) -> str:
    tables = evidence.needed[:2] or evidence.near[:2]
    shown = (f"{t.name}({', '.join(c.name for c in t.columns[:BRIEF_COLUMNS] if not c.is_id)})" for t in tables)
    return f"Looks up, counts or adds up {', '.join(shown)}"


def _listed(database: TableDatabase, cells: list[Cell]) -> str:
    return "; ".join(
        f"{database.spell(c.table.name)}.{database.spell(c.column.name)} = {literal(' '.join(c.value.splitlines()))}"
        for c in cells
    )
