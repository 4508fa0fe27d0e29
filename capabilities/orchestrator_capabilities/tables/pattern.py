"""Holds a small model's query to real names. Left free, it translates them, and joins every table that it sees.

A query is operands with operators between them. That is loose, but enough to rule out a name that does not exist.
"""

import re
from collections.abc import Iterable, Mapping

# Few, since a model that was about to write a table's alias goes on with any function that has the same initial.
_FUNCTIONS = (
    "COUNT|SUM|AVG|MIN|MAX|MEDIAN|STDDEV|FIRST|LAST|LEAD|LAG|ROUND|ABS|COALESCE|NULLIF|CAST|LENGTH|LOWER|REPLACE|SUBSTR"
)
_OF_DATES = "year|month|day|hour|date_diff|date_trunc|strftime|YEAR|MONTH|DAY|DATE|DATEDIFF|DATE_TRUNC|STRFTIME"
_ALIAS = """[^ ,.()'"]{1,30}"""
_CLAUSE = "(WHERE|GROUP BY|ORDER BY|QUALIFY)"
_NUMBER = r"[0-9]{1,18}(\.[0-9]{1,12})?"
_BEFORE = (r"\((SELECT )?", "DISTINCT ", "CASE WHEN ", rf"({_FUNCTIONS})\(")
_VALUES = (_NUMBER, r"\*")
# For the same reason, none of these may begin the query.
_LATER_BEFORE = ("NOT ", "EXISTS ", "-")
_LATER_VALUES = (
    *("""(DATE )?('[^'"]*')+""", "NULL", "TRUE", "FALSE", "CURRENT_DATE"),
    "INTERVAL ('[0-9a-z ]{1,20}'|[0-9]{1,4} [A-Z]{1,8})",
)
_AFTER = (
    r"\)",
    " DESC",
    " ASC",
    " IS (NOT )?NULL",
    " END",
    r" OVER \(\)",
    "::[A-Z]+",
    " NULLS (FIRST|LAST)",
    f" (AS|ORDER BY|HAVING) {_ALIAS}",
)
_BETWEEN = (
    *(", ", " ?[-+*/%] ?", " (=|<>|!=|<=?|>=?) ", " (AND|OR|THEN|ELSE|WHEN|HAVING|LIMIT|OFFSET) ", f" {_CLAUSE} "),
    *(" (NOT )?(IN|I?LIKE|BETWEEN) ", r" FILTER \((WHERE )?", r" OVER \((ORDER|PARTITION) BY "),
    " (UNION|UNION ALL|INTERSECT|EXCEPT) SELECT ",
)


def query_pattern(columns: Mapping[str, Iterable[str]], has_dates: bool) -> str:
    """`columns` are by table, all spelled as a query must. It has no JOIN, since `joining` adds those."""
    named = [rf"({_escaped(table)}\.)?{_any(map(_escaped, own))}" for table, own in columns.items()]
    source = f" FROM {_any(map(_escaped, columns))}"
    after = _any([*_AFTER, rf"{source}\)", f"{source} ORDER BY {_ALIAS}"])
    before = [*_BEFORE, *[rf"({_OF_DATES})\(('[^'\"]{{1,20}}', )?", r"EXTRACT\([A-Za-z]{3,8} FROM "] * has_dates]
    first = f"{_any(before)}{{0,4}}{_any([*named, *_VALUES])}{after}*"
    later = f"{_any([*before, *_LATER_BEFORE])}{{0,4}}{_any([*named, *_VALUES, *_LATER_VALUES])}{after}*"
    return f"^SELECT {first}({_any([*_BETWEEN, f'{source} {_CLAUSE} '])}{later})*({source}( LIMIT {_NUMBER})?)?;?$"


def _any(choices: Iterable[str]) -> str:
    return f"({'|'.join(choices)})"


def _escaped(name: str) -> str:
    """Not `re.escape`, since grammar engines refuse an escaped space or hyphen."""
    return re.sub(r"[.^$*+?()[\]{}|\\]", r"\\\g<0>", name)
