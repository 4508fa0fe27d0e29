"""Tell the rows that add up other rows. Small figures add up by chance, so those need a second sign."""

import re
from collections import deque
from functools import lru_cache
from math import isclose

from orchestrator_capabilities.tables.readers.values import PLAIN, figure, kind

# Never enough alone, since a company may be called Total.
WORD = re.compile(
    r"\b(grand |sub-? ?)?(totaa?l[esit]?|totaux|totales|sum(ma)?|\w*summe|\w*gesamt|razem|suma|celkem|yhteensä|összesen"
    r"|toplam|jumlah|tổng|итого|всего|σύνολο|المجموع|कुल)\b|[合总總小共][计計]|[합소총]계|รวม",
    re.IGNORECASE,
)
_TELLING_DIGITS = 4
_LONGEST_GROUP = 1000


@lru_cache(maxsize=65_536)
def has_word(cell: str) -> bool:
    return bool(WORD.search(cell))


class Totals:
    """Is shown a table's rows in order."""

    def __init__(self, kinds: list[str], mark: str) -> None:
        self.kinds, self.mark = kinds, mark
        self.columns = [at for at, found in enumerate(kinds) if found == "number" and (at or len(kinds) == 1)]
        self.count, self.sums = 0, [0.0] * len(self.columns)
        self.starts = deque([(0, self.sums)], maxlen=20)
        self.all_labelled = True

    def add(self, rows: list[list[str]]) -> None:
        columns = ([cells[at] for cells in rows] for at in self.columns)
        self.sums = [sum(map(self._value, column), total) for total, column in zip(self.sums, columns, strict=True)]
        self.count += len(rows)
        self.all_labelled &= all(cells[0] for cells in rows)

    def is_far_on(self) -> bool:
        """Whether the last total or heading is so far above that arithmetic alone is not tried."""
        return self.count - self.starts[-1][0] > _LONGEST_GROUP

    def start_group(self) -> None:
        if self.starts[-1][0] != self.count:
            self.starts.append((self.count, self.sums))

    def is_total(self, cells: list[str], *, is_last: bool) -> bool:
        label = next((cell for cell in cells if not cell[:1].isdigit() and has_word(cell)), "")
        is_unlike = (self.all_labelled and not cells[0]) or (self.kinds[0] != "text" and kind(cells[0]) == "text")
        if not (label or is_unlike or is_last) and self.is_far_on():
            return False
        texts = [cell for cell in cells if kind(cell) == "text"]
        filled = [at for at in self.columns if self._value(cells[at])]
        is_bare = texts == [label] and bool(WORD.fullmatch(label.rstrip(": ")))
        if label and filled and self.kinds[cells.index(label)] in ("number", "date"):
            return True
        if is_bare and filled and is_last and len(self.kinds) - self.kinds.count("number") - self.kinds.count("") > 1:
            return sum(kind(cell) in ("text", "date") for cell in cells) == 1 or self._adds_up(cells, 2, 0.002) > 0
        if label:
            is_lone_name = is_bare and not is_last and len(self.starts) == 1
            return self._adds_up(cells, 1 + is_lone_name, 0.002) > 0
        if is_unlike:
            return self._adds_up(cells, 2) > 0
        # A row with a date, a number or several texts of its own is a record, such as the payment of two invoices.
        is_record = len(texts) > 1 or kind(cells[0]) == "number" or "date" in map(kind, cells)
        return not is_record and self._adds_up(cells, 2) >= _TELLING_DIGITS

    def nearly_adds_up(self, cells: list[str]) -> bool:
        return bool(WORD.fullmatch(cells[0].rstrip(": "))) and self._adds_up(cells, 2, 0.1) > 0

    def _adds_up(self, cells: list[str], fewest_rows: int, tolerance: float = 1e-11) -> int:
        """How many significant digits agree with the sums of the rows since some group began."""
        values, best = [self._value(cells[at]) for at in self.columns], 0
        for count, before in ((0, [0.0] * len(values)), *self.starts):
            # A net figure is an earlier total less the rows since.
            sums = ((now - then, 2 * then - now) for now, then in zip(self.sums, before, strict=True))
            pairs = zip(values, sums, strict=True)
            agreed = [v for v, ways in pairs if v and any(isclose(v, way, rel_tol=tolerance) for way in ways)]
            digits = sum(len(f"{value:f}".replace(".", "").strip("-0")) for value in set(agreed))
            # Some columns hold rates, which don't add up.
            is_enough = 2 * len(agreed) >= sum(map(bool, values)) or digits > _TELLING_DIGITS
            best = max(best, digits if is_enough and self.count - count >= fewest_rows else 0)
        return best

    def _value(self, cell: str) -> float:
        if PLAIN.fullmatch(cell):
            return float(cell)
        return float(found.digits) if (found := figure(cell, self.mark)) else 0
