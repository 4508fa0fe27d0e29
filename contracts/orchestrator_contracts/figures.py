"""Find the figures in a text, and tell whether one stands for another."""

import re
from dataclasses import dataclass
from decimal import Decimal

_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_FIGURE = re.compile(
    rf"""(?i:\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?P<month>{_MONTH})
    | (?P<month_first>{_MONTH})\ (?P<day_second>\d\d?)(?:st|nd|rd|th)?)(?:,?\ (?P<year>\d{{4}}))?\b(?![.,]\d))"""
    r"""| (?P<date>(?<![\dA-Za-z])\d{4}-\d\d-\d\d(?!\d))
    | (?:\b(?:USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|Rs\.?)|(?<![A-Za-z_\d.]))(?P<sign>(?<![\w)%-])[-−](?=[$€£¥]?\d)[$€£¥]?)?
      (?P<digits>\d{1,3}(?:,\d{3})+(?![\d])(?:\.\d+)?|\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?|\.\d+)
      (?P<unit>\s?(?:%|％|percent\b|per\ cent\b)|\s?(?:thousand|million|billion|万|亿)(?![a-z])|[kM]\b)?""",
    re.VERBOSE,
)
_SCALES = {"thousand": 3, "k": 3, "million": 6, "M": 6, "billion": 9, "万": 4, "亿": 8}
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_WORDS |= {"twice": 2, "double": 2, "half": 2, "triple": 3, "third": 3, "quarter": 4, "dozen": 12, "hundred": 100}
_WORD = re.compile(rf"\b(?:({_TENS.replace(' ', '|')})-)?({'|'.join(_WORDS)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal | str
    """A number, at the precision shown; or an ISO date."""
    percent: bool = False

    def stands_for(self, other: "Figure") -> bool:
        """Whether this is `other`, rounded to the precision shown. 12% stands for 0.12, and 0.12 for 12%."""
        if isinstance(other.value, str):
            return other.value.endswith(self.value) if isinstance(self.value, str) else self.text == other.value[:4]
        if isinstance(self.value, str):
            return False
        readings = [other.value]
        if self.percent != other.percent:
            readings.append(other.value * 100 if self.percent else other.value / 100)
        half_step = Decimal(5).scaleb(int(self.value.as_tuple().exponent) - 1)
        # "Fell by 5" may show -5, but -5 can't show 5.
        return any(abs((r if self.value < 0 else abs(r)) - self.value) <= half_step for r in readings)


def figures(text: str, yearless: bool = False) -> list[Figure]:
    """The numbers written in digits, and whole dates. Digits inside a name, such as `t1`, are not figures.

    With `yearless`, "March 15" is a date too, written -03-15.
    """
    found = []
    for match in _FIGURE.finditer(text):
        if day := match["day"] or match["day_second"]:
            is_date = match["year"] or (yearless and match[0] != match[0].lower())  # "5 may be late" is none
            found.append(Figure(match[0], _iso_date(match, int(day))) if is_date else Figure(day, Decimal(day)))
            continue
        if match["date"]:
            found.append(Figure(match[0], match["date"]))
            continue
        unit = (match["unit"] or "").strip()
        value = Decimal(("-" if match["sign"] else "") + match["digits"].replace(",", ""))
        scaled = value.scaleb(_SCALES[unit]) if unit in _SCALES else value
        found.append(Figure(match[0], scaled, percent=bool(unit) and unit not in _SCALES))
    return found


def _iso_date(match: re.Match[str], day: int) -> str:
    month = 1 + _MONTHS[: _MONTHS.find((match["month"] or match["month_first"]).lower())].count(" ")
    return f"{match['year'] or ''}-{month:02}-{day:02}"


def spelled_figures(text: str) -> list[Figure]:
    """Small numbers written in English words, which can be a figure's source."""
    return [
        Figure(match[0], Decimal(_WORDS.get((match[1] or "").lower(), 0) + _WORDS.get(match[2].casefold(), 0)))
        for match in _WORD.finditer(text)
    ]
