"""Choose the tables that a goal is about."""

import re
from dataclasses import dataclass, field, replace

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.database import Database
from orchestrator_capabilities.tables.links import Path, reachable
from orchestrator_capabilities.tables.mentions import Mention, categories_with, find_mentions, is_category, is_negated
from orchestrator_capabilities.tables.schema import Table, is_measure, is_period, name_terms, own_terms
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus

JOIN_COST = 0.15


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


def find_scopes(database: Database, focus: Focus) -> list[Scope]:
    """One for each table, best first."""
    mentions, text = find_mentions(database, focus.goal)
    if focus.facts and wording.REFERS_BACK.search(text):
        named = {id(cell.column) for mention in mentions for cell in mention.cells}
        results = (re.split("[?:] ", fact, maxsplit=1)[-1] for fact in focus.facts)
        earlier, _ = find_mentions(database, ", ".join(["known", *results]))
        mentions += [m for m in earlier if m.sure and not any(id(cell.column) in named for cell in m.cells)]
    scopes = [_scope(database, table, text, mentions) for table in database.tables.values()]
    scopes.sort(key=lambda scope: -scope.score)
    if scopes:
        _add_partial_mentions(database, scopes[0])
        scopes[0].matched = [term for term in dict.fromkeys(terms(focus.goal)) if term in scopes[0].matched]
    return scopes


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
            weights += [(year, 0.7) for year in wording.YEAR.findall(text)]
    for mention in mentions:
        for cell in (cell for cell in mention.cells if cell.table is table):
            names = own_terms(table, cell.column) | entity
            clues = 0.1 * is_category(cell) + 0.1 * bool(names & asked) + 0.3 * bool(names & mention.beside)
            weight = 1 + clues if mention.sure else 0.1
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
    names = [name_terms(column.name) for column in root.columns if is_measure(column)]
    # A unit price is no quantity of units.
    held = frozenset().union(*(name - wording.QUANTITY if name & wording.PRICE else name for name in names))
    is_priced_quantity = held & wording.QUANTITY and any(column.references for column in root.columns)
    if held & name_terms(text) - wording.GENERIC - name_terms(root.name):
        return 0.7
    if any(words.search(text) and held & kind for words, kind in wording.IMPLIED_COLUMNS):
        return 0.65
    if wording.MONEY.search(text):
        has_nothing_to_add = not held and wording.SUM.search(text) and not wording.COUNT.search(text)
        return 0.6 if is_priced_quantity else -0.2 if has_nothing_to_add else 0
    return 0.35 if held and (wording.SUM.search(text) or wording.AVERAGE.search(text)) else 0


def _add_partial_mentions(database: Database, scope: Scope) -> None:
    """'Laptops' means 'Laptop Pro' and 'Laptop Air', but only in a table that the goal is plainly about."""
    spare = name_terms(scope.text) - set(scope.matched) - wording.GENERIC
    words = [word for word in dict.fromkeys(re.findall(r"[^\W\d]{4,}", scope.text)) if name_terms(word) & spare]
    for word in words[:8] if scope.score > 0.5 else []:
        cells = categories_with(database, "contains(phrase, phrase($text))", word)
        cells = [cell for cell in cells if cell.table in scope.tables]
        if cells:
            scope.mentions.append(Mention(word, cells, negated=is_negated(scope.text.split(word)[0])))
            scope.matched += terms(word)
