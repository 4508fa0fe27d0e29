"""Tell a model about the tables that matter to its goal."""

from collections.abc import Callable
from functools import partial

from orchestrator_capabilities.tables.crosstabs import crosstabs, rows_for
from orchestrator_capabilities.tables.database import Cell, TableDatabase
from orchestrator_capabilities.tables.evidence import TableEvidence, find_evidence, likeliest_columns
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
    likeliest = evidence.needed or evidence.near
    small = crosstabs(database, likeliest[0]) if len({table.file for table in likeliest}) == 1 else []
    rows = rows_for(database, small, focus.goal, meaning) if small else []
    in_labels = name_terms(" ".join(label for label, _ in rows)) & name_terms(focus.goal)
    return Guide(
        notes=_brief_notes(database, evidence, text, pick),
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


def _brief_notes(database: TableDatabase, evidence: TableEvidence, text: str, pick: Pick) -> str:
    """The tables that the goal's words point to. It may use other words, so more follow while there is room."""
    lines = {table.name: _brief(database, table, pick, True) for table in evidence.needed[:BRIEF_TABLES]}
    room = 0 if name_terms(text) <= set(evidence.matched) else BRIEF_CHARS * (1 if evidence.needed else 4)
    for table in (table for table in evidence.near if not table.outranked_by):
        line = "Only if needed: " * bool(evidence.needed) + _brief(database, table, pick, not evidence.needed)
        if not lines or len("".join([*lines.values(), line])) <= room:
            lines[table.name] = line
    joins = [
        f"{database.spell(name)}.{database.spell(column.name)} = {'.'.join(map(database.spell, column.references))}"
        for name in lines
        for column in database.tables[name].columns
        if column.references and column.references[0] in lines and column.references[0] != name
    ]
    # A small model filters on whatever cell it is shown.
    cells = [cell for cell in evidence.cells if cell.table.name in lines and cell not in evidence.chance][:BRIEF_VALUES]
    labelled = {"Joins": "; ".join(joins), "Matching cells": _listed(database, cells)}
    return "\n".join([*lines.values(), *(f"{label}: {found}" for label, found in labelled.items() if found)])


def _brief(database: TableDatabase, table: Table, pick: Pick, with_values: bool) -> str:
    columns = []
    for column in pick(table, shown=BRIEF_COLUMNS):
        values = categories(column, table) if with_values else []
        hint = (
            "|".join(values)
            if 0 < len(values) <= BRIEF_VALUES and max(map(len, values)) < 30
            else column.type
            if column.is_date
            else column.unit
        )
        # Left to guess, it takes "1:07.05" or "12 m (40 ft)" for a number.
        if with_values and not hint and column.type == "VARCHAR" and column.samples and not column.is_id:
            has_digits = all(any(map(str.isdigit, sample)) for sample in column.samples)
            hint = f"{literal(one_line(column.samples[0], 24))}…" * has_digits
        columns.append(f"{database.spell(column.name)} {hint}".strip() + _remark(column.comment * with_values, 60))
    return f"{database.spell(table.name)}({', '.join(columns)}){_remark(table.comment, 60)}"


def _gist(evidence: TableEvidence) -> str:
    tables = evidence.needed[:2] or evidence.near[:2]
    shown = (f"{t.name}({', '.join(c.name for c in t.columns[:BRIEF_COLUMNS] if not c.is_id)})" for t in tables)
    return f"Looks up, counts or adds up {', '.join(shown)}"


def _listed(database: TableDatabase, cells: list[Cell]) -> str:
    return "; ".join(
        f"{database.spell(c.table.name)}.{database.spell(c.column.name)} = {literal(' '.join(c.value.splitlines()))}"
        for c in cells
    )
