"""How a query's columns are written for a person, going by the tables' columns that they are made of."""

from sqlglot import exp

from orchestrator_capabilities.tables.schema import Table
from orchestrator_contracts.rendering import Format

# These give a figure of the kind that they take.
_KEEPING = (exp.Sum, exp.Avg, exp.Median, exp.Min, exp.Max, exp.Round, exp.Coalesce, exp.Add, exp.Sub, exp.Mul)
_WORDS = {"sum": "", "anonymous": "", "avg": "average", "min": "lowest", "max": "highest"}


def formats(names: list[str], tree: exp.Expr, tables: list[Table]) -> dict[str, Format]:
    # A name that an inner query gives may stand for anything.
    renamed = {alias.alias.lower() for alias in tree.find_all(exp.Alias) if alias.parent is not tree}
    renamed |= {name.lower() for alias in tree.find_all(exp.TableAlias) for name in (c.name for c in alias.columns)}
    tables = [] if tree.find(exp.Union) else tables  # a column's later rows may be of another kind
    is_listed = isinstance(tree, exp.Select) and not tree.is_star and len(tree.selects) == len(names)
    found = {}
    for name, node in zip(names, tree.expressions if is_listed else map(exp.column, names), strict=True):
        used = {column.name.lower() for column in node.find_all(exp.Column)} - renamed
        steps = node.find_all(exp.Func, exp.Binary)
        keeps = all(isinstance(step, _KEEPING) and not (step.key == "mul" and step.find(exp.Literal)) for step in steps)
        origins = [c for table in tables for c in table.columns if keeps and c.name.lower() in used]
        # A price times a count is still money. Times a rate, it may be in another currency.
        units = {c.unit for c in origins if c.unit or c.type != "BIGINT" or not node.find(exp.Mul)}
        function = None if node.find(exp.Binary) else node.find(exp.AggFunc) or node.find(exp.Func)
        words = [_WORDS.get(function.key, function.key) if function else "", " & ".join(sorted(used))]
        found[name] = Format(
            heading="" if node.output_name else " of ".join(filter(None, words)) or "value",
            decimals=max((n for c in origins for n in range(2, 7) if c.type == f"DECIMAL(38,{n})"), default=0),
            quotient=bool(node.find(exp.Avg, exp.Div)) and not node.find(exp.Round),
            unit=units.pop() if len(units) == 1 else "",
        )
    return found
