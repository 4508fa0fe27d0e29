"""What a goal wants from the rows: a count, a total, a ranking, a breakdown or some cells."""

import re
from dataclasses import dataclass

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.fields import Field, Fields
from orchestrator_capabilities.tables.filters import Filters
from orchestrator_capabilities.tables.schema import Table, name_terms


@dataclass(frozen=True)
class Shape:
    """A query without its FROM and WHERE."""

    select: str
    ending: str = ""


class Shapes:
    def __init__(self, fields: Fields, filters: Filters) -> None:
        self.fields, self.filters, self.text = fields, filters, filters.text
        self.root = fields.scope.root

    def all(self) -> list[Shape]:
        """Each way that the goal could be meant."""
        asks = any(
            words.search(self.text.removeprefix("what about"))
            for words in (*wording.FIGURES, wording.MONEY, wording.WHICH)
        )
        if self.filters.is_instead and not asks:  # "and those sent to Peru" asks what the goal before it did
            return Shapes(self.fields, self.filters.earlier[0]).all()
        extreme = wording.LOW.search(self.text) or wording.HIGH.search(self.text)
        if extreme and (ranked := self._ranked(extreme)):
            return ranked
        figures = self._extremes(extreme) if extreme else self._aggregates()
        if not figures:
            return [] if extreme else self._cells()
        if group := self._group():
            group += " AS period" * ("(" in group or "::" in group)
            return [Shape(f"{group}, {figure}", " GROUP BY ALL ORDER BY 1") for figure in figures]
        return [Shape(figure) for figure in figures]

    def _after(self, words: re.Pattern[str]) -> Table | Field | None:
        return next(filter(None, (self.fields.subject(self.text[m.end() :]) for m in words.finditer(self.text))), None)

    def _aggregates(self) -> list[str]:
        if wording.AVERAGE.search(self.text):
            # "Orders per customer" is an average of counts.
            self.filters.is_complete &= not wording.COUNT.search(self.text)
            return [f"AVG({measure})" for measure in self._measures(adding=False)]
        if counting := wording.COUNT.search(self.text):
            before = self.fields.subject("".join(self.text[: counting.start()].split()[-1:]))
            if counting[0].startswith("count") and before in self.fields.measures:  # "bottle counts"
                return self._counts(self.text[: counting.start()].split()[-1])
            return self._counts(self.text[counting.end() :] if self.text[counting.end() :].strip(" ?.") else self.text)
        is_lookup = self._is_one_row() and not re.search("total|sum|worth|value", self.text)
        if re.search(r"\b(does|is) (an?|one|each) [\s§]+(cost|\?|$)", self.text):
            return []
        is_money = wording.MONEY.search(self.text) and self._after(wording.WHICH) in (None, *self.fields.measures)
        if (wording.SUM.search(self.text) or is_money or self._is_breakdown()) and not is_lookup:
            return [f"SUM({measure})" for measure in self._measures(adding=True)]
        return []

    def _is_breakdown(self) -> bool:
        return bool(self._group() and self.fields.named(self.text, self.fields.measures))

    def _is_one_row(self) -> bool:
        keys = [f for f in self.filters.used if f.column.is_id or f.column.type == "VARCHAR"]
        return any(f.table is self.root and f.column.unique for f in keys) and not self.filters.several

    def _counts(self, counted: str) -> list[str]:
        """'How many' asks for rows, for distinct values, or for the sum of a quantity."""
        after_a_value = re.match(r"(?:\s*(?:the|our|all|of)\b)*\s*§[\s§]+((?!the\b)\w+(?: \w+)?)", counted)
        subject = self.fields.subject(after_a_value[1] if after_a_value else counted)
        # In "loyalty points", the last word is what is counted.
        nouns = re.split(r" (?:are|were|is|was|do|does|did|ha[sv]e?|of|in|on|at|for|we|\w+ed)\b", counted)[0].split()
        head = self.fields.subject(nouns[-1]) if len(nouns) == 2 else None
        subject = head if head in self.fields.measures or isinstance(head, Table) else subject
        if isinstance(subject, Field) and subject not in self.fields.measures and subject.terms - name_terms(counted):
            # "Tickets" are `tickets_sold`, sooner than `ticket_type`.
            noun = subject.terms & name_terms(counted)
            subject = next((f for f in self.fields.measures if f.terms & noun and not f.is_price), subject)
        quantities = [f for f in self.fields.measures if f.table is self.root and f.terms & wording.QUANTITY]
        quantities = [f for f in quantities if not (f.is_price or f.terms & (wording.DURATION | wording.TIME_USED))]
        # "How many items have under 5 in stock" counts the items.
        quantities = [] if set(quantities) & set(self.filters.used) else quantities
        sums = [f"SUM({field.sql})" for field in self.fields.named(self.text, quantities) or quantities]
        if isinstance(subject, Field):
            if subject in self.fields.measures and subject in self.filters.used:
                return ["COUNT(*)"]
            if subject in self.fields.measures:
                alike = self.fields.named(self.text, [f for f in self.fields.measures if f.terms & subject.terms])
                return sums if subject.terms & wording.PRICE and sums else [f"SUM({f.sql})" for f in alike or [subject]]
            is_distinct = re.search("different|distinct|unique", self.text)
            only_sorts_them = set() < subject.terms - name_terms(counted) <= wording.KIND  # "jobs" and `job_type`
            if not is_distinct and only_sorts_them and subject.table is self.root and not sums:
                return ["COUNT(*)"]
            if not is_distinct and subject in self.filters.used:
                return sums or ["COUNT(*)"]
            if not is_distinct and subject.table is self.root and subject.column.distinct > 0.9 * self.root.rows:
                return ["COUNT(*)"]
            return [f"COUNT(DISTINCT {subject.sql})"]
        is_stock = sums and re.search(
            r"\b(sold|sell|in stock|ordered|bought|(?<!\d )(?<!§ )(items|pieces|units))\b", self.text
        )
        names_a_value = re.match(r"\s*(?:(?!(?:are|were|is|was|the|our|all|of|my)\b)\w+[^s\W] )?\s*§", counted)
        if is_stock or (subject is None and names_a_value):
            return sums or ["COUNT(*)"]
        if subject is None and self.filters.earlier:  # "how many of those", which are counted as they were before
            before = Shapes(self.fields, self.filters.earlier[0])
            return (wording.COUNT.search(before.text) and before._aggregates()) or ["COUNT(*)"]
        if subject is None:
            of_things = [f for f in self.fields.measures if f not in self.filters.used and not f.terms & wording.SIZE]
            return ["COUNT(*)", *(f"SUM({f.sql})" for f in of_things if f.table is self.root)]
        if subject is self.root:
            return ["COUNT(*)"]
        return [f"COUNT(DISTINCT {self.fields.of(self.fields.scope.paths[subject.name][-1][1]).sql})"]

    def _measures(self, *, adding: bool) -> list[str]:
        """The columns, or the quantity times the price, that the goal could be measuring."""
        measures = self.fields.measures
        own = [field for field in measures if field.table is self.root]
        prices = [field for field in measures if field.is_price]
        quantities = [field for field in own if field.terms & wording.QUANTITY and field not in prices]
        amounts = [field for field in own if field.terms & wording.AMOUNT and field not in quantities + prices]
        free = [field for field in measures if field not in self.filters.used]
        named = self.fields.named(self.text, free) or self.fields.named(self.text, measures)
        # A joined table's column is counted once for each row here, so it must be asked for by name.
        named = [f for f in named if f in own] or [f for f in named if not own or f.terms & name_terms(self.text)]
        for earlier in self.filters.earlier[:1]:  # "and their average?" is of what was measured before
            named = named or ([] if amounts else self.fields.named(earlier.text, free))
        products = [f"{q.sql} * {price.sql}" for q in quantities for price in prices[:2] if _is_for_each(price, q)]
        is_outright = any(field.terms and field.terms <= name_terms(self.text) - wording.GENERIC for field in named)
        if products and wording.MONEY.search(self.text) and not amounts:
            is_other = is_outright and not set(named) <= {*prices, *quantities}
            is_other &= not any(field.terms & wording.TIME_USED for field in named)
            if not is_other and (adding or not set(named) & set(prices)):
                return products
        return [field.sql for field in named or amounts or own or measures] + ([] if named or amounts else products)

    def _extremes(self, extreme: re.Match[str]) -> list[str]:
        return [f"{'MAX' if high else 'MIN'}({sql})" for sql, high in self._orders(extreme)]

    def _orders(self, extreme: re.Match[str]) -> list[tuple[str, bool]]:
        """What a superlative could compare, and whether it wants the highest."""
        is_high = extreme.re is wording.HIGH
        named = self.fields.named(self.text, self.fields.measures)
        recent = wording.RECENT.search(self.text)
        dates = [field for field in self.fields.all if field.column.is_date or field.terms & {"year"}]
        if recent and dates and not (recent[0] in ("oldest", "youngest") and named):
            dates = self.fields.named(self.text, dates) or dates
            return [(field.sql, recent[0] not in ("earliest", "oldest")) for field in dates]
        return [(measure, is_high) for measure in self._measures(adding=False)]

    def _ranked(self, extreme: re.Match[str]) -> list[Shape]:
        subject = self._ranked_subject(extreme)
        if subject is None:
            return []
        label = f"{subject} AS period" if isinstance(subject, str) else self.fields.label(subject)
        count = re.search(r"\b(\d{1,3})\b", self.text)
        limit = f" LIMIT {count[1] if count else 1}"
        compared = self.fields.subject(self.text[extreme.end() :])
        is_row = subject is self.root or (
            isinstance(subject, Field) and subject.column.unique and subject.table is self.root
        )
        is_single = wording.RECENT.search(self.text) or re.search(
            r"expensive|cheapest|dearest|priciest|longest|shortest|single", self.text
        )
        is_summed = re.search(r"total|average|overall", self.text) and not is_row
        if (is_row or is_single) and not is_summed:
            orders = self._orders(extreme)
            return [Shape(f"{label}, {by}", f" ORDER BY {by}{' DESC' * high}{limit}") for by, high in orders]
        is_counted = extreme[0] in ("most", "fewest", "least") and not wording.MONEY.search(self.text)
        if wording.AVERAGE.search(self.text) or (not is_counted and wording.COUNT.search(self.text[extreme.end() :])):
            figures = self._aggregates()
        elif re.search("common|frequent|often|popular|busiest", self.text) or not self.fields.measures:
            figures = ["COUNT(*)"]
        elif is_counted and compared not in (None, subject):
            figures = self._counts(self.text[extreme.end() :])
        else:
            figures = [f"SUM({measure})" for measure in self._measures(adding=True)]
            figures += [] if self.fields.named(self.text, self.fields.measures) or not is_counted else ["COUNT(*)"]
        order = " GROUP BY ALL ORDER BY 2"
        return [Shape(f"{label}, {f}", order + " DESC" * (extreme.re is wording.HIGH) + limit) for f in figures]

    def _ranked_subject(self, extreme: re.Match[str]) -> Table | Field | str | None:
        """What is ranked; or None, if the goal wants only the highest figure."""
        if period := self._period(r"(?:which|what) (year|month|day)\b"):
            return period
        if self.text.startswith("where") and (places := [f for f in self.fields.all if f.terms & wording.PLACE]):
            return places[0]
        if self.text.startswith("who") and (people := self._people()):
            return people[0]
        leading = self.fields.subject(self.text[: extreme.start()])
        for subject in (self._after(wording.WHICH), leading, self.fields.subject(self.text[extreme.end() :])):
            if isinstance(subject, Field) and (subject.column.is_number or subject.column.is_date):
                return self.root if re.search(r"\b(who|which)\b", self.text) else None
            if subject:
                named = self.fields.named(self.text, self.fields.measures)
                # "The largest invoice total" is a figure, and "the invoice with the largest total" is a row.
                is_figure = subject is self.root and any(f.terms and f.terms <= name_terms(self.text) for f in named)
                return None if is_figure and not leading and not wording.WHICH.search(self.text) else subject
        return self.root if re.search(r"\b(who|which|name|called)\b", self.text) else None

    def _people(self) -> list[Field]:
        """Columns that could answer 'who', where the goal's own tables are not of people."""
        return [f for f in self.fields.all if f.table is self.root and f.terms & wording.PERSON and not f.column.is_id]

    def _period(self, asking: str) -> str:
        dates = [field for field in self.fields.all if field.column.is_date]
        found = re.search(asking, self.text)
        if not found or not dates:
            return ""
        date = (self.fields.named(self.text, dates) or dates)[0].sql
        return {"year": f"year({date})", "month": f"strftime({date}, '%Y-%m')", "day": f"{date}::DATE"}[found[1]]

    def _group(self) -> str:
        if self.filters.several and (wording.APART.search(self.text) or not wording.TOGETHER.search(self.text)):
            return self.filters.several[0]
        for found in wording.EACH.finditer(self.text):
            subject = self.fields.subject(" ".join(self.text[found.end() :].split()[:2]))
            is_fixed = any(subject is field or subject is field.table for field in self.filters.used)
            is_fixed |= found[0] == "every" and isinstance(subject, Field) and subject.column.unique
            if subject and not is_fixed and subject is not self.root and subject not in self.fields.measures:
                return self.fields.label(subject)
        return self._period(r"(?:per|each|every|by) (year|month|day)\b")

    def _cells(self) -> list[Shape]:
        """A look-up or a list."""
        free = [field for field in self.fields.all if field not in self.filters.used and not field.column.references]
        subject = self._after(wording.WHICH)
        named = self.fields.named(self.text, free)
        if self.text.startswith("who") and (people := [f for f in self._people() if f in free]):
            return [Shape(f"DISTINCT {field.sql}") for field in people]
        if re.match("when", self.text):
            named = self.fields.named(self.text, dates := [f for f in free if f.column.is_date]) or dates
        if isinstance(subject, Table) or all(field.terms <= {"name"} for field in named):
            subject = subject or self.fields.subject(self.text) or self.root
            is_known = self._is_one_row() and subject is self.root
            label = self.fields.label(subject)
            # What the goal already says is no answer.
            if is_known or any(field.sql == label for field in self.filters.used):
                return [Shape(field.sql) for field in free if field.table is self.root and not field.column.is_id]
            return [Shape(f"DISTINCT {label}")]
        if self._is_one_row():
            spelled = [f for f in free if f.terms and f.terms <= name_terms(self.text) - wording.GENERIC]
            both = " and " in self.text and len(spelled) > 1
            return [Shape(", ".join(f.sql for f in spelled))] if both else [Shape(field.sql) for field in named]
        if all(field in self.fields.measures for field in named):
            follows_a_sum = any(wording.SUM.search(earlier.text) for earlier in self.filters.earlier[:1])
            add_up = all(
                f.terms & (wording.QUANTITY | wording.AMOUNT) or (follows_a_sum and not f.is_price) for f in named
            )
            if add_up and not wording.WHICH.search(self.text):
                return [Shape(f"SUM({field.sql})") for field in named]
            return [Shape(f"DISTINCT {self.fields.label(self.root)}, {field.sql}") for field in named]
        return [Shape(f"DISTINCT {field.sql}") for field in named]


def _is_for_each(price: Field, quantity: Field) -> bool:
    """`hours` are multiplied by a `rate`, but a `cost` or `fee` beside them is already for the whole."""
    is_whole = price.terms & {"cost", "fee"} and not re.search("(?i)hour|night|per|unit|rate", price.column.name)
    return not (is_whole and quantity.terms & wording.TIME_USED)
