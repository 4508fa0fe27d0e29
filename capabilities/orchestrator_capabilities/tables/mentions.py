"""Find the cells whose values a text names."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import islice

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.database import Cell, Database
from orchestrator_capabilities.tables.schema import name_terms, own_terms, table_terms
from orchestrator_capabilities.terms import terms

FEW_VALUES = 60
_ASKS_BY = re.compile(r"\b(?:each|every|per|which|what) $", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    """Words that name a value, and the cells that they could mean."""

    words: str
    cells: list[Cell]
    sure: bool = True
    negated: bool = False
    beside: frozenset[str] = frozenset()
    """The terms of the words on either side, as in 'the album X'."""


def find_mentions(database: Database, goal: str) -> tuple[list[Mention], str]:
    by_phrase: dict[str, list[Cell]] = {}
    for cell in database.cells("phrase <> ' ' AND contains(phrase($text), phrase)", goal):
        by_phrase.setdefault(cell.phrase, []).append(cell)
    mentions, text = [], fold(goal)
    for phrase, cells in by_phrase.items():
        words = r"[a-z]{0,3}\W*".join(map(re.escape, phrase.split()))
        for found in re.finditer(rf"(?<![a-z0-9]){words}(ies|es|s|e|y)?(?![a-z0-9])", text):
            if mention := _judge(database, cells, goal, *found.span()):
                mentions.append(mention)
                text = _blank(text, *found.span()) if mention.sure else text
                break
    known = [wording.GENERIC | table_terms(table) for table in database.tables.values()]
    for found in re.finditer(r"(?<=[\w,] )[A-Z][^\W\d]{2,}( [A-Z]\w+)*", goal):
        is_new = text[found.start()] not in " §" and not any(name_terms(found[0]) <= names for names in known)
        if is_new and found[0].lower() not in wording.MONTHS and (cells := _like(database, found[0])):
            mentions.append(Mention(found[0], cells, negated=is_negated(text[: found.start()])))
            text = _blank(text, *found.span())
    # A value's own noun, in the plural: 'roses' are 'Red Rose' and 'White Rose'.
    for found in islice(re.finditer(r"\b[^\W\d]{3,}s\b", text), 20):
        is_new = not any(name_terms(found[0]) <= names for names in known)
        if is_new and (cells := categories_with(database, "suffix(phrase, phrase($text))", found[0])):
            mentions.append(Mention(found[0], cells, negated=is_negated(text[: found.start()])))
            text = _blank(text, *found.span())
    # Another form of a value's word: 'cancellations' are 'Cancelled'.
    for found in islice(re.finditer(r"\b[^\W\d]{3,}\b", text), 60):
        is_new = not any(name_terms(found[0]) <= names for names in known)
        if is_new and (cells := _same_stem(database, found[0])):
            mentions.append(Mention(found[0], cells, negated=is_negated(text[: found.start()])))
            text = _blank(text, *found.span())
    return mentions, text


def _same_stem(database: Database, word: str) -> list[Cell]:
    alike = [term for group in wording.ALIKE if name_terms(word) & set(group) for term in group]
    columns = ((table, column) for table in database.tables.values() for column in table.columns)
    return [
        Cell(table, column, value, value)
        for table, column in columns
        if column.type == "VARCHAR" and column.distinct <= len(column.samples)
        for value in column.samples
        if any(name_terms(value) == {term} for term in (*terms(word), *alike))
    ]


def _judge(database: Database, cells: list[Cell], goal: str, start: int, end: int) -> Mention | None:
    """Whether words that equal a cell are meant as that value. Any common word is some song's title."""
    words, before, next_word = goal[start:end], goal[:start], "".join(goal[end:].split()[:1])
    found = set(terms(words))
    stressed = before.endswith(("'", '"', "“", "‘")) or (
        words != words.lower() and bool(re.search(r"[\w,:] $", before))
    )
    # The phrases' endings are cut roughly: 'times' is not Tim, though 'German' may be Germany.
    cells = [cell for cell in cells if name_terms(cell.value) == found] or (cells if stressed else [])
    if words.isdigit():
        is_threshold = re.search(rf"({'|'.join(wording.COMPARISONS.values())}|top)\W*$", before.lower())
        cells = [] if is_threshold or wording.YEAR.fullmatch(words) or len(words) < 3 else cells
    elif not found or (len(words) < 3 and words.isascii()):
        cells = [cell for cell in cells if stressed and words != "I" and cell.value == words]
    elif found <= wording.GENERIC or any(found == name_terms(name) for name in database.tables):
        asked = set(terms(goal)) - found
        cells = [cell for cell in cells if own_terms(cell.table, cell.column) & asked - wording.GENERIC]
    elif not stressed:
        cells = [cell for cell in cells if not _names_a_column(words, cell)]
        if _ASKS_BY.search(before) and any(found <= table_terms(table) for table in database.tables.values()):
            # 'In each city' is another table's column, and 'each city bike' is still a value.
            cells = [cell for cell in cells if name_terms(next_word) & table_terms(cell.table)]
    is_distinctive = stressed or len(found) > 1 or words.isdigit()
    sure = [cell for cell in cells if is_distinctive or is_category(cell)]
    beside = name_terms(" ".join([*before.split()[-1:], next_word]))
    return Mention(words, sure or cells, bool(sure), is_negated(before), beside) if cells else None


def _names_a_column(words: str, cell: Cell) -> bool:
    """Rather than this cell. But 'open' is a status, even beside a column `opened`."""
    names = " ".join(column.name for column in cell.table.columns).lower()
    is_exact = words.lower() == cell.value.lower() and words.lower() not in re.split("[ _]", names)
    return name_terms(words) <= table_terms(cell.table) and not is_exact


def _like(database: Database, name: str) -> list[Cell]:
    """Cells for a proper name that none equals: a part of one, a misspelling, or what its initials abbreviate."""
    initials = "".join(word[0] for word in name.split())
    close = "jaro_winkler_similarity(phrase, phrase($text)) > 0.93"
    return (
        database.cells("contains(phrase, phrase($text))", name, order="length(phrase)", limit=30)
        or database.cells(close, name, limit=10)
        or (database.cells("regexp_full_match(value, $text || '[A-Z]?')", initials) if len(initials) > 1 else [])
    )


def categories_with(database: Database, condition: str, word: str) -> list[Cell]:
    found = database.cells(condition, word, order="length(phrase)")
    return [cell for cell in found if is_category(cell) and len(cell.phrase.split()) in (2, 3)]


def is_category(cell: Cell) -> bool:
    return cell.column.distinct <= max(FEW_VALUES, min(cell.table.rows // 10, 500))


def is_negated(before: str) -> bool:
    return bool(wording.NEGATION.search(before.lower()))


def fold(text: str) -> str:
    """Lower case and unaccented, with every character still in its place."""
    return "".join(char if char > "\u2e7f" else unicodedata.normalize("NFD", char.lower())[0] for char in text)


def _blank(text: str, start: int, end: int) -> str:
    return text[:start] + "§".rjust(end - start) + text[end:]
