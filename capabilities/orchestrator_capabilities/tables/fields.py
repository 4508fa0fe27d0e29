"""The columns of a scope, as a query would write them and as a goal names them."""

import re
from dataclasses import dataclass
from itertools import pairwise

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.database import Database
from orchestrator_capabilities.tables.matching import Scope
from orchestrator_capabilities.tables.schema import Column, Table, is_about, is_measure, is_named, name_terms, own_terms
from orchestrator_capabilities.terms import terms


@dataclass(frozen=True, eq=False)
class Field:
    table: Table
    column: Column
    sql: str

    @property
    def terms(self) -> frozenset[str]:
        return own_terms(self.table, self.column)

    @property
    def is_price(self) -> bool:
        is_hourly = "hourly" in self.column.name.lower()  # whose stem is that of "hours"
        return is_hourly or bool(
            self.terms & wording.PRICE or ("unit" in self.terms and self.terms & {"valu", "worth"})
        )


class Fields:
    def __init__(self, database: Database, scope: Scope) -> None:
        self.scope, self._database = scope, database
        self.tables = self._joined([*scope.tables, *self._price_list()])
        names = [column.name.lower() for table in self.tables for column in table.columns]
        spell = database.spell
        self.all = [
            Field(table, c, f"{spell(table.name)}." * (names.count(c.name.lower()) > 1) + spell(c.name))
            for table in self.tables
            for c in table.columns
        ]
        self.measures = [field for field in self.all if is_measure(field.column)]

    def of(self, column: Column) -> Field:
        return next(field for field in self.all if field.column is column)

    def source(self) -> str:
        """The FROM clause."""
        spell = self._database.spell
        clause = f"FROM {spell(self.scope.root.name)}"
        for table in self.tables[1:]:
            holder, key = self.scope.paths[table.name][-1]
            target = f"{spell(table.name)}.{spell(key.references[1] if key.references else '')}"
            clause += f" JOIN {spell(table.name)} ON {spell(holder.name)}.{spell(key.name)} = {target}"
        return clause

    def named(self, text: str, among: list[Field]) -> list[Field]:
        """The fields that the text names best, outright or by a word such as 'cheapest'."""
        asked = name_terms(text.replace("in total", ""))
        implied = frozenset().union(*(kind for words, kind in wording.IMPLIED_COLUMNS if words.search(text)))

        def fit(field: Field) -> float:
            own = field.terms or name_terms(field.column.name)
            own = own - {"unit"} if own & wording.PRICE else own  # "most units" are not `unit_price`
            said = sum(0.6 if term in wording.GENERIC else 1 for term in own & asked)
            return said + said / len(own) + 0.5 * bool(own & implied) if own else 0

        top = max(map(fit, among), default=0)
        return [field for field in among if top > 0 and fit(field) == top]

    def subject(self, text: str) -> Table | Field | None:
        """The table or column that the text's first noun names."""
        clause = re.split(r"[§?.,]", text)[0]
        words = [word for word in terms(clause) if not word.isdigit()][:4]
        unbroken = re.sub(r"\b(types?|kinds?) of ", r"\1 ", clause)
        adjacent = {(*terms(a), *terms(b)) for a, b in pairwise(re.findall(r"\w+", unbroken))}
        for start, word in enumerate(words):
            phrase = {word, *(after for after in words[start + 1 : start + 2] if (word, after) in adjacent)}
            whole = [f for f in self.all if len(f.terms) == 2 and f.terms == phrase]
            tables = [t for t in self.tables if word in name_terms(t.name) and is_named(t, frozenset(words))]
            fields = [
                f
                for f in self.all
                if word in f.terms - wording.GENERIC and not (f.column.references and f.column.is_id)
            ]
            tables = tables or [t for t in self.tables if not fields and is_about(t, word)]
            if tables and not whole:
                table = max(tables, key=lambda table: len(name_terms(table.name)))
                # In "customer countries", the second word is the noun.
                after = [f for f in self.all if f.table is table and f.terms == phrase - {word} - wording.GENERIC]
                return next((f for f in after if f.terms and f.column.type == "VARCHAR"), table)
            if whole or fields:
                fields.sort(key=lambda field: field.column.is_id)
                return (whole or self.named(" ".join(phrase), fields) or fields)[0]
        return None

    def label(self, subject: Table | Field) -> str:
        """The columns by which a person knows a row."""
        if isinstance(subject, Field):
            return subject.sql
        own = [field for field in self.all if field.table is subject]
        texts = [field for field in own if field.column.type == "VARCHAR" and not field.column.is_id]
        person = [field for field in texts if field.terms & {"first", "last", "firstnam", "lastnam", "surnam"}]
        names = [field for field in texts if field.terms <= wording.NAME or "name" in field.terms] or [
            f for f in texts if f.column.unique
        ]
        codes = [field for field in own if field.column.type == "VARCHAR" and field.column.unique]
        if len(person) > 1:
            return f"{person[0].sql} || ' ' || {person[1].sql} AS name"
        return (person or names or codes or own)[0].sql

    def _price_list(self) -> list[Table]:
        """Revenue needs prices, which may be in a table that the goal doesn't name."""

        def holds(table: Table, kind: frozenset[str]) -> bool:
            return any(is_measure(column) and name_terms(column.name) & kind for column in table.columns)

        root = self.scope.root
        if not wording.MONEY.search(self.scope.text) or not holds(root, wording.QUANTITY):
            return []
        return [table for name in self.scope.paths if holds(table := self._database.tables[name], wording.PRICE)][:1]

    def _joined(self, tables: list[Table]) -> list[Table]:
        """With the tables on the way to them, in the order of joining."""
        needed = {t.name for t in tables} | {step.name for t in tables for step, _ in self.scope.paths[t.name]}
        return [self._database.tables[name] for name in self.scope.paths if name in needed]
