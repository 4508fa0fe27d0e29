"""The conditions that a goal puts on rows. Each is a list of the ways that it could be meant."""

import re
from decimal import Decimal

from orchestrator_capabilities.tables import periods, wording
from orchestrator_capabilities.tables.fields import Field, Fields
from orchestrator_capabilities.tables.matching import Scope
from orchestrator_capabilities.tables.mentions import Mention, fold
from orchestrator_capabilities.tables.periods import PERIOD
from orchestrator_capabilities.tables.schema import Table, is_about, is_period, literal, name_terms
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.rendering import question_and_answer

_NUMBER = r"[$€£¥]?(-?\d+(?:\.\d+)?)"
_COMPARISON = "|".join(f"(?:{words})" for words in wording.COMPARISONS.values())
_TIME_UNIT = "minute|hour|day|night|week"
_OPPOSITES = {">": "<=", "<": ">=", ">=": "<", "<=": ">", "BETWEEN": "NOT BETWEEN"}
_LACKS = re.compile(rf"{wording.NEGATION.pattern}|\b(?:no|lacks?|lacking) (?:\w+ ){{0,2}}$")
_FLAGS = [("yes", "no"), ("true", "false"), ("y", "n"), ("1", "0")]


class Filters:
    def __init__(self, fields: Fields, scope: Scope, facts: list[str]) -> None:
        self.required: list[list[str]] = []
        self.optional: list[str] = []
        self.used: list[Field] = []
        self.several: list[str] = []
        """Expressions that are given more than one value, and so may be wanted for each."""
        self.units: set[str] = set()
        self.is_instead = False
        """Whether a condition takes the place of an earlier goal's."""
        self.is_complete = True
        """False if the goal has a condition that no column was found for."""
        self.text = scope.text
        """What is left of the goal once the conditions are taken out."""
        self._fields, self._scope = fields, scope
        self._values()
        self._unknown_names(scope.goal)
        self._thresholds(facts)
        self._periods()
        self._keys()
        self._flags()
        # Conditions are joined by AND, which would be the wrong reading here.
        self.is_complete &= not (len(self.required) > 1 and not self.several and re.search(r"\bor\b", self.text))
        self.earlier = [Filters(fields, each, []) for each in reversed(scope.earlier)]
        """Of the goals that this one leans on, the latest first."""
        for earlier in self.earlier:
            self._inherit(earlier)

    def _inherit(self, earlier: "Filters") -> None:
        """The conditions of an earlier goal, except on columns that this one has its own word on."""
        taken = {_column_of(ways[0]) for ways in self.required if ways}
        self.required += [ways for ways in earlier.required if ways and _column_of(ways[0]) not in taken]
        self.is_instead |= any(ways and _column_of(ways[0]) in taken for ways in earlier.required)
        self.used += earlier.used
        self.several += [each for each in earlier.several if "each" in self.text]

    def _require(self, conditions: dict[Field, str], found: re.Match[str] | None = None) -> None:
        self.is_complete &= bool(conditions)
        self.required.append(list(conditions.values()))
        self.used += conditions if len(conditions) == 1 else []
        if found:
            self.text = self.text.replace(found[0], "§", 1)

    def _values(self) -> None:
        groups: dict[tuple[tuple[Field, ...], bool], list[Mention]] = {}
        for mention in (m for m in self._scope.mentions if m.cells[0].table in self._fields.tables):
            held = list(dict.fromkeys(self._fields.of(cell.column) for cell in mention.cells))
            if not mention.sure:
                self.optional += [f"{self._fields.of(c.column).sql} = {literal(c.value)}" for c in mention.cells[:2]]
                continue
            held = self._fields.named(self.text, held) or held
            groups.setdefault((tuple(held), mention.negated), []).append(mention)
        for (held_by, negated), mentions in groups.items():
            conditions = {}
            for field in held_by:
                values = dict.fromkeys(literal(c.value) for m in mentions for c in m.cells if c.column is field.column)
                conditions[field] = _one_of(field.sql, list(values), negated=negated)
            self._require(conditions)
            # Those that an earlier goal found are taken together, unless each is asked for.
            are_apart = mentions[0].words.lower() in self._scope.goal.lower() or not wording.SUM.search(self.text)
            are_apart |= bool(wording.APART.search(self.text))
            self.several += [held_by[0].sql] if len(mentions) > 1 and are_apart and not negated else []

    def _unknown_names(self, goal: str) -> None:
        """'Customers in Atlantis' must find none, and not count them all."""
        known = {*self._scope.matched, *wording.GENERIC, *name_terms(self._scope.root.file)}
        for found in re.finditer(r"\b(?:in|from|to|by|for|at|of|does|did|named|called) ([A-Z]\w+(?: [A-Z]\w+)*)", goal):
            is_spent = fold(found[1]) not in self._scope.text
            is_month = re.match(PERIOD, f"{found[1].lower()} 2000")
            if not (is_spent or is_month or name_terms(found[1]) <= known):
                texts = [field for field in self._fields.all if field.column.type == "VARCHAR"]
                self._require({field: f"{field.sql} = {literal(found[1])}" for field in texts[:12]})

    def _thresholds(self, facts: list[str]) -> None:
        self.text = _in_digits(periods.in_full(_as_defined(self.text, facts)))
        for words, side in (("later|after|onwards?", "since"), ("earlier|before", "until")):
            self.text = re.sub(
                rf"(?:in |from )?({PERIOD}) (?:or |and )?(?:{words})\b(?! [\dt])", rf"{side} \1", self.text
            )
        forms = rf"between {_NUMBER} and {_NUMBER}|({_COMPARISON}) {_NUMBER}"
        forms += rf"|{_NUMBER}(?: (\w+))? or (more|less|\w+er)"
        for found in re.finditer(rf"(?<!\w)(?:{forms})\b(?!-)(?=\W?(\w*))", self.text):
            low, high, words, number, bound, own_unit, side, unit = found.groups()
            unit = own_unit or unit
            is_day = number and periods.UNREAD.match(found.string, found.start(4))  # "since 10 June"
            is_time = is_day or re.fullmatch(PERIOD, low or number or "")
            if is_time and (low or re.match("before|after|since|until", words)):
                continue
            is_lower = re.match("less|fewer|under|lower|shorter|smaller|cheaper|younger|lighter|earlier", side or "")
            operator = "BETWEEN" if low else _operator(words) if words else "<=" if is_lower else ">="
            if re.search(r"(?:\bnot|n't|\bno) (?:\w+ )?$", self.text[: found.start()]):
                operator = _OPPOSITES[operator]
            numbers = [low, high] if low else [number or bound]
            candidates = self._compared(found, unit)
            self._require({f: f"{f.sql} {operator} {_converted(numbers, unit, f)}" for f in candidates}, found)
            self.units.update(terms(unit))
        if other := re.search(rf"\b({_COMPARISON}) (?:that|this|it|the|its|their)\b(?: [a-z]+){{0,2}}", self.text):
            self._against(other, facts)

    def _against(self, found: re.Match[str], facts: list[str]) -> None:
        """'Below its reorder level' is against a column, and 'above that' against an earlier result."""
        measures, operator = self._fields.measures, _operator(found[1])
        columns = [f for f in measures if f.terms and f.terms <= name_terms(found[0])]
        known = [figure.value for fact in facts for figure in figures(question_and_answer(fact)[1])]
        known = [literal(value) if isinstance(value, str) else value for value in known]
        if columns and not (known and found[0].split()[1] == "the"):
            rest = [f for f in measures if f is not columns[0]]
            stocks = [f for f in rest if f.terms & wording.QUANTITY and not f.terms & wording.PRICE]
            compared = self._fields.named(self.text[: found.start()], rest) or stocks or rest
            self._require({f: f"{f.sql} {operator} {columns[0].sql}" for f in compared}, found)
            return
        compared = self._compared(found, "") if known else []
        if len(compared) > 1:  # the question that found the limit may say what it is a limit on
            compared = self._fields.named(question_and_answer(facts[-1])[0].lower(), compared) or compared
        self._require({f: f"{f.sql} {operator} {known[-1]}" for f in compared}, found)

    def _compared(self, found: re.Match[str], unit: str) -> list[Field]:
        fields, measures = self._fields, self._fields.measures
        if any(is_about(table, noun) for table in fields.tables for noun in terms(unit)):
            return []
        scale = next((scale for scale in wording.SCALES if name_terms(unit) & scale.keys()), {})
        alike = [f for f in measures if f.terms & scale.keys()]
        close = " ".join([*found.string[: found.start()].split()[-3:], found[0]])
        is_money = re.search("[$€£¥]|euro|dollar|pound", found[0] + unit)
        priced = [f for f in measures if name_terms(f.column.name) & (wording.PRICE | wording.AMOUNT) and is_money]
        measures = priced or measures
        own = [f for f in alike if f.table is fields.scope.root]
        named = own or fields.named(unit, measures) or alike or fields.named(close, measures)
        # "Over 9 years" is about no column that the goal leaves unnamed: it may be about a date.
        return named or fields.named(self.text, measures) or ([] if unit in ("years", "months") else measures)

    def _periods(self) -> None:
        found = list(re.finditer(rf"\b(?:({_COMPARISON}|between|from) )?({PERIOD})\b", self.text))
        if not found:
            return
        negation = wording.NEGATION.search(self.text[: found[0].start()])
        self.is_complete &= not negation or "§" in negation[0]  # In "not sent in May", it is the value's.
        dated = [field for field in self._fields.all if is_period(field.column)]
        dated = self._fields.named(self.text, dated) or [field for field in dated if field.table is dated[0].table]
        conditions = {}
        for field in dated:
            parts = [periods.value_in(field, match[2]) for match in found]
            (expression, first), words = parts[0], found[0][1]
            if len(parts) == 2 and words in ("between", "from"):
                conditions[field] = f"{expression} >= {first} AND {parts[1][0]} <= {parts[1][1]}"
            elif any(match[1] not in (None, "from") for match in found):
                tests = (f"{e} {_operator(match[1] or '')} {v}" for (e, v), match in zip(parts, found, strict=True))
                conditions[field] = " AND ".join(tests)
            else:
                self.is_complete &= all(other == expression for other, _ in parts)
                conditions[field] = _one_of(expression, [value for _, value in parts])
                self.several += [expression] if len(parts) > 1 else []
        self._require(conditions)
        for match in found:
            self.text = self.text.replace(match[0], "§", 1)

    def _keys(self) -> None:
        """'Order 1042', or 'a rating of 5'."""
        keys: dict[Field, list[str]] = {}
        self.text = re.sub(r"\b(\d+)-([a-z]+)\b", r"\2 \1", self.text)  # "3-bedroom"
        for found in re.finditer(r"\b([^\W\d]+) (?:(?:id|number|no\.?|of|is|=) )?#?(\d+(?:\.\d+)?)\b", self.text):
            subject = self._fields.subject(found[1])
            if isinstance(subject, Table):
                own = [f for f in self._fields.all if f.table is subject and f.column.unique and f.column.is_number]
                subject = own[0] if own else None
            ids = [f for f in self._fields.all if f.column.is_id and name_terms(found[1]) & name_terms(f.column.name)]
            if (field := subject or next(iter(ids), None)) and field.column.is_number:
                keys.setdefault(field, []).append(found[2])
                self.text = self.text.replace(found[0], f"{found[1]} §", 1)
        for field, values in keys.items():
            self._require({field: _one_of(field.sql, values)})
            self.several += [field.sql] * (len(values) > 1)

    def _flags(self) -> None:
        """'Active members', where `active` holds yes and no."""
        for field in self._fields.all:
            spelled = {sample.lower(): sample for sample in field.column.samples}
            flag = next((flag for flag in _FLAGS if set(flag) == set(spelled)), None)
            if not flag or field in self.used:
                continue
            for word in re.finditer(r"\w+", self.text):
                is_opposite = word[0][:2] in ("un", "in") and self._names_flag(word[0][2:], field)
                if is_opposite or self._names_flag(word[0], field):
                    negated = is_opposite or bool(_LACKS.search(self.text[: word.start()]))
                    self._require({field: f"{field.sql} = {literal(spelled[flag[negated]])}"}, word)
                    break

    def _names_flag(self, word: str, field: Field) -> bool:
        """'Late' is enough for `returned_late`, unless another column has that word too."""
        said = name_terms(word)
        is_last = said == {*terms(field.column.name)[-1:]} and said <= field.terms
        is_shared = any(said & other.terms for other in self._fields.all if other is not field)
        return bool(said) and (
            said == field.terms or (is_last and (not is_shared or field.terms <= name_terms(self.text)))
        )


