"""Find the figures in a text, and tell whether one stands for another."""

import re
from dataclasses import dataclass
from decimal import Context, Decimal

from orchestrator_contracts.numerals import CHINESE, number_words
from orchestrator_contracts.spellings import CURRENCIES, MONTHS, SCALES, unit_names

_MONTH, _SCALE, _MONEY, _PER_CENT = (
    "(?i:{})(?:(?<![A-Za-zÀ-ÿ])|(?![A-Za-zÀ-ÿ]))".format("|".join(map(re.escape, sorted(words, key=len, reverse=True))))
    for words in (MONTHS, SCALES, CURRENCIES, {"%", "％", "per cent", *unit_names("concentr-percent")})
)
_SIGN = "(?i:{})".format("|".join(re.escape(word) for word in sorted(CURRENCIES, reverse=True) if len(word) < 4))
_NUMERAL, _DIGITS = rf"[\d{CHINESE[:12]}]", str.maketrans(CHINESE[:11], "00123456789")
_FIGURE = re.compile(
    rf"""\b(?:(?P<day>\d\d?)(?:st|nd|rd|th|er|\.|º)?\ (?:de\ |of\ )?(?P<month>{_MONTH})
      | (?=\w+\ \d|\w{{3,4}}\.\ \d\d?,\ \d{{4}})(?P<month_first>{_MONTH})\.?\ \d\d?(?:st|nd|rd|th)?)
      (?:[.,]?\ (?:de\ )?(?P<year>\d{{4}}))?\b(?![.,]\d|%)
    | (?<![\dA-Za-z])(?:\d{{4}}(?:-\d\d-\d\d|[/.]\d\d?[/.]\d\d?)|\d\d?[-./]\d\d?[-./][12]\d{{3}})(?!\d)
    | (?:{_NUMERAL}{{4}}\ ?年\ ?)?{_NUMERAL}{{1,2}}\ ?月\ ?(?:{_NUMERAL}{{1,3}}\ ?[日号號]|\d\d?$)
    | (?P<minus>(?<![A-Za-zÀ-ÿ_\d)%.-])(?<!\d[^\s,;:=(，])[-−–－])?
      (?:(?=\D{{1,4}}\d)(?<![A-Za-z\d])(?P<before>{_SIGN}|百分之)\ ?(?P<late_minus>[-−])?|(?<![A-Za-z_\d.]))
      (?P<digits>(?P<english>(?!0,)\d{{1,3}}(?:,\d\d)?(?:,\d{{3}})+(?!\d)(?:\.\d+)?)
      | (?!0)\d{{1,3}}(?:(?:[\ \xa0\u202f'’]\d{{3}})+(?:,\d+|(?<!\ \d{{3}})\.\d+)?
        | (?:\.\d{{3}})+(?:,\d+|\.\d{{3}}))(?![.,]?\d)
      | (?<![A-Za-z\d],)(?<!\[)\d+,\d+(?![.,]?\d|,[A-Za-z]) | \d+(?:\.\d+)?(?:[eE][-+]?\d{{1,3}})? | \.\d+)
      (?:[^\S\n]?(?P<percent>{_PER_CENT}) | (?P<gap>[^\S\n])?(?P<scale>{_SCALE}))?
      (?=(?(scale)\.?)[^\S\n]?(?:de\ |d['’])?(?!{_SIGN}\ ?\d)(?P<after>{_MONEY})|)""",
    re.VERBOSE,
)
_VAGUE = re.compile(r"(?i)[百千万]|hundred|c[ie]*nto?\b|\w+-(?:first|second|third|\w+th)")
_EXACT = Context(prec=400)
_MULTIPLES = {"twice": 2, "double": 2, "half": 2, "triple": 3, "third": 3, "quarter": 4, "dozen": 12}


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal | str
    """A number, at the precision shown; or an ISO date."""
    units: frozenset[str] = frozenset()
    """The currencies that it may be in, or % for a percentage."""
    others: tuple["Figure", ...] = ()
    """What else it may mean: 1.250 is 1250 in German, and 5m may be metres."""
    may_be_ratio: bool = False
    """It is a cell or a fraction, with no unit. The 1 of "1 manager" is not 100%."""

    def stands_for(self, other: "Figure", strictly: bool = False) -> bool:
        """Whether this is `other`, rounded to the precision shown. 12% stands for 0.12, and 0.12 for 12%.

        Strictly, it also has the same sign, and no other unit.
        """
        if isinstance(other.value, str):
            return other.value.endswith(self.value) if isinstance(self.value, str) else self.text == other.value[:4]
        if isinstance(self.value, str) or (strictly and self.units and other.units and not self.units & other.units):
            return False
        is_ratio = not strictly or "%" in other.units or (other.may_be_ratio and -2 < other.value < 2)
        converted = other.value * 100 if "%" in self.units else other.value / 100
        values = [other.value, converted] if is_ratio and "%" in self.units ^ other.units else [other.value]
        half_step = Decimal(5).scaleb(int(self.value.as_tuple().exponent) - 1)
        return any(abs((v if strictly or self.value < 0 else abs(v)) - self.value) <= half_step for v in values)


