"""Divide a spreadsheet's rows into tables, and set their notes and totals apart."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import groupby, islice, pairwise, takewhile

from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.tables.readers.header import YEAR, Row, extent, filled, find_header, is_labels, padded
from orchestrator_capabilities.tables.readers.totals import WORD, Totals
from orchestrator_capabilities.tables.readers.values import figure, kind, look
from orchestrator_capabilities.tables.schema import Sheet
from orchestrator_contracts.canonical import one_line

HEAD_ROWS = 100
_RULE = re.compile(r"[-–—]*|[-=_*]{3,}")
_PROSE = [re.compile(pattern) for pattern in (r"^[*#†(©]", r":( |$)|：", r"(\S+ ){5}")]


def unpadded(cell: str) -> str:
    return cell.replace("\xa0", " ").strip(" \t\r\n\0\u3000")


def find_tables(rows: Iterator[Row], name: str, row_word: str, comma_is_likely: bool = False) -> Iterator[Sheet]:
    """Each table's rows must be read before the next is asked for."""
    source, ahead = _filled(rows), deque[Row]()
    while True:
        ahead.extend(islice(source, HEAD_ROWS))
        if not ahead:
            return
        table = _Table(Sheet(name, [], [], row_word, comma_is_likely=comma_is_likely), ahead, source)
        yield table.sheet
        if not table.has_next:
            return


def _filled(rows: Iterator[Row]) -> Iterator[Row]:
    after_gap = False
    for row in rows:
        if not (text := "".join(row.cells)):
            after_gap = True
        elif not _RULE.fullmatch(text):
            yield row._replace(after_gap=True) if after_gap else row
            after_gap = False


