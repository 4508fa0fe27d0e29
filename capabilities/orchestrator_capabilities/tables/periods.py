"""The days, months, quarters and years that a goal names, in lower case, and their SQL."""

import re

from orchestrator_capabilities.tables import wording
from orchestrator_capabilities.tables.fields import Field
from orchestrator_capabilities.tables.schema import literal
from orchestrator_contracts.figures import figures

_MONTHS = wording.MONTHS.split()
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TO = "and|to|until|through"
PERIOD = rf"\d{{4}}-\d\d(?:-\d\d)?|(?:(?:{_MONTH}|q[1-4]),? (?:of )?)?(?:19|20)\d\d|(?<=in )(?:{_MONTH}|q[1-4])"
_PARTS_OF_A_YEAR = {
    "first half|h1": "from january to june",
    "second half|h2": "from july to december",
    **{f"{nth} quarter": f"in q{n}" for n, nth in enumerate(("first", "second", "third", "(?:fourth|last)"), 1)},
}
UNREAD = re.compile(
    rf"\b(?:{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY}|\d\d?[/.]\d\d?(?=[/.])|\d+0s"
    r"|(?:spring|summer|autumn|winter|early|late|mid|week|start|end)(?=[ -](?:of )?§)"
    r"|week(?:end|day)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)days?)\b"
)
"""What narrows a period further than any filter here can."""


def in_full(text: str) -> str:
    """With ISO days, and with the month and the year that both ends of a range share given to the first too."""
    for words, months in _PARTS_OF_A_YEAR.items():
        text = re.sub(rf"\b(?:in |for |during )?(?:the )?(?:{words}) (?:of )?(?=\d{{4}})", f"{months} ", text)
    text = re.sub(rf"\b(?:the )?({_DAY}) (?:of )?({_MONTH})\b", r"\1 \2", text)
    text = re.sub(rf"\b(between|from) (?:the )?({_DAY}) ({_TO}) (?={_DAY} ({_MONTH}))", r"\1 \2 \4 \3 ", text)
    end = rf"(?:{_DAY} )?(?:{_MONTH})(?: {_DAY})?"
    text = re.sub(rf"\b(between|from) ({end}) (?:{_TO}) ({end}),? (\d{{4}})", r"\1 \2 \4 and \3 \4", text)
    for figure in figures(text):
        if isinstance(figure.value, str):
            text = re.sub(rf"\b{re.escape(figure.text)}", figure.value, text)
    return text


def value_in(field: Field, words: str) -> tuple[str, str]:
    """An expression, and the value that it has in this period."""
    year = "".join(re.findall(r"\d{4}", words))
    if not field.column.is_date:
        return field.sql, year or "NULL"
    if re.match(r"\d{4}-", words):
        return (f"{field.sql}::DATE" if len(words) == 10 else f"strftime({field.sql}, '%Y-%m')"), literal(words)
    if words == year:
        return f"year({field.sql})", year
    if words[0] == "q":
        quarter = f"quarter({field.sql})"
        return (f"year({field.sql}) * 10 + {quarter}" if year else quarter), year + words[1]
    month = [name[:3] for name in _MONTHS].index(words[:3]) + 1
    if year:
        return f"strftime({field.sql}, '%Y-%m')", f"'{year}-{month:02}'"
    return f"month({field.sql})", str(month)
