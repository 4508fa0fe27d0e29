"""Add the joins that a query lacks. A small model names the columns well, and joins every table that it is shown."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.dialects import DIALECTS, literals, read
from orchestrator_capabilities.tables.links import neighbours, path
from orchestrator_capabilities.tables.schema import Table, name_terms

_IGNORING_REPEATS = (exp.Min, exp.Max, exp.First, exp.Last, exp.AnyValue, exp.ArgMin, exp.ArgMax)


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
        selects = [_Select(select, database) for select in tree.find_all(exp.Select)]
        if not sum(select.complete() for select in reversed(selects)):  # inner ones first, since they may be moved
            return query
        written = tree.sql(DIALECTS[database.dialect])
    except (_Unclear, RecursionError):
        return query
    return written if literals(query) <= literals(written) else query


class _Select:
    def __init__(self, select: exp.Select, database: TableDatabase) -> None:
        self._select, self._database = select, database
        self._stored = {name.lower(): table for name, table in database.tables.items()}
        self._own = dict(self._sources(select))
        """Its tables, by the names that they have there."""
        self._outer: dict[str, Table] = {}
        while around := select.parent_select:
            select, self._outer = around, dict(self._sources(around)) | self._outer
        self._columns = self._own_columns(self._select)
        self._owners = {id(column): self._owner(column) for column in self._columns if not self._is_resolved(column)}
        """The table of each stray: a column that is not where the query says."""
        self._added: dict[str, _Link] = {}

    def complete(self) -> bool:
        for table in self._owners.values():
            self._reach(table)
        for column in self._columns if self._owners else ():
            self._qualify(column)
        if self._added:
            self._join()
        return bool(self._owners)

    def _sources(self, select: exp.Select) -> Iterator[tuple[str, Table]]:
        for clause in filter(None, [select.args.get("from_"), *select.args.get("joins", ())]):
            if not isinstance(clause.this, exp.Table) or clause.this.name.lower() not in self._stored:
                raise _Unclear  # its columns are unknown
            yield clause.this.alias_or_name.lower(), self._stored[clause.this.name.lower()]

    def _own_columns(self, node: exp.Expr) -> list[exp.Column]:
        return [column for column in node.find_all(exp.Column) if column.parent_select is self._select]

    def _is_resolved(self, column: exp.Column) -> bool:
        visible = self._outer | self._own
        if column.table:
            return column.table.lower() in visible and _has(visible[column.table.lower()], column)
        return self._is_an_alias(column) or any(_has(table, column) for table in visible.values())

    def _is_an_alias(self, column: exp.Column) -> bool:
        named = (each for each in self._select.selects if each.alias.lower() == column.name.lower())
        return any(column.find_ancestor(exp.Alias) is not each for each in named)

    def _owner(self, column: exp.Column) -> Table:
        """The table that it is written with, or else the only one that has it. An alias may never have been given."""
        given = column.table.lower()
        if given in self._own or given in self._outer:  # mixed up with another of the query's own tables
            choices = [list(self._own.values())]
        elif given in self._stored:
            choices = [[self._stored[given]]]
        else:
            choices = [list(self._own.values()), list(self._stored.values())]
        holders = next(filter(None, ([table for table in tables if _has(table, column)] for tables in choices)), [])
        if len(holders) != 1:
            raise _Unclear
        return holders[0]

    def _reach(self, owner: Table) -> None:
        graph, joined = neighbours(self._database.tables), [*(each.name for each in self._own.values()), *self._added]
        way = path(graph, joined, owner.name)
        for name in way[:-1]:
            others = {table: [each for each in near if each != name] for table, near in graph.items()}
            if len(path(others, joined, owner.name)) == len(way):
                raise _Unclear
        for name in way:
            links = [link for other in joined for link in (*self._links(name, other), *self._links(other, name))]
            if len(links) != 1 or name.lower() in self._outer:
                raise _Unclear
            self._added[name] = links[0]
            joined.append(name)

    def _links(self, child: str, parent: str) -> list[_Link]:
        keyed = ((column.name, column.references) for column in self._database.tables[child].columns)
        return [_Link(child, name, *target) for name, target in keyed if target and target[0] == parent]

    def _qualify(self, column: exp.Column) -> None:
        if owner := self._owners.get(id(column)):
            # A bare `phone` may have been meant for the query's own table, so the result says whose it is.
            is_bare = column.table.lower() != owner.name.lower() and owner.name in self._added
            column.set("table", self._name(owner.name))
            if is_bare and column.parent is self._select and name_terms(owner.name).isdisjoint(name_terms(column.name)):
                named = exp.Alias(alias=exp.to_identifier(f"{owner.name}_{column.name}"))
                column.replace(named).set("this", column)
        elif not (column.table or self._is_an_alias(column)):
            is_shared = any(_has(self._database.tables[name], column) for name in self._added)
            holders = [table for table in self._own.values() if _has(table, column)]
            if is_shared and len(holders) != 1:
                raise _Unclear
            column.set("table", self._name(holders[0].name) if is_shared else None)

    def _join(self) -> None:
        select, strays = self._select, [column for column in self._columns if self._is_added(column)]
        multiplies = any(link.child == name for name, link in self._added.items())
        seeks_gaps = any(_is_tested_for_null(column) for column in strays)
        where = select.args.get("where")
        if multiplies and not seeks_gaps and where and all(c.find_ancestor(exp.Where) is where for c in strays):
            self._filter_by_them(where)
            return
        totals = [each for each in select.find_all(exp.AggFunc) if each.parent_select is select]
        # Rows that have none of theirs come once.
        only_gaps = seeks_gaps and len(strays) == 1 and not select.find(exp.Or)
        if not (only_gaps or all(self._is_counted_once(total, multiplies) for total in totals)):
            raise _Unclear
        # A row with an empty key still counts, and so does a count of none.
        keeps_all = seeks_gaps or not multiplies or any(isinstance(total, exp.Count) for total in totals)
        for name, link in self._added.items():
            joined = exp.Table(this=self._name(name))
            select.append("joins", exp.Join(this=joined, on=self._condition(link), side="LEFT" if keeps_all else None))

    def _filter_by_them(self, where: exp.Where) -> None:
        """So that each row counts once, however many rows of theirs it has."""
        if any(not self._is_added(c) for either in where.find_all(exp.Or) for c in self._own_columns(either)):
            raise _Unclear  # a row with none of theirs would be lost
        first, *rest = (exp.Table(this=self._name(name)) for name in self._added)
        inner = exp.select("1").from_(first).where(*map(self._condition, self._added.values()))
        inner.set("joins", [exp.Join(this=table) for table in rest])
        where.set("this", exp.Exists(this=inner.where(exp.paren(where.this, copy=False), copy=False)))

    def _is_added(self, column: exp.Column) -> bool:
        return id(column) in self._owners and self._owners[id(column)].name in self._added

    def _is_counted_once(self, total: exp.Expr, multiplies: bool) -> bool:
        """Whether it goes through the rows of a table that the joins do not repeat."""
        if isinstance(total, _IGNORING_REPEATS) or total.find(exp.Distinct):
            return True
        tested = {id(column) for test in total.find_all(exp.Predicate) for column in test.find_all(exp.Column)}
        values = [column for column in self._own_columns(total) if id(column) not in tested]
        if not multiplies:
            return not values or not all(map(self._is_added, values))
        links = self._added.values()
        finest = {link.child for link in links} - {link.parent for link in links}
        is_its = (self._is_added(column) and {self._owners[id(column)].name} == finest for column in values)
        return len(self._own) == 1 and any(is_its)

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


def _is_tested_for_null(column: exp.Column) -> bool:
    test = column.parent
    return isinstance(test, exp.Is) and not (test.args.get("negate") or isinstance(test.parent, exp.Not))
