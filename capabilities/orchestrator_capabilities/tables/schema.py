"""What is known about a table, and how tables and columns are named."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from pydantic import BaseModel

from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.canonical import one_line

AS_TEXT = "so the column is read as text"
EMPTY = "it is empty. Add a header and rows, or remove it."


@dataclass
class Sheet:
    """What a reader finds in a file: cells as text, before they have types."""

    name: str
    """Empty for a file's only table."""
    header: list[str]
    rows: Iterable[Sequence[object]]
    """Each row starts with its line number."""
    row_word: str = "line"
    is_typed: bool = False
    """Whether the format tells numbers from text."""
    comma_is_likely: bool = False
    """Whether the file looks as if it came from a country that writes decimal commas."""
    title: str = ""
    units: list[str] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    references: dict[str, tuple[str, str]] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    """This and what follows may change while `rows` is read."""
    totals: list[Sequence[object]] = field(default_factory=list)
    texts: set[int] = field(default_factory=set)
    """The columns that a typed format holds only as text."""
    settled: set[str] = field(default_factory=set)
    """The decimal marks and date orders that some column proves."""
    may_be_two: bool = False
    """Whether a row looks like another table's header, with no gap to prove it."""


class Column(BaseModel):
    name: str
    type: str = "VARCHAR"
    unit: str = ""
    distinct: int = 0
    unique: bool = False
    samples: list[str] = []
    """The commonest values."""
    ignores_case: bool = False
    primary: bool = False
    references: tuple[str, str] | None = None
    """The table and column that this one is a key of."""
    caveat: str = ""
    comment: str = ""

    @property
    def is_date(self) -> bool:
        return self.type in ("DATE", "TIMESTAMP")

    @property
    def is_id(self) -> bool:
        return bool(
            self.references or re.search(r"(^|_)(?i:id|key|code|no|ref|sku)$|[a-z](Id|ID|Code|No|Ref)$", self.name)
        )


class Table(BaseModel):
    name: str
    file: str = ""
    rows: int
    columns: list[Column]
    caveats: list[str] = []
    comment: str = ""
    sampled: bool = False
    """Only its first `rows` were looked at, so it may hold other values."""
    title: str = ""
    """What is written above the header, such as the scale of the figures."""
    is_totals: bool = False
    """Whether it holds the total rows of the table before it."""
    attached: bool = False
    outranked_by: str = ""
    """The attached file that comes before this one, since their names are alike."""

    def warnings(self, columns: Iterable[Column]) -> list[str]:
        """What someone who reads these columns should know."""
        rival = self.outranked_by and f"this is the folder's file. The attached {self.outranked_by} comes before it."
        notes = [rival, *self.caveats, *(c.caveat for c in columns), self.title and f"headed '{self.title}'."]
        return [f"{self.file}: {note}" for note in notes if note]


def categories(column: Column, table: Table) -> list[str]:
    """All of a text column's values, if they are few."""
    is_few = (
        column.type == "VARCHAR"
        and not column.references
        and 0 < column.distinct <= min(len(column.samples), table.rows // 2)
    )
    return [literal(one_line(sample, 40)) for sample in column.samples] + ["…"] * table.sampled if is_few else []


def identifier(text: str) -> str:
    """`Unit price (€)` as `Unit_price`."""
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in unicodedata.normalize("NFKC", text))
    return "_".join("".join(letters).split())


def unused(name: str, taken: set[str]) -> str:
    """The name, numbered if it is taken in any letter case. Adds it to `taken`."""
    candidate, number = name, 1
    while candidate.lower() in taken:
        number += 1
        candidate = f"{name}_{number}"
    taken.add(candidate.lower())
    return candidate


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


@lru_cache(maxsize=65_536)
def name_terms(name: str) -> frozenset[str]:
    return frozenset(terms(name))


def table_terms(table: Table) -> frozenset[str]:
    return name_terms(table.name).union(*(name_terms(column.name) for column in table.columns))
