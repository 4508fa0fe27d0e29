"""Tell the rows that add up other rows. Small figures add up by chance, so those need a second sign."""

import re
from collections import deque
from math import isclose

from orchestrator_capabilities.tables.readers.values import PLAIN, figure, kind, look

# Never enough alone, since a company may be called Total.
WORD = re.compile(
    r"\b(grand |sub-? ?)?(totaa?l[esit]?|totaux|totales|sum(ma)?|\w*summe|\w*gesamt|razem|suma|celkem|yhteensä|összesen"
    r"|toplam|jumlah|tổng|итого|всего|σύνολο|المجموع|कुल)\b|[合总總小共][计計]|[합소총]계|รวม",
    re.IGNORECASE,
)
_MEAN = re.compile(r"average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|m[eé]dia|среднее|平均值?", re.IGNORECASE)
_TELLING_DIGITS = 4
_LONGEST_GROUP = 1000


class Totals:
    """Is shown a table's rows in order."""

    def __init__(self, kinds: list[str], mark: str) -> None:
        self.kinds, self.mark = kinds, mark
        self.columns = [at for at, found in enumerate(kinds) if found == "number" and (at or len(kinds) == 1)]
        self.count, self.sums = 0, [0.0] * len(self.columns)
        self.starts = deque([(0, self.sums)], maxlen=20)
        self.recent: deque[list[str]] = deque(maxlen=_LONGEST_GROUP)
        self.all_labelled = True

    def add(self, cells: list[str]) -> None:
        self.sums = [total + self._value(cells[at]) for at, total in zip(self.columns, self.sums, strict=True)]
        self.count += 1
        self.recent.append(cells)
        self.all_labelled &= bool(cells[0])

    def start_group(self) -> None:
        if self.starts[-1][0] != self.count:
            self.starts.append((self.count, self.sums))

    def is_total(self, cells: list[str], *, is_last: bool) -> bool:
        label = next((cell for cell in cells if not cell[:1].isdigit() and WORD.search(cell)), "")
        is_unlike = (self.all_labelled and not cells[0]) or (self.kinds[0] != "text" and kind(cells[0]) == "text")
        # Far below the last total or heading, a sum is likelier to be chance.
        if not (label or is_unlike or is_last) and self.count - self.starts[-1][0] > _LONGEST_GROUP:
            return False
        texts = [cell for cell in cells if kind(cell) == "text"]
        has_figure = any(self._value(cells[at]) for at in self.columns)
        is_bare = texts == [label] and bool(WORD.fullmatch(label.rstrip(": ")))
        if len(texts) == 1 and _MEAN.fullmatch(texts[0].rstrip(".: ")):
            return self._is_mean(cells)
        if label and has_figure and self.kinds[cells.index(label)] in ("number", "date"):
            return True
        if is_bare and has_figure and is_last:
            lacks_cells = self.kinds.count("text") + self.kinds.count("date") > 1 and "date" not in map(kind, cells)
            if lacks_cells or (label.rstrip(": ").lower() != "total" and self.may_be_total(cells)):
                return True
        # In `7, Wrong total on invoice` the word is no label, since the row has one of its own.
        if label and self.recent and (cells[0] in ("", label, self.recent[-1][0]) or WORD.fullmatch(label)):
            may_be_of_one = len(self.starts) > 1 or (is_bare and is_last)
            return self._adds_up(cells, 1 if may_be_of_one else 2, is_labelled=True) > 0
        if is_unlike:
            return self._adds_up(cells, 2) > 0
        # A row with a date, a number or several texts of its own is a record, such as the payment of two invoices.
        is_record = len(texts) > 1 or kind(cells[0]) == "number" or "date" in map(kind, cells)
        return not is_record and self._adds_up(cells, 2) >= _TELLING_DIGITS

    def may_be_total(self, cells: list[str]) -> bool:
        """A total may be stale, or cover rows that are not shown, but it is larger than each of its parts."""
        is_larger = (self._value(cells[at]) > max(self._above(at), default=0) for at in self.columns)
        return self.count > 1 and bool(WORD.fullmatch(cells[0].rstrip(": "))) and any(is_larger)

    def signs_of_total(self, cells: list[str]) -> int:
        """For a last row that `is_total` let pass: 1 if it only adds up, as 1, 2, 3 do, and more if that is telling."""
        if kind(cells[0]) != "text" or self.count < 2 or not (digits := self._adds_up(cells, 2)):
            return 0
        # A currency that every row has does not make it a record.
        own = (at for at, cell in enumerate(cells) if at and kind(cell) in ("text", "date"))
        if any(row[at] != cells[at] for at in own for row in self.recent):
            return 0
        # Beside its sums a total may have rates, but none above all of its rows'.
        for at, total in zip(self.columns, self.sums, strict=True):
            if (value := self._value(cells[at])) > max(self._above(at), default=value) and not isclose(value, total):
                return 0
        labels = [row[0] for row in self.recent]
        is_unlike = look(cells[0]) not in map(look, labels)
        return 0 if cells[0] in labels else 1 + is_unlike + (self.count > 2) + (digits > 1)

    def _is_mean(self, cells: list[str]) -> bool:
        """To as many decimals as it is written with. Average may also be a rating, between Good and Poor."""
        agreed = []
        for at, total in zip(self.columns, self.sums, strict=True):
            if (value := self._value(cells[at])) and (above := self._above(at)):
                mean = total / self.count * len(self.recent) / len(above)  # empty cells don't count
                agreed.append(abs(value - mean) < 0.51 / 10 ** len(f"{value:f}".rstrip("0").partition(".")[2]))
        return self.count > 1 and 2 * sum(agreed) >= len(agreed) > 0

    def _adds_up(self, cells: list[str], fewest_rows: int, *, is_labelled: bool = False) -> int:
        """How many significant digits agree with the sums of the rows since some group began."""
        values, best = [self._value(cells[at]) for at in self.columns], 0
        for count, before in ((0, [0.0] * len(values)), *self.starts):
            agreed = {}
            for at, value, now, then in zip(self.columns, values, self.sums, before, strict=True):
                # A net figure is an earlier total less the rows since.
                ways = [now - then, 2 * then - now] if count else [now]
                if value and any(isclose(value, way, rel_tol=0.002 if is_labelled else 1e-11) for way in ways):
                    agreed[at] = value
            # After a nought or a refund, a figure that only comes again equals the sum too.
            if not is_labelled and all(value in self._above(at) for at, value in agreed.items()):
                continue
            digits = sum(len(f"{value:f}".replace(".", "").strip("-0")) for value in set(agreed.values()))
            # Some columns hold rates, which don't add up.
            is_enough = 2 * len(agreed) >= sum(map(bool, values)) or (is_labelled and digits > _TELLING_DIGITS)
            best = max(best, digits if is_enough and self.count - count >= fewest_rows else 0)
        return best

    def _above(self, at: int) -> list[float]:
        return [self._value(cells[at]) for cells in self.recent if cells[at]]

    def _value(self, cell: str) -> float:
        if PLAIN.fullmatch(cell):
            return float(cell)
        return float(found.digits) if (found := figure(cell, self.mark)) else 0