def _column_of(condition: str) -> str:
    return re.split(r" (?:[<>=]|IN|NOT|BETWEEN)", condition, maxsplit=1)[0]


def _as_defined(text: str, facts: list[str]) -> str:
    """ "Count as seniors" as "aged 10 or over", if a sentence that was looked up sets one such limit."""
    limit = rf"(?:\w+ )?(?:(?:{_COMPARISON}) {_NUMBER}(?: \w+)?|{_NUMBER}(?: \w+)? or (?:more|less|\w+er))"
    limits = [found[0] for fact in facts for found in re.finditer(limit, question_and_answer(fact)[1].lower())]
    return re.sub(rf"\b{wording.DEFINED_AS} [\w -]+", limits[0], text) if len(limits) == 1 else text


def _in_digits(text: str) -> str:
    """'ten' as 10, and '1.5 million' as 1500000."""
    text = re.sub(
        rf"\b(?:(?<=than )|(?<=over )|(?<=under )|(?<=least )|(?=an? \w+ or ))an? (?={_TIME_UNIT})", "1 ", text
    )
    for figure in spelled_figures(text):
        if figure.text not in ("half", "double", "twice", "triple", "third", "quarter"):
            text = re.sub(rf"\b{figure.text}\b", str(figure.value), text)
    for figure in figures(text):
        if isinstance(figure.value, Decimal) and re.search("[,a-z]", figure.text) and not figure.percent:
            text = text.replace(figure.text, f"{figure.value:f}")
    return text


def _operator(words: str) -> str:
    return next((sign for sign, forms in wording.COMPARISONS.items() if re.fullmatch(forms, words)), "=")


def _one_of(expression: str, values: list[str], *, negated: bool = False) -> str:
    if len(values) == 1:
        return f"{expression} {'<>' if negated else '='} {values[0]}"
    return f"{expression} {'NOT IN' if negated else 'IN'} ({', '.join(values)})"


def _converted(numbers: list[str], unit: str, field: Field) -> str:
    """Ten minutes, for a column of milliseconds."""
    for scale in wording.SCALES:
        given, held = ([scale[t] for t in found if t in scale] for found in (terms(unit), field.terms))
        if given and held:
            return " AND ".join(f"{float(n) * given[0] / held[0]:.12g}" for n in numbers)
    return " AND ".join(numbers)
