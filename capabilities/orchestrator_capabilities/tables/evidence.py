"""Find the cells that a text names, and the tables that matter to it. It goes by shared words, and by meaning."""

from collections import Counter
from dataclasses import dataclass

from orchestrator_capabilities.tables.database import Cell, TableDatabase
from orchestrator_capabilities.tables.links import neighbours, path
from orchestrator_capabilities.tables.schema import Column, Table, name_terms, table_terms
from orchestrator_capabilities.text.meaning import CLOSE, Meaning, fuse
from orchestrator_capabilities.text.terms import words

_FEW_VALUES = 60
_MAX_WORDS = 30
_WEAK = 0.3
_SURE = 0.5


@dataclass(frozen=True)
class TableEvidence:
    needed: list[Table]
    """The fewest that account for the text's words, with those that join them."""
    near: list[Table]
    """Those that join them or share a word or a meaning, the likeliest first. All, if none is needed."""
    rest: list[Table]
    cells: list[Cell]
    """The surest first."""
    sure: list[Cell]
    """Those of them that the text holds whole, by no accident."""
    chance: list[Cell]
    """Those of them that share only a common word with the text, among many values or many words."""
    matched: list[str]
    """The text's terms that the first two needed tables account for."""


def find_evidence(database: TableDatabase, text: str, meaning: Meaning, shown: int) -> TableEvidence:
    cells = _named_cells(database, text)
    asked = name_terms(text)
    held = {name: _held(table, asked, cells) for name, table in database.tables.items()}
    holders = Counter(term for terms in held.values() for term in terms)
    graph = neighbours(database.tables)
    needed = [name for name, table in database.tables.items() if _is_asked_for_anyway(table, text)]

    def gain(name: str) -> float:
        """What the table adds to those chosen. A word that many tables hold says less."""
        added = {
            term: weight - max((held[n].get(term, 0) for n in needed), default=0) for term, weight in held[name].items()
        }
        return sum(max(weight, 0) / holders[term] ** 0.25 for term, weight in added.items())

    about = {name: f"{name} {t.comment}: {', '.join(c.name for c in t.columns)}" for name, t in database.tables.items()}
    close = meaning.closeness(text, about, shown)
    scores = fuse({name: gain(name) for name in held}, close)
    ranked = sorted(held, key=lambda name: (-scores[name], not database.tables[name].attached))
    candidates = [name for name in ranked if held[name] and not database.tables[name].outranked_by]
    while candidates and gain(best := max(candidates, key=gain)) >= (_SURE if needed else 0):
        needed += [name for name in path(graph, needed, best) if name not in needed]
        candidates = [name for name in candidates if name not in needed]
    beside = {name for chosen in needed for name in graph[chosen]} | {n for n in close if close[n] >= CLOSE}
    near = [name for name in ranked if name not in needed and (name in beside or held[name] or not needed)]
    if needed and all(database.tables[name].attached for name in needed):
        near = [name for name in near if database.tables[name].attached]
    rest = [name for name in ranked if name not in needed and name not in near]
    return TableEvidence(
        [database.tables[name] for name in needed],
        [database.tables[name] for name in near],
        [database.tables[name] for name in rest],
        [cell for cell, weight in cells if weight >= _SURE or cell.table.name in needed],
        [cell for cell, weight in cells if weight > _SURE],
        [cell for cell, weight in cells if weight < _SURE and _says_more(cell, asked)],
        sorted({term for name in needed[:2] for term, weight in held[name].items() if weight >= _SURE}),
    )


def likeliest_columns(table: Table, text: str, meaning: Meaning, shown: int) -> list[Column]:
    """As many as are shown, in the table's order. Keys to other tables are always among them."""
    columns, asked = dict(enumerate(table.columns)), name_terms(text)
    close = meaning.closeness(text, {at: f"{c.name.replace('_', ' ')} {c.comment}" for at, c in columns.items()}, shown)
    scores = fuse({at: len(name_terms(column.name) & asked) for at, column in columns.items()}, close)
    return [columns[at] for at in sorted(sorted(scores, key=lambda at: not columns[at].references)[:shown])]


def _is_asked_for_anyway(table: Table, text: str) -> bool:
    """An attachment comes before it, and yet the text names its own file."""
    rest = text.casefold().replace(table.outranked_by.casefold(), " ") if table.outranked_by else ""
    return table.file.casefold() in rest


def _held(table: Table, asked: frozenset[str], cells: list[tuple[Cell, float]]) -> dict[str, float]:
    """How firmly the table accounts for each term."""
    names = [(name_terms(table.name), 1.5)]
    names += [(name_terms(column.name), _WEAK if column.references else 1) for column in table.columns]
    weights = [(term, weight * len(own & asked) / len(own)) for own, weight in names for term in own & asked]
    weights += [
        (term, weight) for cell, weight in cells if cell.table is table for term in name_terms(cell.value) & asked
    ]
    return dict(sorted(weights, key=lambda pair: pair[1]))


def _named_cells(database: TableDatabase, text: str) -> list[tuple[Cell, float]]:
    """Those that the text holds whole, and then those that hold one of its other words. Each with how sure that is."""
    in_names = frozenset().union(*map(table_terms, database.tables.values()))
    found = database.cells("phrase <> ' ' AND contains(phrase($text), phrase)", text)
    whole = [
        (cell, 1.0 if _is_telling(cell, text) else _WEAK)
        for cell in found
        if name_terms(cell.value) and not any(cell.phrase in other.phrase != cell.phrase for other in found)
    ]
    spare = name_terms(text).difference(in_names, *(name_terms(cell.value) for cell, _ in whole))
    others = [word for word in dict.fromkeys(words(text)) if name_terms(word) & spare and not word.isdigit()]
    partly = []
    for word in others[:_MAX_WORDS]:
        holding = database.cells("contains(phrase, phrase($text))", word, order="length(phrase)", limit=3)
        is_a_name = not word.islower() and not (word.istitle() and text.startswith(word))
        partly += [(cell, _SURE if word in cell.value and is_a_name else _WEAK) for cell in holding]
    return sorted([*whole, *partly], key=lambda pair: -pair[1])


def _is_telling(cell: Cell, text: str) -> bool:
    """Any common word is some song's title. A category, a longer phrase, or the very spelling is no accident."""
    return _is_a_category(cell) or len(name_terms(cell.value)) > 1 or cell.value in text[1:]


def _says_more(cell: Cell, asked: frozenset[str]) -> bool:
    """Than a short name could stand for. In a small table every column has few values, even one of remarks."""
    return len(name_terms(cell.value) - asked) > (2 if _is_a_category(cell) else 0)


def _is_a_category(cell: Cell) -> bool:
    return cell.column.distinct <= max(_FEW_VALUES, min(cell.table.rows // 10, 500))
