"""Find the tables, columns and cells that a goal speaks of."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import lru_cache

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.database import Cell, Database
from orchestrator_capabilities.tables.links import Path, reachable
from orchestrator_capabilities.tables.schema import Column, Table
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus

YEAR = re.compile(r"\b(?:19|20)\d\d\b")
FEW_VALUES = 60
JOIN_COST = 0.15


@dataclass(frozen=True)
class Mention:
    """Words that name a value, and the cells that they could mean."""

    words: str
    cells: list[Cell]
    sure: bool = True
    negated: bool = False


@dataclass
class Scope:
    """One table whose rows the goal is about, and what is joined to it."""

    root: Table
    paths: dict[str, Path]
    """To every table that could be joined."""
    tables: list[Table]
    """Those that the goal needs, the root first."""
    text: str
    """The goal in lower case, with the named values blanked, so that 'Greatest Hits' asks for no maximum."""
    mentions: list[Mention] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)
    score: float = 0


@lru_cache(maxsize=65_536)
def name_terms(name: str) -> frozenset[str]:
    return frozenset(terms(name))


def own_terms(table: Table, column: Column) -> frozenset[str]:
    """What tells a column from the others of its table."""
    return name_terms(column.name) - name_terms(table.name) - {"id"}


def is_measure(column: Column) -> bool:
    is_label = name_terms(column.name) & {"year", "month", "zip", "phone", "postal"}
    return column.is_number and not (column.is_id or column.primary or is_label)


def is_period(column: Column) -> bool:
    return column.is_date or (column.is_number and "year" in name_terms(column.name))


def find_scopes(database: Database, focus: Focus) -> list[Scope]:
    """One for each table, best first."""
    mentions, text = _mentions(database, focus.goal)
    if focus.facts and wording.REFERS_BACK.search(text):
        named = {id(cell.column) for mention in mentions for cell in mention.cells}
        earlier = _mentions(database, " " + "\n".join(fact.rpartition("? ")[2] for fact in focus.facts))[0]
        mentions += [m for m in earlier if m.sure and not any(id(cell.column) in named for cell in m.cells)]
    scopes = [_scope(database, table, text, mentions) for table in database.tables.values()]
    scopes.sort(key=lambda scope: -scope.score)
    if scopes:
        _add_partial_mentions(database, scopes[0])
        scopes[0].matched = [term for term in dict.fromkeys(terms(focus.goal)) if term in scopes[0].matched]
    return scopes


def _fold(text: str) -> str:
    """Lower case and unaccented, with every character still in its place."""
    return "".join(char if char > "\u2e7f" else unicodedata.normalize("NFD", char.lower())[0] for char in text)


def _mentions(database: Database, goal: str) -> tuple[list[Mention], str]:
    by_phrase: dict[str, list[Cell]] = {}
    for cell in database.cells("phrase <> ' ' AND contains(phrase($text), phrase)", goal):
        by_phrase.setdefault(cell.phrase, []).append(cell)
    mentions, text = [], _fold(goal)
    for phrase, cells in by_phrase.items():
        words = r"[a-z]{0,3}\W*".join(map(re.escape, phrase.split()))
        for found in re.finditer(rf"(?<![a-z0-9]){words}(ies|es|s|e|y)?(?![a-z0-9])", text):
            if mention := _judge(database, cells, goal, *found.span()):
                mentions.append(mention)
                text = _blank(text, *found.span()) if mention.sure else text
                break
    known = [wording.GENERIC | _table_terms(table) for table in database.tables.values()]
    for found in re.finditer(r"(?<=[\w,] )[A-Z][^\W\d]{2,}( [A-Z]\w+)*", goal):
        is_new = text[found.start()] not in " §" and not any(name_terms(found[0]) <= names for names in known)
        if is_new and found[0].lower() not in wording.MONTHS and (cells := _like(database, found[0])):
            mentions.append(Mention(found[0], cells, negated=bool(wording.NEGATION.search(text[: found.start()]))))
            text = _blank(text, *found.span())
    return mentions, text


def _blank(text: str, start: int, end: int) -> str:
    return text[:start] + "§".rjust(end - start) + text[end:]


def _judge(database: Database, cells: list[Cell], goal: str, start: int, end: int) -> Mention | None:
    """Whether words that equal a cell are meant as that value. Any common word is some song's title."""
    words, before = goal[start:end], goal[:start]
    found = set(terms(words))
    stressed = before.endswith(("'", '"', "“", "‘")) or (
        words != words.lower() and bool(re.search(r"[\w,:] $", before))
    )
    if words.isdigit():
        is_threshold = re.search(rf"({'|'.join(wording.COMPARISONS.values())}|top)\W*$", before.lower())
        cells = [] if is_threshold or YEAR.fullmatch(words) or len(words) < 3 else cells
    elif not found or (len(words) < 3 and words.isascii()):
        cells = [cell for cell in cells if stressed and words != "I" and cell.value == words]
    elif found <= wording.GENERIC or any(found == name_terms(name) for name in database.tables):
        asked = set(terms(goal)) - found
        cells = [cell for cell in cells if own_terms(cell.table, cell.column) & asked - wording.GENERIC]
    elif not stressed:
        cells = [cell for cell in cells if not found <= _table_terms(cell.table)]
    is_distinctive = stressed or len(found) > 1 or words.isdigit()
    sure = [cell for cell in cells if is_distinctive or _is_category(cell)]
    negated = bool(wording.NEGATION.search(before.lower()))
    return Mention(words, sure or cells, bool(sure), negated) if cells else None