class _Table:
    def __init__(self, sheet: Sheet, ahead: deque[Row], source: Iterator[Row]) -> None:
        self.sheet, self.ahead, self.source, self.has_next = sheet, ahead, source, False
        self.odd: dict[str, Row] = {}
        self.last: tuple[Row, int] | None = None
        """The latest record, if the table may end with it, and how many signs there are that it is a total."""
        self.unclear_header: Row | None = None
        head = list(islice(ahead, HEAD_ROWS))
        header = find_header(head)
        self.kinds, self.width, self.named = header.kinds, len(header.names), extent(header.names)
        self.typed = [at for at, found in enumerate(self.kinds) if found in ("number", "date")]
        self.headings = [row.cells for row in head[header.top : header.end]]
        self.titles = [ahead.popleft().cells for _ in range(header.end)][: header.top]
        body = head[header.end :]
        if not self.headings:
            self.odd["looks like data, so the columns are numbered. Add a header row."] = body[0]
        elif any(extent(cells) > 2 for cells in self.titles):
            self.odd["is read as the header. If it isn't, delete the lines above the header."] = head[header.top]
        elif body and not self.typed:
            self._weigh_header(head[header.top], body)
        labels = [row.cells[0] for row in body if filled(row.cells) > 1]
        self.prose = [pattern for pattern in _PROSE if not any(map(pattern.search, labels))]
        # Headings, where a report's rows need them: a name with no figures yet is a row.
        lone = [row for row in body[:-1] if extent(row.cells) == 1]
        is_report = len(set(labels)) < len(labels) or any(":" in row.cells[0] for row in lone[:1])
        self.has_sections = (
            is_report and len(lone) > 1 and lone[0] is body[0] and 0 not in self.typed and len(self.typed) > 1
        )
        if self.has_sections:
            self.odd["is read as a heading, in the column section. If it is data, fill in its cells."] = body[0]
        if any(header.units):
            self.odd["is read as units. If it is data, fill in its first cell."] = head[header.end - 1]
        self.section = ""
        commas = sum(bool(figure(cell, ",")) - bool(figure(cell, ".")) for row in body for cell in row.cells)
        self.totals = Totals(self.kinds, "," if commas + sheet.comma_is_likely > 0 else ".")
        sheet.header, sheet.units = header.names + ["section"] * self.has_sections, header.units
        sheet.title = one_line(" ".join(cell for cells in self.titles for cell in cells), 200)
        sheet.rows = self._rows()

    def _weigh_header(self, top: Row, body: list[Row]) -> None:
        """Among plain words, a header is usual. One that carries on the rows' order or values may well be data."""
        columns = list(zip(*(padded(row.cells, self.width) for row in (top, *body)), strict=True))
        if all(look(name)[:2] in (look(cell)[:2] for cell in cells) for name, *cells in columns):
            self.odd["is read as the header. If it is data, add a header row."] = top
        is_in_order = len(body) > 1 and all(a.casefold() < b.casefold() for a, b in pairwise(columns[0]))
        recurs = any(name and name in cells for name, *cells in columns[1:])
        if (is_in_order or recurs) and all(look(name) in map(look, cells) for name, *cells in columns):
            self.unclear_header = top

    def _rows(self) -> Iterator[list[object]]:
        held: list[Row] = []  # sparse rows, whose meaning depends on what follows them
        is_close, first = False, None
        while self.ahead:
            row = self.ahead.popleft()
            self.ahead.extend(islice(self.source, 1))
            cells = padded(row.cells, self.width)
            has_figure = any(cells[at][-1:].isdigit() and kind(cells[at]) != "text" for at in self.typed[:1])
            after_gap = (row.after_gap or any(each.after_gap for each in held[:9])) and (is_close or bool(held))
            if (after_gap or not has_figure) and self._starts_table(row, held, after_gap):
                self.ahead.extendleft(reversed([*held, row]))
                self.has_next, held = True, []
                break
            if row.cells in self.headings and self.named > 1:
                continue
            if not has_figure and self._is_sparse(row.cells):
                held.append(row)
                continue
            if held or row.after_gap:
                yield from self._sparse(held, at_end=False)
                self.totals.start_group()
            held, is_close = [], is_close or not row.after_gap
            if not (self.totals.count or first) and WORD.fullmatch(cells[0].rstrip(": ")) and not row.has_sum:
                first = row  # which may be the sum of the rows below
            else:
                yield from self._record(row, is_last=not self.ahead or self._is_sparse(self.ahead[0].cells))
        if first:
            yield from self._record(first, is_last=False)
        yield from self._sparse(held, at_end=True)
        self._refuse_doubts()
        self.sheet.caveats += [f"{self._cite(row)} {problem}" for problem, row in self.odd.items()]

    def _refuse_doubts(self) -> None:
        """Once the rows are read, so that it costs no other table."""
        if self.unclear_header:
            raise UnreadableError(
                f"{self._cite(self.unclear_header)} could be the header or data, since it fits in with the rows below. "
                "Add a header row if there is none, and put _ after the header's first name."
            )
        row, signs = self.last or (None, 0)
        if row and signs > 1:
            raise UnreadableError(
                f"{self._cite(row)} could be a total or data, since it is the sum of the rows above. "
                "If it is a total, delete it or label it Total. If it is data, move it to the top."
            )
        if row and signs:
            self.odd["is counted, though it is the sum of the rows above. If it is a total, delete it."] = row

    def _record(self, row: Row, *, is_last: bool) -> Iterator[list[object]]:
        if len(row.cells) > self.width and any(row.cells[self.width :]):
            raise UnreadableError(
                f"{self._cite(row)} has {extent(row.cells)} cells, and the header has {self.width}. "
                "Put quotes round any value that holds the separator."
            )
        cells = padded(row.cells, self.width)
        self.last = None
        record: list[object] = [row.line, *cells, *[self.section] * self.has_sections]
        if row.has_sum or self.totals.is_total(cells, is_last=is_last):
            parts = groupby(zip(cells, self.kinds, strict=True), key=any)
            if len(self.typed) > 1 and sum({"text", "number"} <= {kind(c) for c, _ in part} for _, part in parts) > 1:
                raise UnreadableError(
                    f"{self._cite(row)} has a total beside another table. Put one table under the other."
                )
            self.odd.setdefault("is left out as a total, like any other. If it is data, give it another label.", row)
            self.sheet.totals.append(record)
            self.totals.start_group()
            return
        if is_last and self.totals.may_be_total(cells):
            problem = "could be a total or data, since it is larger than each row above and is not their sum"
            raise UnreadableError(f"{self._cite(row)} {problem}. Correct it, delete it or give it another label.")
        if is_last and WORD.fullmatch(cells[0]):
            self.odd["is counted, since it is not the sum of the rows above. If it is a total, delete it."] = row
        if len(row.cells) < self.named:
            self.odd.setdefault("has too few cells, so the last are read as empty. Check that none is missing.", row)
        if is_last or (self.ahead and self.ahead[0].after_gap):
            self.last = row, self.totals.signs_of_total(cells)
        self.totals.add(cells)
        yield record

    def _is_sparse(self, cells: list[str]) -> bool:
        is_few = self.named > 1 and filled(cells) <= max(1, (self.named - 1) // 2)
        return is_few and not any(kind(cells[at]) in ("number", "date") for at in self.typed if at < len(cells))

    def _sparse(self, rows: list[Row], *, at_end: bool) -> Iterator[list[object]]:
        """A name with no figures yet is a row. A note stands apart, is prose at the foot, or is out of place."""
        in_notes = False
        for index, row in enumerate(rows):
            run = takewhile(lambda each: not each.after_gap, rows[index + 1 : index + 5] if at_end else [])
            is_prose = filled(row.cells) == 1 and any(pattern.search(row.cells[0]) for pattern in self.prose)
            in_notes = at_end and (in_notes or is_prose or (row.after_gap and self.named > 2))
            in_notes |= (is_prose and row.after_gap) or any(map(self._is_note, [row, *run]))
            if self.has_sections and row.cells[0] and not at_end:
                self.section = row.cells[0]
            elif in_notes:
                self.odd.setdefault("is left out as a note, like any other. If it is data, fill in its cells.", row)
            else:
                yield from self._record(row, is_last=False)

    def _is_note(self, row: Row) -> bool:
        misplaced = any(kind(row.cells[at]) == "text" for at in self.typed if at < len(row.cells))
        return len(row.cells) == 1 or (misplaced and (0 in self.typed or not row.cells[0]))

    def _starts_table(self, row: Row, held: list[Row], after_gap: bool) -> bool:
        may_start = after_gap or len(self.typed) > 1 or row.cells in self.headings
        if not (may_start and self.totals.count and self.ahead and filled(row.cells) > 1 and is_labels(row.cells)):
            return False
        has_title = any(each.cells not in self.titles for each in held[-3:])
        if row.cells in self.headings:  # with no title of its own, it only tops a new page
            return has_title and not re.fullmatch(r"\w+ \d+( \w+ | ?/ ?)\d\d?|Page \d+", "".join(held[-1].cells))
        cells, below = padded(row.cells, self.width), self.ahead[0].cells
        words = {cells[at] for at in self.typed if kind(cells[at]) == "text"}
        years = [int(cell) for cell in row.cells if YEAR.fullmatch(cell)]
        has_years = len(years) > 1 and len(set(years)) == len(years) == max(years) - min(years) + 1
        if not has_years and any(kind(cell) != "text" for cell in row.cells if cell):
            return False
        if not after_gap:
            self.sheet.may_be_two |= len(words) == len(self.typed) > 1
            return False
        over_figures = any(kind(a) and kind(b) in ("number", "date") for a, b in zip(row.cells, below, strict=False))
        block = takewhile(lambda each: not each.after_gap, islice(self.ahead, 9))
        later = {cell for each in block for at, cell in enumerate(each.cells) if at in self.typed}
        over_words = bool(words) and set(map(kind, later)) == {"text"} and not words & later
        is_own_width = filled(row.cells) == extent(below) != self.named
        is_unlike = words or has_title or extent(below) > self.named or len(below) != self.width
        return (
            over_figures
            or over_words
            or (is_own_width and bool(is_unlike))
            or (has_title and filled(row.cells) == extent(below))
        )

    def _cite(self, row: Row) -> str:
        return f"{self.sheet.row_word} {row.line} ('{one_line(', '.join(filter(None, row.cells)), 50)}')"
