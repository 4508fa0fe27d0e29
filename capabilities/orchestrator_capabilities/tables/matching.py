"""Choose the tables that a goal is about."""

import re
from dataclasses import dataclass, field, replace

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.database import Database
from orchestrator_capabilities.tables.links import Path, reachable
from orchestrator_capabilities.tables.mentions import Mention, categories_with, find_mentions, is_category, is_negated
from orchestrator_capabilities.tables.schema import Table, is_measure, is_named, is_period, name_terms, own_terms
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.rendering import question_and_answer

JOIN_COST = 0.15
SAME_ROWS = 0.6
SURE = 0.5
_MONTH = re.compile(rf"\b(?:{wording.MONTHS.replace(' ', '|')}) \d{{4}}")


@dataclass
class Scope:
    """One table whose rows the goal is about, and what is joined to it."""

    root: Table
    paths: dict[str, Path]
    """To every table that could be joined."""
    tables: list[Table]
    """Those that the goal needs, the root first."""
    goal: str
    text: str
    """The goal in lower case, with the named values blanked, so that 'Greatest Hits' asks for no maximum."""
    mentions: list[Mention] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)
    score: float = 0
    left_out: list[str] = field(default_factory=list)
    """Values that the goal names, and that are in none of its tables."""
    is_adrift: bool = False
    """It leans on goals about tables that it can't be joined to."""
    earlier: list["Scope"] = field(default_factory=list)
    """Of the goals that this one leans on. Their conditions hold here too."""

    @property
    def names_rows(self) -> bool:
        """Whether the goal says which rows it is about, and not only which of their columns."""
        asked = name_terms(self.text)
        counted = re.search(r"how many (\w+)", self.text)
        measures = (name_terms(column.name) for column in self.root.columns if is_measure(column))
        has_own_noun = counted and (name_terms(counted[1]) & set(self.matched)).difference(*measures)
        return bool(has_own_noun) or any(m.sure for m in self.mentions) or any(is_named(t, asked) for t in self.tables)


def find_scopes(database: Database, focus: Focus) -> list[Scope]:
    """One for each table, best first."""
    goal = re.sub(r"\bmore (?:of \w+ )?(.{1,40}?) than any(?:one|body| other).*", r"the most \1", focus.goal)
    focus = focus.model_copy(update={"goal": wording.ASIDES.sub("", goal)})
    mentions, text = find_mentions(database, focus.goal)
    text, reworded = _in_the_tables_words(database, text)
    scopes = _ranked(database, focus.goal, text, mentions)
    is_whole = scopes and scopes[0].names_rows and any(words.search(text) for words in wording.FIGURES)
    if scopes and focus.facts and (wording.REFERS_BACK.search(text) or not is_whole):
        scopes = _leaning(database, focus, text, mentions)
    if scopes:
        _add_partial_mentions(database, scopes[0])
        scopes[0].matched = [
            term for term in dict.fromkeys(terms(focus.goal)) if reworded.get(term, term) in scopes[0].matched
        ]
    return scopes


