"""What runs without an error, and is almost never meant."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from orchestrator_capabilities.tables.schema import AS_TEXT, Table
from orchestrator_contracts.errors import CapabilityError


def doubts(tree: exp.Expr, tables: Mapping[str, Table]) -> Iterator[str]:
    """`tables` are by their names in lower case."""
    ranked = {n.this.name.lower() for n in tree.find_all(exp.Min, exp.Max, exp.Ordered) if n.this.key == "column"}
    for column in (c for t in tables.values() for c in t.columns if AS_TEXT in c.caveat and c.name.lower() in ranked):
        raise CapabilityError(f"{column.caveat} Text ranks 9 above 10. To rank it anyway, CAST it.")
    caseless = {c.name.lower() for table in tables.values() for c in table.columns if c.ignores_case}
    for cased in tree.find_all(exp.Lower, exp.Upper):
        name, pair = cased.this.name.lower(), cased.parent
        if name in caseless and isinstance(pair, exp.EQ | exp.NEQ) and cased.this in (pair.left, pair.right):
            raise CapabilityError(f"{name} is compared in any letter case. To tell cases apart, use encode() on both.")
    for select in tree.find_all(exp.Select):
        picks_rows = select.args.get("group") or (select.args.get("where") and not select.find(exp.AggFunc))
        if select.args.get("limit") and picks_rows and not select.args.get("order"):
            yield "the query has LIMIT and no ORDER BY, so its rows are arbitrary"
        if select.args.get("joins") and any(each.find(exp.Sum, exp.Avg) for each in select.selects):
            for name in _joined_for_nothing(select, tables):
                yield f"the query joins {name} and uses none of its columns, which repeats or drops the rows it adds up"


def _joined_for_nothing(select: exp.Select, tables: Mapping[str, Table]) -> Iterator[str]:
    """A table in two joins' conditions leads from one to another, and so has a use."""
    joins = select.args["joins"]
    used = [column for column in select.find_all(exp.Column) if not column.find_ancestor(exp.Join)]
    for source in (each.this for each in (select.args["from_"], *joins)):
        if table := tables.get(source.name.lower()):
            alias, own = source.alias_or_name.lower(), {column.name.lower() for column in table.columns}
            conditions = [c for join in joins for c in join.find_all(exp.Column) if c.table.lower() in (alias, "")]
            is_used = any(c.table.lower() == alias if c.table else c.name.lower() in own for c in used)
            if len(conditions) < 2 and not is_used:
                yield table.name
