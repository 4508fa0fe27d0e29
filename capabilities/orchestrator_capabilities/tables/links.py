"""How tables join: by declared foreign keys, or else by their columns' names and values."""

from collections import defaultdict
from collections.abc import Callable

from orchestrator_capabilities.tables.schema import Column, Table
from orchestrator_capabilities.text.terms import terms

Key = tuple[Table, Column]
Holds = Callable[[Key, Key], bool]
"""Whether the first column has every value of the second."""
Graph = dict[str, list[str]]

MAX_JOINS = 4
_LABELS = frozenset(terms("name title label subject"))


def link(tables: dict[str, Table], holds: Holds) -> None:
    """Fill in each column's `references`."""
    keys: dict[tuple[str, ...], list[Key]] = defaultdict(list)
    for table in tables.values():
        for column in table.columns:
            for name in _names_as_key(table, column):
                keys[name].append((table, column))
    for table in tables.values():
        for column in table.columns:
            if column.references:
                column.references = _declared(tables[column.references[0]], column.references[1])
            else:
                named = keys.get(tuple(terms(column.name)), [])
                column.references = _implied(table, column, named or _with_its_values(table, column, tables, holds))


def neighbours(tables: dict[str, Table]) -> Graph:
    """The tables that each one joins directly, whichever holds the key."""
    graph: Graph = {name: [] for name in tables}
    for table in tables.values():
        for target, _ in filter(None, (column.references for column in table.columns)):
            graph[table.name].append(target)
            graph[target].append(table.name)
    return graph


def path(graph: Graph, starts: list[str], end: str) -> list[str]:
    """The tables on the shortest way from any of `starts` to `end`. With no way, `end` alone."""
    paths: dict[str, list[str]] = {start: [] for start in starts}
    queue = list(starts)
    for name in queue:
        for other in graph[name]:
            if other not in paths and len(paths[name]) < MAX_JOINS:
                paths[other] = [*paths[name], other]
                queue.append(other)
    return paths.get(end, [end])


def _names_as_key(table: Table, column: Column) -> set[tuple[str, ...]]:
    """What other tables would call this column: `customers.id` is `customer_id`, or `customer`."""
    if not column.unique or column.references:
        return set()
    own, entity = tuple(terms(column.name)), tuple(terms(table.name))
    names = {own} if own == entity or (column.is_id and own != ("id",)) else set()
    if column.type == "VARCHAR" and set(own) & set(entity):  # `block_name` in `orchard_blocks`
        names.add(own)
    if column.is_id and (own == ("id",) or own[:-1] == entity):
        names |= {(*entity, "id"), entity}
    return (names | {entity} if own == ("name",) else names) - {()}


def _with_its_values(table: Table, column: Column, tables: dict[str, Table], holds: Holds) -> list[Key]:
    """`acct` or `学号` does not look like a key, so one other table's first column must hold all its values."""
    if column.type not in ("VARCHAR", "BIGINT") or column.unique or set(terms(column.name)) <= _LABELS:
        return []
    firsts = [(other, key) for other in tables.values() for key in other.columns[:1] if key.unique]
    alike = [
        (other, key) for other, key in firsts if (key.name.lower(), key.type) == (column.name.lower(), column.type)
    ]
    return alike if len(alike) == 1 and holds(alike[0], (table, column)) else []


def _declared(target: Table, name: str) -> tuple[str, str] | None:
    # A foreign key that names no column means the primary key.
    key = next((c for c in target.columns if (c.name.lower() == name.lower() if name else c.primary)), None)
    return (target.name, key.name) if key else None


def _implied(table: Table, column: Column, candidates: list[Key]) -> tuple[str, str] | None:
    def owns(owner: Table) -> bool:
        return set(terms(owner.name)) <= set(terms(column.name))

    for target, key in sorted(candidates, key=lambda candidate: not owns(candidate[0])):
        if target is not table and key.type == column.type and not owns(table) and (owns(target) or not column.unique):
            return target.name, key.name
    return None
