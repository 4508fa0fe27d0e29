"""Tell a model about the tables that matter to its goal, and give a small one only queries that make sense."""

import re

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.database import Database
from orchestrator_capabilities.tables.doubts import doubt_about
from orchestrator_capabilities.tables.fields import Fields
from orchestrator_capabilities.tables.filters import Filters
from orchestrator_capabilities.tables.matching import Scope, find_scopes
from orchestrator_capabilities.tables.schema import Column, Table, literal, name_terms
from orchestrator_capabilities.tables.shapes import Shapes
from orchestrator_contracts.calls import Demonstration, Focus, Guide
from orchestrator_contracts.canonical import one_line

MAX_TABLES = 12
MAX_COLUMNS = 60
MAX_SMALL_COLUMNS = 20
MAX_GOAL = 1000
_DEMONSTRATION = Demonstration(
    notes="Table pets(name, kind, weight)",
    goal="How heavy are the cats on average?",
    params={"query": "SELECT AVG(weight) FROM pets WHERE kind = 'cat'"},
)


def guide(database: Database, focus: Focus) -> Guide:
    focus = Focus(goal=one_line(focus.goal, MAX_GOAL), facts=[f[:MAX_GOAL] for f in focus.facts], guided=focus.guided)
    scopes = find_scopes(database, focus)
    if not scopes:
        return Guide(notes="\n".join(["There are no tables.", *database.problems[:5]]))
    if focus.guided:
        return _for_small_model(database, scopes, focus)
    return Guide(notes=_full_notes(database, scopes), matched=scopes[0].matched)


def _full_notes(database: Database, scopes: list[Scope]) -> str:
    tables = list({table.name: table for scope in scopes for table in Fields(database, scope).tables}.values())
    lines = ["Tables (DuckDB SQL):"]
    for table in tables[:MAX_TABLES]:
        columns = [_describe(database, column, table.rows) for column in table.columns[:MAX_COLUMNS]]
        columns += [database.spell(column.name) for column in table.columns[MAX_COLUMNS : 5 * MAX_COLUMNS]]
        lines.append(f"{database.spell(table.name)}, {table.rows:,} rows: {', '.join(columns)}")
        lines += table.warnings(table.columns)[:3]
    if others := tables[MAX_TABLES:]:
        lines.append(one_line(f"Others, to DESCRIBE: {', '.join(database.spell(t.name) for t in others)}", 2000))
    cells = dict.fromkeys(
        f"{cell.table.name}.{cell.column.name} = {literal(cell.value)}"
        for scope in scopes
        for mention in scope.mentions
        for cell in mention.cells[:3]
    )
    return "\n".join([*lines, f"Cells that match the goal: {'; '.join(list(cells)[:12])}"] if cells else lines)