def _in_the_tables_words(database: Database, text: str) -> tuple[str, dict[str, str]]:
    """With "client" as `customer`, and "destination" as `dest`, where that is what the tables say. And each change."""
    names = " ".join(name for t in database.tables.values() for name in (t.name, *(c.name for c in t.columns)))
    known = {term: word for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", names) for term in terms(word)}
    changes: dict[str, str] = {}
    if {"employe", "staff", "worker"} & known.keys():
        text = re.sub(r"\bheadcounts?\b", "count of employees", text)

    def reword(word: re.Match[str]) -> str:
        for term in name_terms(word[0]) - known.keys() - wording.GENERIC - (wording.IDLE - {"peopl"}):
            alike = [other for group in wording.ALIKE if term in group for other in group]
            alike += [f"{term}er", f"{term}or"] * text.startswith(f"who {word[0]}")  # "who supplies" and `supplier`
            alike += [word[0][:length] for length in range(len(word[0]) - 4, 3, -1)]
            if meant := next((other for other in alike if other in known), None):
                changes[term] = meant
                return str(known[meant].lower())
        return word[0]

    return re.sub(r"[a-z]{3,}", reword, text), changes


def _ranked(database: Database, goal: str, text: str, mentions: list[Mention]) -> list[Scope]:
    scopes = [_scope(database, table, goal, text, mentions) for table in database.tables.values()]
    return sorted(scopes, key=lambda scope: -scope.score)


def _leaning(database: Database, focus: Focus, text: str, mentions: list[Mention]) -> list[Scope]:
    """ "How many of those are late?" is about the rows that earlier goals picked, or the one that they found."""
    questions, results = zip(*(question_and_answer(fact) for fact in focus.facts), strict=True)
    named = {id(cell.column) for mention in mentions for cell in mention.cells}
    found, _ = find_mentions(
        database, ", ".join(["known", *(re.sub(r"\S+: ", "", result) for result in results if len(result) < 200)])
    )
    scopes = _ranked(
        database,
        focus.goal,
        text,
        mentions + [m for m in found if m.sure and not any(id(c.column) in named for c in m.cells)],
    )
    earlier = [find_scopes(database, Focus(goal=question))[0] for question in questions]
    earlier = [scope for scope in earlier if scope.score >= SURE]
    for scope in scopes:
        scope.earlier = [each for each in earlier if each.root.name in scope.paths]
        scope.is_adrift = bool(earlier and not scope.earlier and not scope.mentions)
        scope.tables += [
            t for each in scope.earlier for t in each.tables if t not in scope.tables and t.name in scope.paths
        ]
        scope.score += max(
            (SAME_ROWS if each.root is scope.root else SAME_ROWS / 2 for each in scope.earlier), default=0
        )
    return sorted(scopes, key=lambda scope: -scope.score)


def _evidence(table: Table, text: str, mentions: list[Mention]) -> dict[str, float]:
    """How firmly the table accounts for each term of the goal, and for what the goal implies."""
    asked, entity = name_terms(text), name_terms(table.name)
    weights = [(term, 1.2 if is_named(table, asked) else 0.4) for term in entity & asked]
    for column in table.columns:
        own = own_terms(table, column)
        share = len(own & asked) / len(own) if own else 0
        weight = 0.3 if column.references else 0.5 + 0.4 * share
        vague = wording.GENERIC | (wording.IDLE if share < 1 and column.is_date else set())  # "we run" and `run_date`
        weights += [(term, 0.1 if term in vague else weight) for term in own & asked]
        if is_period(column) and (column.is_date or not _MONTH.search(text)):
            weights += [(year, 0.7) for year in wording.YEAR.findall(text)]
    for mention in mentions:
        for cell in (cell for cell in mention.cells if cell.table is table):
            names = own_terms(table, cell.column) | entity
            clues = 0.1 * is_category(cell) + 0.1 * bool(names & asked) + 0.3 * bool(names & mention.beside)
            weight = 1 + clues if mention.sure else 0.1
            weights.append((f"={mention.words}", weight))
    return dict(sorted(weights, key=lambda pair: pair[1]))


def _scope(database: Database, root: Table, goal: str, text: str, mentions: list[Mention]) -> Scope:
    paths = reachable(root, database.tables)
    best: dict[str, tuple[float, Table]] = {}
    for name, path in paths.items():
        for key, weight in _evidence(database.tables[name], text, mentions).items():
            if (weight := weight - JOIN_COST * len(path)) > best.get(key, (0, root))[0]:
                best[key] = (weight, database.tables[name])
    needed = {table.name for _, table in best.values()}
    scope = Scope(
        root, paths, [root, *(database.tables[name] for name in paths if name in needed - {root.name})], goal, text
    )
    scope.score = sum(weight for weight, _ in best.values())
    if scope.score:
        scope.score += _measure_bonus(root, text) + _counting_bonus(root, text, mentions)
    scope.matched = [key for key in best if not key.startswith("=")]
    for mention in mentions:
        if place := best.get(f"={mention.words}"):
            scope.mentions.append(replace(mention, cells=[cell for cell in mention.cells if cell.table is place[1]]))
            scope.matched += terms(mention.words) if mention.sure else []
        elif mention.sure and mention.words in goal:
            scope.left_out.append(mention.words)
    return scope


def _counting_bonus(root: Table, text: str, mentions: list[Mention]) -> float:
    """What is counted is the rows: "most vehicles" is about vehicles, and "how many SUVs" not about their classes."""
    counted = re.search(r"\b(?:most|fewest|count of) (\w+)|how many \w+[^s\W] (\w+s)\b", text)
    if counted and is_named(root, name_terms(counted[1] or counted[2])):
        return 0.8
    is_one_row = any(cell.table is root and cell.column.unique for m in mentions if m.sure for cell in m.cells)
    has_quantity = any(is_measure(column) and name_terms(column.name) & wording.QUANTITY for column in root.columns)
    return -0.4 if is_one_row and not has_quantity and re.search(r"(?:how many|number of|count)\s+§", text) else 0


def _measure_bonus(root: Table, text: str) -> float:
    """'What did customers in Peru spend?' is about invoices, which it never names."""
    names = [name_terms(column.name) for column in root.columns if is_measure(column)]
    # A unit price is no quantity of units.
    held = frozenset().union(*(name - wording.QUANTITY if name & wording.PRICE else name for name in names))
    is_priced_quantity = held & wording.QUANTITY and any(column.references for column in root.columns)
    if held & name_terms(text) - wording.GENERIC - name_terms(root.name):
        return 1
    if any(words.search(text) and held & kind for words, kind in wording.IMPLIED_COLUMNS):
        # `amount` is what was paid, and `target_amount` only what was hoped for.
        return 0.65 + 0.3 * any(name <= wording.AMOUNT for name in names if wording.MONEY.search(text))
    if wording.MONEY.search(text):
        has_nothing_to_add = not held and wording.SUM.search(text) and not wording.COUNT.search(text)
        return 0.6 if is_priced_quantity else -0.2 if has_nothing_to_add else 0
    return 0.35 if held and (wording.SUM.search(text) or wording.AVERAGE.search(text)) else 0


def _add_partial_mentions(database: Database, scope: Scope) -> None:
    """'Laptops' means 'Laptop Pro' and 'Laptop Air', but only in a table that the goal is plainly about."""
    spare = name_terms(scope.text) - set(scope.matched) - wording.GENERIC
    words = [word for word in dict.fromkeys(re.findall(r"[^\W\d]{4,}", scope.text)) if name_terms(word) & spare]
    words = [word for word in words if not word.endswith(("ed", "ing"))]
    for word in words[:8] if scope.score > SURE else []:
        cells = categories_with(database, "contains(phrase, phrase($text))", word)
        cells = [cell for cell in cells if cell.table in scope.tables]
        if cells:
            scope.mentions.append(Mention(word, cells, negated=is_negated(scope.text.split(word)[0])))
            scope.matched += terms(word)