def _is_category(cell: Cell) -> bool:
    return cell.column.distinct <= max(FEW_VALUES, min(cell.table.rows // 10, 500))


def _like(database: Database, name: str) -> list[Cell]:
    """Cells for a proper name that none equals: a part of one, a misspelling, or what its initials abbreviate."""
    initials = "".join(word[0] for word in name.split())
    close = "jaro_winkler_similarity(phrase, phrase($text)) > 0.93"
    return (
        database.cells("contains(phrase, phrase($text))", name, order="length(phrase)", limit=30)
        or database.cells(close, name, limit=10)
        or (database.cells("regexp_full_match(value, $text || '[A-Z]?')", initials) if len(initials) > 1 else [])
    )


def _table_terms(table: Table) -> frozenset[str]:
    return name_terms(table.name).union(*(name_terms(column.name) for column in table.columns))


def _evidence(table: Table, text: str, mentions: list[Mention]) -> dict[str, float]:
    """How firmly the table accounts for each term of the goal, and for what the goal implies."""
    asked, entity = name_terms(text), name_terms(table.name)
    weights = [(term, 1.2 if entity <= asked else 0.4) for term in entity & asked]
    for column in table.columns:
        own = own_terms(table, column)
        share = len(own & asked) / len(own) if own else 0
        weight = 0.3 if column.references else 0.5 + 0.4 * share
        weights += [(term, 0.1 if term in wording.GENERIC else weight) for term in own & asked]
        if is_period(column):
            weights += [(year, 0.7) for year in YEAR.findall(text)]
    for mention in mentions:
        for cell in (cell for cell in mention.cells if cell.table is table):
            is_named = own_terms(table, cell.column) & asked or entity <= asked
            weight = 1 + 0.1 * _is_category(cell) + 0.1 * bool(is_named) if mention.sure else 0.1
            weights.append((f"={mention.words}", weight))
    return dict(sorted(weights, key=lambda pair: pair[1]))


def _scope(database: Database, root: Table, text: str, mentions: list[Mention]) -> Scope:
    paths = reachable(root, database.tables)
    best: dict[str, tuple[float, Table]] = {}
    for name, path in paths.items():
        for key, weight in _evidence(database.tables[name], text, mentions).items():
            if (weight := weight - JOIN_COST * len(path)) > best.get(key, (0, root))[0]:
                best[key] = (weight, database.tables[name])
    needed = {table.name for _, table in best.values()}
    scope = Scope(root, paths, [root, *(database.tables[name] for name in paths if name in needed - {root.name})], text)
    scope.score = sum(weight for weight, _ in best.values())
    if scope.score:
        scope.score += _measure_bonus(root, text)
    scope.matched = [key for key in best if not key.startswith("=")]
    for mention in mentions:
        if place := best.get(f"={mention.words}"):
            scope.mentions.append(replace(mention, cells=[cell for cell in mention.cells if cell.table is place[1]]))
            scope.matched += terms(mention.words) if mention.sure else []
    return scope


def _measure_bonus(root: Table, text: str) -> float:
    """'What did customers in Peru spend?' is about invoices, which it never names."""
    held = frozenset().union(*(name_terms(column.name) for column in root.columns if is_measure(column)))
    is_priced_quantity = held & wording.QUANTITY and any(column.references for column in root.columns)
    if any(words.search(text) and held & kind for words, kind in wording.IMPLIED_COLUMNS):
        return 0.65
    if wording.MONEY.search(text) and is_priced_quantity:
        return 0.6
    return 0.35 if held and (wording.SUM.search(text) or wording.AVERAGE.search(text)) else 0


def _add_partial_mentions(database: Database, scope: Scope) -> None:
    """'Laptops' means 'Laptop Pro' and 'Laptop Air', but only in a table that the goal is plainly about."""
    spare = name_terms(scope.text) - set(scope.matched) - wording.GENERIC
    words = [word for word in dict.fromkeys(re.findall(r"[^\W\d]{4,}", scope.text)) if name_terms(word) & spare]
    for word in words[:8] if scope.score > 0.5 else []:
        cells = [
            cell
            for cell in database.cells("contains(phrase, phrase($text))", word, order="length(phrase)")
            if any(cell.table is table for table in scope.tables)
            and _is_category(cell)
            and len(cell.phrase.split()) in (2, 3)
        ]
        if cells:
            scope.mentions.append(
                Mention(word, cells, negated=bool(wording.NEGATION.search(scope.text.split(word)[0])))
            )
            scope.matched += terms(word)
