"""What is known about a table, and how tables and columns are named."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from pydantic import BaseModel

from orchestrator_capabilities.text.terms import terms


@dataclass
class Sheet:
    """What a reader finds in a file: cells as text, before they have types."""

    name: str
    """Empty for a file's only table."""
    header: list[str]
    rows: Iterable[Sequence[object]]
    """Each row starts with its line number."""
    row_word: str = "line"
    decimal_mark: str = ""
    """Set where the format fixes it."""
    comma_is_likely: bool = False
    """Whether the file looks as if it came from a country that writes decimal commas."""
    primary_key: list[str] = field(default_factory=list)
    references: dict[str, tuple[str, str]] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    """May grow while `rows` is read."""


class Column(BaseModel):
    name: str
    type: str = "VARCHAR"
    unit: str = ""
    distinct: int = 0
    unique: bool = False
    samples: list[str] = []
    """The commonest values."""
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
    attached: bool = False
    outranked_by: str = ""
    """The attached file that comes before this one, since their names are alike."""

    def warnings(self, columns: Iterable[Column]) -> list[str]:
        """What someone who reads these columns should know."""
        rival = self.outranked_by and f"this is the folder's file. The attached {self.outranked_by} comes before it."
        return [f"{self.file}: {caveat}" for caveat in [rival, *self.caveats, *(c.caveat for c in columns)] if caveat]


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
