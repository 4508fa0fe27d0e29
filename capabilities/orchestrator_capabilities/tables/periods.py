"""The days, months, quarters and years that a goal names, in lower case, and their SQL."""

import re
from contextlib import suppress
from datetime import datetime

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.fields import Field
from orchestrator_capabilities.tables.schema import literal
from orchestrator_contracts.figures import figures

_MONTHS = wording.MONTHS.split()
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS)
_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_TO = "and|to|until|through"
_PART = rf"(?:{_MONTH}|q[1-4]|h[12])"
PERIOD = rf"\d{{4}}-\d\d(?:-\d\d)?|(?:{_PART},? (?:of )?)?(?:19|20)\d\d|(?<=in ){_PART}"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4}
_OTHER_WORDS = {
    "on or after": "since",
    r"on or before|(?:by|as of)(?= \d{4}-\d\d-)": "until",
    "prior to": "before",
}
UNREAD = re.compile(
    rf"\b(?:{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY}|\d\d?[/.]\d\d?(?=[/.])|\d+0s"
    r"|(?:spring|summer|autumn|winter|early|late|mid|start|end|half|quarter|days|weeks?|months)(?=[ -](?:of )?§)"
    rf"|(?:{_DAY}|{'|'.join(_ORDINALS)})(?=(?:-|, | (?:{_TO}|or) )§)"
    r"|week(?:end|day)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)days?)\b"
)
"""What narrows a period, which stands as §, further than any filter here can."""


def in_full(text: str) -> str:
    """With ISO days, and with the month and the year that both ends of a range share given to the first too."""
    part = rf"\b(?:the )?({'|'.join(_ORDINALS)}) (quarter|half)(?= (?:of )?\d{{4}})"
    text = re.sub(part, lambda found: f"{found[2][0]}{_ORDINALS[found[1]]}", re.sub(r"\bsept\b", "sep", text))
    text = re.sub(rf"\b(?:the )?({_DAY}) (?:of )?({_MONTH})\b", r"\1 \2", text)
    text = re.sub(rf"\b(between|from) (?:the )?({_DAY}) ({_TO}) (?={_DAY} ({_MONTH}))", r"\1 \2 \4 \3 ", text)
    end = rf"(?:{_DAY} )?({_MONTH})(?: {_DAY})?"
    text = re.sub(rf"\b(between|from) ({end}) (?:{_TO}) ({end}),? (\d{{4}})", _with_both_years, text)
    for figure in figures(text):
        with suppress(ValueError):  # A number, or a day that no calendar has.
            day = datetime.strptime(str(figure.value), "%Y-%m-%d").date()
            text = re.sub(rf"\b(?<!top ){re.escape(figure.text)}", str(day), text)
    for words, meant in _OTHER_WORDS.items():
        text = re.sub(rf"\b(?:{words})\b", meant, text)
    return text


def _with_both_years(found: re.Match[str]) -> str:
    lead, start, first_month, end, last_month, year = found.groups()
    return f"{lead} {start} {int(year) - (_month(first_month) > _month(last_month))} and {end} {year}"


def _month(words: str) -> int:
    return [name[:3] for name in _MONTHS].index(words[:3]) + 1


def value_in(field: Field, words: str) -> tuple[str, str]:
    """An expression, and the value that it has in this period."""
    year = "".join(re.findall(r"\d{4}", words))
    if not field.column.is_date:
        return field.sql, year or "NULL"
    if re.match(r"\d{4}-", words):
        return (f"{field.sql}::DATE" if len(words) == 10 else f"strftime({field.sql}, '%Y-%m')"), literal(words)
    if words == year:
        return f"year({field.sql})", year
    if words[0] in "qh":
        part = f"quarter({field.sql})" if words[0] == "q" else f"(quarter({field.sql}) + 1) // 2"
        return (f"year({field.sql}) * 10 + {part}" if year else part), year + words[1]
    month = _month(words)
    if year:
        return f"strftime({field.sql}, '%Y-%m')", f"'{year}-{month:02}'"
    return f"month({field.sql})", str(month)
