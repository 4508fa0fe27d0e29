"""Read one cell as a number or a date, in the ways that people write them."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from typing import NamedTuple

_SIGNS = "$¢-¥֏؋৳฿៛\u20a0-\u20c0元円"
CURRENCY = re.compile(rf"[A-Z]{{0,2}}[{_SIGNS}]")
MISSING = re.compile(rf"[-–—?\s{_SIGNS}]*|na|#?n/a|n\.a\.|nan|null|none|nil|\\n", re.IGNORECASE)
PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,2})?")
_UNIT = re.compile(rf"{CURRENCY.pattern}|%|^[A-Z]{{3}} |^(USD|EUR|GBP|CHF)| [^\W\d]{{1,3}}$")
_NUMBER = {
    ".": re.compile(r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d)*([, '’]\d{3})+)(\.\d*)?|\.\d+)([eE][-+]\d{1,3})?", re.ASCII),
    ",": re.compile(r"[-+]?((\d+|[1-9]\d{0,2}([. '’]\d{3})+)(,\d+)?|,\d+)([eE][-+]\d{1,3})?", re.ASCII),
}
_NARROW = str.maketrans("０１２３４５６７８９．，％￥−–\u00a0\u202f\u2009", "0123456789.,%¥--   ")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+Z?)?")
_PART = r"(\d{1,4}|[^\W\d]{3,10})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:[^\W\d]+, )?{_PART}([-/., 年]+){_PART}[-/., 月]+(\d{{1,4}})日?"
    r"(?:[ T,]+(\d\d?)(:\d\d[:.\d]*) ?([AaPp][Mm])? ?(?:UTC)?(Z|[-+][\d:]+)?)?"
)
_LANGUAGES = ["id", "tr", "ru", "pl", "sv", "da", "nl", "pt", "it", "es", "fr", "de", "en_GB", "en"]


class Figure(NamedTuple):
    digits: str
    unit: str = ""


@lru_cache(maxsize=65_536)
def figure(cell: str, mark: str) -> Figure | None:
    """`mark` is the decimal mark."""
    text, unit = cell.translate(_NARROW), ""
    if found := _UNIT.search(text):
        text, unit = text[: found.start()].rstrip() + text[found.end() :].lstrip(), found[0].strip()
        if unit.isalpha() and not found.start() and not is_currency(unit):
            return None
    text = re.sub(r"^\( *(.+?) *\)$|^(.+)-$", r"-\1\2", text) if text.endswith((")", "-")) else text
    if not _NUMBER[mark].fullmatch(text):
        return None
    return Figure(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."), unit)


def is_currency(unit: str) -> bool:
    from babel import numbers

    return bool(CURRENCY.fullmatch(unit)) or (len(unit) == 3 and unit.isupper() and numbers.is_currency(unit))


@lru_cache(maxsize=65_536)
def moment(cell: str, order: str) -> datetime | None:
    """`order` is `day` or `month`: which comes first in 01/02/2024."""
    if _ISO.fullmatch(cell):  # the quick way
        with suppress(ValueError):
            return datetime.fromisoformat(cell)
    if not (found := _DATE.fullmatch(cell.translate(_NARROW))):
        return None
    day, gap, month, year, hour, rest, half, zone = found.groups("")
    if len(day) == 4 and day.isdigit():
        day, year = year, day
    elif day.isalpha() or (order == "month" and month.isdigit() and gap in "-/"):
        day, month = month, day
    # 1.2.10 is a version, and 10 11 12 is three numbers.
    if len(year) not in (2, 4) or (month.isdigit() and (gap in ", " or (gap == "." and len(day + month + year) < 6))):
        return None
    try:
        number = int(month) if month.isdigit() else _months()[month.lower()]
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
        full = int(year) if len(year) == 4 else int(year) + (2000 if year < "50" else 1900)
        return datetime.fromisoformat(f"{full:04}-{number:02}-{int(day):02} {hours:02}{rest}{zone}")
    except (KeyError, ValueError):
        return None


@cache
def _months() -> dict[str, int]:
    from babel.dates import get_month_names

    lists = (get_month_names(width, locale=language) for language in _LANGUAGES for width in ("wide", "abbreviated"))
    return {name.lower().rstrip("."): number for names in lists for number, name in names.items()}


def look(cell: str) -> tuple[bool, ...]:
    """How a text is written, whatever it says. The first two are the plainest signs."""
    return cell[:1].isupper(), *(bool(re.search(sign, cell)) for sign in (r"[\d@]", " ", "[_:]"))


@lru_cache(maxsize=65_536)
def kind(cell: str) -> str:
    """`number`, `date` or `text`; or nothing, for a cell that holds no value."""
    if MISSING.fullmatch(cell):
        return ""
    if PLAIN.fullmatch(cell) or figure(cell, ".") or figure(cell, ","):
        return "number"
    return "date" if moment(cell, "day") or moment(cell, "month") else "text"
