"""Whether a goal says something that its queries take no account of, so that they may answer another question.

Most words that match no table say nothing new ("how many have we *logged*?"). One that matters stands before the rows'
noun ("*overseas* students"), or names what is asked for, or is all that could have narrowed or chosen the query.
"""

import re

from orchestrator_capabilities.tables import periods, wording
from orchestrator_capabilities.tables.database import Database
from orchestrator_capabilities.tables.fields import Fields
from orchestrator_capabilities.tables.filters import Filters
from orchestrator_capabilities.tables.schema import is_period, name_terms, table_terms
from orchestrator_capabilities.tables.shapes import Shape


def doubt_about(database: Database, fields: Fields, filters: Filters, shapes: list[Shape]) -> str:
    if fields.scope.is_adrift:
        return "the query is not about the rows of the earlier question"
    text, select = filters.text, shapes[0].select
    selected = [field for field in fields.all if re.search(rf"\b{re.escape(field.sql)}\b", select)]
    asks_for_rows = wording.WHICH.search(text) and (fields.subject(text) or re.search("which (of|one)", text))
    if select.startswith("DISTINCT") and all(f.column.is_id for f in selected) and not asks_for_rows:
        return "the query only lists the rows' ids"
    measures = [field for field in selected if field in fields.measures]
    is_usual = any(field.is_price or field.terms & (wording.AMOUNT | wording.QUANTITY) for field in measures)
    is_meant = is_usual or fields.named(text, measures) or wording.COUNT.search(text)
    if 0 < len(measures) < len(fields.measures) and not is_meant:
        return f"the question does not name {measures[0].column.name}"
    extreme = wording.HIGH.search(text) or wording.LOW.search(text)
    if extreme and measures and _is_of_a_kind(extreme[0]) and not fields.named(text, measures):
        return f"“{extreme[0]}” may not be about {measures[0].column.name}"
    unread = fields.scope.left_out + _unused(fields, filters, shapes) + _unread(database, fields, filters, shapes)
    return f"the query takes no account of “{', '.join(unread)}”" if unread else ""


def _is_of_a_kind(superlative: str) -> bool:
    """ "Heaviest" can only be about a weight, where "highest" could be about anything."""
    return any(words.search(superlative) for words, _ in wording.IMPLIED_COLUMNS)


def _unused(fields: Fields, filters: Filters, shapes: list[Shape]) -> list[str]:
    """Columns that a count of all the rows names, and then does nothing with: "loans that went overdue"."""
    if filters.required or shapes != [Shape("COUNT(*)")]:
        return []
    nouns = wording.GENERIC.union(wording.IDLE, *(name_terms(table.name) for table in fields.tables))
    columns = frozenset().union(*(f.terms for f in fields.measures)) - nouns
    return [word for word in re.findall(r"\w+", filters.text) if name_terms(word) & columns]


def _unread(database: Database, fields: Fields, filters: Filters, shapes: list[Shape]) -> list[str]:
    nouns = frozenset().union(*(name_terms(table.name) for table in fields.tables))
    read = wording.GENERIC.union(wording.IDLE, fields.scope.matched, filters.units, *map(table_terms, fields.tables))
    elsewhere = frozenset().union(*map(table_terms, database.tables.values()))
    text = re.sub(r"\bday\b", "§", filters.text) if " AS period" in shapes[0].select else filters.text
    for understood in wording.UNDERSTOOD:
        text = understood.sub("§", text)
    is_ranking = "LIMIT" in shapes[0].ending
    is_of_all_rows = not (filters.required or is_ranking)

    added = [field for field in fields.measures if field.sql in shapes[0].select]
    is_guessed = bool(added) and not any(field.terms & name_terms(filters.text) - wording.GENERIC for field in added)

    def matters(word: re.Match[str]) -> bool:
        before, after = text[: word.start()], text[word.end() :]
        following = re.match(r"[ -](\w+)", after)
        if following and name_terms(following[1]) & nouns and not re.search(r"\bwe(?:'ve| have)? $", before):
            return not is_ranking or not word[0].endswith(("ed", "s"))
        if re.search(r"\bwe(?:'ve| have)? $", before) or len(word[0]) < 3:
            return False
        if before.endswith("  § ") and word[0].endswith("s"):  # the noun of a value, as in "Gold members"
            return False
        if shapes[0].select.startswith("DISTINCT") and not re.search("which|list|name", text):
            return True
        if is_guessed and following and name_terms(following[1]) - read:  # "costume allowance" is some other measure
            return True
        is_asked_for = re.search(r"\b(?:which|what) $", before)
        return bool(
            is_asked_for or is_of_all_rows or name_terms(word[0]) <= elsewhere or len({s.select for s in shapes}) > 1
        )

    words = (word for word in re.finditer(r"[^\W\d_]+", text) if name_terms(word[0]) - read)
    limits = re.findall(rf"\b(?:{'|'.join(wording.COMPARISONS.values())}) (?:an? |[$€£¥])?\d+", text)
    limits += periods.UNREAD.findall(text) if any(is_period(field.column) for field in fields.all) else []
    return list(dict.fromkeys([*(word[0] for word in words if matters(word)), *limits]))