def figures(text: str, yearless: bool = False) -> list[Figure]:
    """The numbers written in digits, and whole dates. Digits inside a name, such as `t1`, are not figures.

    With `yearless`, "March 15" is a date too, written -03-15.
    """
    matches = _FIGURE.finditer(text)
    return [figure for match in matches for figure in ([_number(match)] if match["digits"] else _date(match, yearless))]


def _number(match: re.Match[str]) -> Figure:
    digits, word, minus = match["digits"], match["scale"] or "", "-" if match["minus"] or match["late_minus"] else ""
    start = match.start("minus" if match["minus"] else "late_minus" if minus else "digits")
    unit = match["percent"] or match["before"] or match["after"]
    units = frozenset(CURRENCIES.get(unit.lower(), "%") if unit else ())
    # A line that is one number is a cell, which a program wrote.
    is_cell = not (match.string[start - 1 : start] + match.string[match.end() : match.end() + 1]).strip("\n")
    english, german = re.sub(r"[,\s'’]", "", digits), re.sub(r"[.\s'’]", "", digits).replace(",", ".")
    spellings = [german if ("," in digits and not match["english"]) or digits.count(".") > 1 else english]
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits) and (units or not is_cell):
        spellings.append(german)
    powers = [SCALES.get(word.lower(), 0)]
    if word.isascii() and 0 < len(word) < 3 and not units and (match["gap"] or word not in "kKM"):
        powers.insert(0, 0)  # metres, tonnes or a seat
    value, *others = (Decimal(minus + each).scaleb(n, _EXACT) for each in spellings for n in powers)
    text, may_be_ratio = match.string[start : match.end()], not units and (is_cell or not digits.isdigit())
    return Figure(text, value, units, tuple(Figure(text, other, units) for other in others), may_be_ratio)


def _date(match: re.Match[str], yearless: bool) -> list[Figure]:
    written = re.sub(r"(\d?)十(\d?)", lambda ten: f"{ten[1] or 1}{ten[2] or 0}", match[0].translate(_DIGITS))
    numbers: list[str | int] = re.findall(r"\d+", written)
    if name := match["month"] or match["month_first"]:
        numbers = [match["year"] or 0, MONTHS.get(name.lower(), 0), numbers[0]]
    year, month, day = map(int, [0, *numbers][-3:])
    orders = [(year, month, day)]
    if day > 999:  # The year is last, and only dots say that the day is first.
        orders = [(day, month, year), (day, year, month)][: 1 if "." in match[0] else 2]
    dates = tuple(Figure(match[0], f"{y or ''}-{m:02}-{d:02}") for y, m, d in dict.fromkeys(orders) if m <= 12)
    if dates and (year or (yearless and not match[0].islower())):
        return [Figure(match[0], dates[0].value, others=dates[1:])]
    # "5 may be late" is no date, but "5 mai" is.
    return [Figure(n, Decimal(n), others=dates) for n in re.findall(r"\d+", written)]


def spelled_figures(text: str, certain: bool = False) -> list[Figure]:
    """Numbers in words. With `certain`, not those that may be other words: "one of", "due", "per cent", "万一"."""
    rest = _FIGURE.sub("|", text)
    words = () if certain else set(re.findall("[a-z]+", text.lower()))
    found = [Figure(word, Decimal(n)) for word, n in _MULTIPLES.items() if word in words]
    for start, end, value in number_words(rest):
        said, lead = rest[start:end], "百分之" * rest.endswith("百分之", 0, start)
        units = figures(f"{lead}0{rest[end : end + 30]}")[0].units
        is_vague = value == 1 or said.lower() in SCALES or _VAGUE.match(rest, start)
        if not certain or (not is_vague and (units or value > 12 or said == text.strip(" .。"))):
            found.append(Figure(said, Decimal(value).normalize() if value > 999 else Decimal(value), units))
    return found
