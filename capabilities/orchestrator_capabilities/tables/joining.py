"""Add the joins that a query lacks. A small model names the columns well, and joins every table that it is shown."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.dialects import DIALECTS, literals, read
from orchestrator_capabilities.tables.links import neighbours, path
from orchestrator_capabilities.tables.schema import Table


class _Unclear(Exception):
    """More than one reading is possible, so the query fails as it was written."""


@dataclass(frozen=True)
class _Link:
    child: str
    column: str
    parent: str
    key: str


def with_joins(query: str, database: TableDatabase) -> str:
    """The query itself, unless it uses columns of tables that one way of keys leads to."""
    tree = read(query, database.dialect)
    if not tree or tree.find(exp.With):
        return query
    try:
        changed = [_Select(select, database).complete() for select in list(tree.find_all(exp.Select))]
    except _Unclear:
        return query
    written = tree.sql(DIALECTS[database.dialect]) if any(changed) else query
    return written if written is query or literals(query) <= literals(written) else query


class _Select:
    def __init__(self, select: exp.Select, database: TableDatabase) -> None:
        self._select, self._database = select, database
        self._stored = {name.lower(): table for name, table in database.tables.items()}
        self._graph = neighbours(database.tables)
        self._own = dict(self._sources(select))
        """Its tables, by the names that they have there."""
        self._columns = [column for column in select.find_all(exp.Column) if column.parent_select is select]
        self._added: dict[str, _Link] = {}

    def complete(self) -> bool:
        strays = [column for column in self._columns if not self._is_resolved(column)]
        owners = {id(column): self._owner(column) for column in strays}
        for table in owners.values():
            self._reach(table)
        for column in self._columns if strays else ():
            owner = owners.get(id(column))
            holders = [name for name, table in self._own.items() if _has(table, column)]
            if owner or (not column.table and holders and self._is_shared(column) and not self._is_an_alias(column)):
                column.set("table", self._name(owner.name if owner else self._own[holders[0]].name))
        if self._added:
            self._join(strays)
        return bool(strays)

    def _sources(self, select: exp.Select) -> Iterator[tuple[str, Table]]:
        for clause in filter(None, [select.args.get("from_"), *select.args.get("joins", ())]):
            if not isinstance(clause.this, exp.Table) or clause.this.name.lower() not in self._stored:
                raise _Unclear  # its columns are unknown
            yield clause.this.alias_or_name.lower(), self._stored[clause.this.name.lower()]

    def _is_resolved(self, column: exp.Column) -> bool:
        visible, outer = dict(self._own), self._select
        while outer := outer.parent_select:  # type: ignore[assignment]
            visible = dict(self._sources(outer)) | visible
        if column.table:
            return column.table.lower() in visible and _has(visible[column.table.lower()], column)
        return self._is_an_alias(column) or any(_has(table, column) for table in visible.values())

    def _is_an_alias(self, column: exp.Column) -> bool:
        named = (each for each in self._select.selects if each.alias.lower() == column.name.lower())
        return any(column.find_ancestor(exp.Alias) is not each for each in named)

    def _is_shared(self, column: exp.Column) -> bool:
        return any(_has(self._database.tables[name], column) for name in self._added)

    def _owner(self, column: exp.Column) -> Table:
        """The table that it is written with, or else the only one that has it. An alias may never have been given."""
        named = [table for name, table in self._stored.items() if name == column.table.lower()]
        for tables in (named, self._own.values(), self._stored.values()):
            if len(holders := [table for table in tables if _has(table, column)]) > 1:
                raise _Unclear
            if holders:
                return holders[0]
        raise _Unclear

    def _reach(self, owner: Table) -> None:
        joined = [*(table.name for table in self._own.values()), *self._added]
        way = path(self._graph, joined, owner.name)
        for name in way[:-1]:
            others = {table: [each for each in near if each != name] for table, near in self._graph.items()}
            if len(path(others, joined, owner.name)) == len(way):
                raise _Unclear
        for name in way:
            links = [link for other in joined for link in (*self._links(name, other), *self._links(other, name))]
            if len(links) != 1:
                raise _Unclear
            self._added[name] = links[0]
            joined.append(name)

    def _links(self, child: str, parent: str) -> list[_Link]:
        keyed = ((column.name, column.references) for column in self._database.tables[child].columns)
        return [_Link(child, name, *target) for name, target in keyed if target and target[0] == parent]

    def _join(self, strays: list[exp.Column]) -> None:
        select, where = self._select, self._select.args.get("where")
        multiplies = any(link.child == name for name, link in self._added.items())
        seeks_gaps = bool(where and where.find(exp.Is))
        only_filter = where and all(column.find_ancestor(exp.Where, exp.Select) is where for column in strays)
        tables = {name: exp.Table(this=self._name(name)) for name in self._added}
        if multiplies and only_filter and not (seeks_gaps or select.args.get("group")):  # so each row counts once
            first, *rest = tables.values()
            inner = exp.select("1").from_(first).where(*map(self._condition, self._added.values()))
            inner.set("joins", [exp.Join(this=table) for table in rest])
            select.set("where", exp.Where(this=exp.Exists(this=inner.where(exp.paren(select.args["where"].this)))))
            return
        if multiplies and not all(map(self._is_counted_once, select.find_all(exp.Sum, exp.Avg, exp.Count))):
            raise _Unclear
        side = "LEFT" if seeks_gaps or not multiplies else None  # a row with an empty key still counts
        for name, link in self._added.items():
            select.append("joins", exp.Join(this=tables[name], on=self._condition(link), side=side))

    def _is_counted_once(self, total: exp.Expr) -> bool:
        """Whether it goes through the rows of the one table that the joins do not repeat."""
        if total.find(exp.Distinct) or total.parent_select is not self._select:
            return True
        links = self._added.values()
        finest = {link.child for link in links} - {link.parent for link in links}
        if len(finest) > 1 or len(self._own) > 1:
            return False
        table, columns = self._database.tables[finest.pop()], list(total.find_all(exp.Column))
        return not columns or any(c.table in ("", self._name(table.name).name) and _has(table, c) for c in columns)

    def _condition(self, link: _Link) -> exp.Expr:
        child, parent = (
            exp.Column(this=self._identifier(column), table=self._name(table))
            for table, column in ((link.child, link.column), (link.parent, link.key))
        )
        return child.eq(parent)

    def _name(self, table: str) -> exp.Identifier:
        given = (name for name, own in self._own.items() if own.name == table and name != table.lower())
        return self._identifier(next(given, table))

    def _identifier(self, name: str) -> exp.Identifier:
        return exp.Identifier(this=name, quoted=self._database.spell(name) != name)


def _has(table: Table, column: exp.Column) -> bool:
    return column.is_star or any(each.name.lower() == column.name.lower() for each in table.columns)