def _describe(database: Database, column: Column, rows: int) -> str:
    kind = column.type.partition("(")[0].replace("VARCHAR", "TEXT").replace("BIGINT", "INT")
    parts = [database.spell(column.name), kind, f"in {column.unit}" * bool(column.unit), "key" * column.primary]
    if column.references:
        parts.append(f"-> {'.'.join(column.references)}")
    elif kind == "TEXT" and 0 < column.distinct <= min(len(column.samples), rows // 2):
        parts.append(f"({'|'.join(literal(one_line(sample, 40)) for sample in column.samples)})")
    return " ".join(filter(None, parts))


def _for_small_model(database: Database, scopes: list[Scope], focus: Focus) -> Guide:
    best = scopes[0]
    # Unrelated tables that suit the goal about as well, for the model to choose between.
    rivals = [s for s in scopes[1:3] if s.score > best.score - 0.1 and not s.paths.keys() & best.paths.keys()]
    candidates = [_Queries(database, scope, focus) for scope in [best, *rivals]]
    understood = [queries for queries in candidates if queries.are_sound]
    tables = {table.name: table for queries in candidates for table in queries.fields.tables}
    free = Guide(
        notes=_short_notes(database, list(tables.values())[:4], best),
        matched=best.matched,
        subject=best.root.name * best.names_rows,
        measure=candidates[0].measure,
        doubt="a small model wrote the query unaided",
        demonstrations=[_DEMONSTRATION],
        conclusive=True,
    )
    if not candidates[0].are_sound or (not best.score and len(scopes) > 1):
        return free
    query = {"type": "string", "pattern": f"^SELECT ({'|'.join(queries.pattern() for queries in understood)})$"}
    schema = {"type": "object", "properties": {"query": query}, "required": ["query"], "additionalProperties": False}
    only = understood[0].only() if len(understood) == 1 else None
    doubt = doubt_about(database, candidates[0].fields, candidates[0].filters, candidates[0].shapes)
    return free.model_copy(update={"parameters": schema, "opening": {"query": only} if only else None, "doubt": doubt})


class _Queries:
    """Every query on one scope that the goal could mean."""

    def __init__(self, database: Database, scope: Scope, focus: Focus) -> None:
        self.fields = Fields(database, scope)
        self.filters = Filters(self.fields, scope, focus.facts)
        self._keep_to_the_extreme_row()
        self.shapes = Shapes(self.fields, self.filters).all()
        self.are_sound = bool(self.shapes) and self.filters.is_complete and not wording.BEYOND.search(scope.text)

    def _keep_to_the_extreme_row(self) -> None:
        """After "What was the largest fee?", "Where was it paid?" is about the row with that fee."""
        if self.filters.is_instead or any(words.search(self.filters.text) for words in wording.FIGURES):
            return
        for earlier in self.filters.earlier:
            shapes = Shapes(self.fields, earlier).all()
            if len(shapes) == 1 and (extreme := re.fullmatch(r"(?:MAX|MIN)\((.+)\)", shapes[0].select)):
                among = f"{self.fields.source()}{_where([ways for ways in earlier.required if ways])}"
                self.filters.required.append([f"{extreme[1]} = (SELECT {extreme[0]} {among})"])
                return

    @property
    def measure(self) -> str:
        selected = set(re.findall(r"[\w.`]+", self.shapes[0].select)) if self.shapes else set()
        return " ".join(f.column.name.replace("_", " ") for f in self.fields.measures if f.sql in selected)

    def only(self) -> str | None:
        """The query, if there is nothing to choose."""
        required = self.filters.required
        if len(self.shapes) > 1 or self.filters.optional or any(len(ways) > 1 for ways in required):
            return None
        return f"SELECT {self.shapes[0].select} {self.fields.source()}{_where(required)}{self.shapes[0].ending}"

    def pattern(self) -> str:
        """What may follow SELECT."""
        required, optional = self.filters.required, self.filters.optional
        middle = _escape(self.fields.source()) + (f" WHERE {' AND '.join(map(_either, required))}" if required else "")
        if optional:
            middle += f"( {'AND' if required else 'WHERE'} {_either(optional)})?"
        return "|".join(f"{_escape(shape.select)} {middle}{_escape(shape.ending)}" for shape in self.shapes[:12])


def _short_notes(database: Database, tables: list[Table], scope: Scope) -> str:
    lines = []
    for table in tables:
        wanted = sorted(table.columns, key=lambda column: not set(scope.matched) & name_terms(column.name))
        columns = [database.spell(column.name) for column in wanted[: MAX_SMALL_COLUMNS // len(tables) + 4]]
        lines.append(f"Table {database.spell(table.name)}({', '.join(columns)})")
    cells = [cell for mention in scope.mentions if mention.sure for cell in mention.cells[:2]]
    return "\n".join([*lines, *(f"{cell.column.name} has {literal(cell.value)}" for cell in cells[:4])])


def _where(required: list[list[str]]) -> str:
    return f" WHERE {' AND '.join(ways[0] for ways in required)}" if required else ""


def _either(texts: list[str]) -> str:
    return f"({'|'.join(map(_escape, dict.fromkeys(texts)))})"


def _escape(text: str) -> str:
    """Only what every grammar engine takes: `re.escape` also escapes spaces and hyphens."""
    return re.sub(r"[.*+?()\[\]{}|\\^]", r"\\\g<0>", text).replace("$", "[$]")
