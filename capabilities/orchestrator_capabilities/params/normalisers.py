"""Turn what people say into what a capability takes, before its params are validated."""

import inspect
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from orchestrator_capabilities.capability import Capability, Context, Normaliser
from orchestrator_capabilities.params.coercion import takes_date
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.figures import figures
from orchestrator_contracts.numerals import CHINESE, number_words

# Longer ones first, so that "the day before yesterday" is not found as "yesterday".
RELATIVE_DAYS = {
    **{"day before yesterday": -2, "day after tomorrow": 2, "yesterday": -1, "today": 0, "tomorrow": 1},
    **{"前天": -2, "昨天": -1, "昨日": -1, "今天": 0, "今日": 0, "明天": 1, "明日": 1, "后天": 2},
}
_DAYS_AGO = re.compile(r"(\d{1,4}) ?(?:days? ago|天前)")
_LABEL = re.compile(
    rf"(?:[a-z]+ ){{0,3}}(?:no\.? ?|# ?)?([0-9]+)|([{CHINESE}]+)"
    r"|(?:(?:[a-z]+ ){0,2}(?:number|no\.) |(?!the |that |this |which |another )[a-z]+ )?([a-zà-ÿ]+)"
    rf"|[^\W\d{CHINESE}]{{0,4}}([0-9]+|[{CHINESE}]+)号[^\W\d{CHINESE}]{{0,4}}"
)
_QUALIFIED = re.compile(r"\b(?:or|and|to|not|minus|negative|about|over|under|than|before|after|last|next)\b|[负或和]")


def normalised(capability: Capability, params: JsonObject, context: Context) -> JsonObject:
    """A date is read by the run's clock, unless the param has a normaliser of its own."""
    chosen = {name: _to_date for name in params if takes_date(capability.manual.parameters, name)}
    chosen |= capability.normalisers
    return {
        name: chosen[name](value, context) if name in chosen and value is not None else value
        for name, value in params.items()
    }


def normaliser(given: str | Callable[..., Any]) -> Normaliser:
    """A built-in one by name, or a function of the value and, if it has a second required parameter, the context."""
    if isinstance(given, str):
        if given not in _BUILT_IN:
            raise InputError(f"There is no normaliser '{given}'.{suggest(given, _BUILT_IN)}")
        return _BUILT_IN[given]
    with suppress(ValueError):  # some built-ins have no signature
        if sum(each.default is each.empty for each in inspect.signature(given).parameters.values()) > 1:
            return given
    return lambda value, context: given(value)


def _to_date(value: Any, context: Context) -> Any:
    """What it can't read is left for validation to refuse."""
    if isinstance(value, list):
        return [_to_date(item, context) for item in value]
    text = unicodedata.normalize("NFKC", str(value)).strip().lower().removeprefix("the ")
    ago = _DAYS_AGO.fullmatch(text)
    if ago or text in RELATIVE_DAYS:
        return (context.now.date() + timedelta(days=-int(ago[1]) if ago else RELATIVE_DAYS[text])).isoformat()
    dates = [each.value for each in figures(text) if each.text == text and not each.others]
    return dates[0] if dates and isinstance(dates[0], str) else value


def _to_number(value: Any, context: Context) -> Any:
    """The whole number in a label, as in "furnace no. 1", "number one" or "一号炉". All else is left as it is."""
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), str(value)).strip().lower()  # full-width digits too
    if isinstance(value, str) and not _QUALIFIED.search(text) and (label := _LABEL.fullmatch(text)):
        written = label[label.lastindex or 0]
        spelled = [str(n) for start, end, n in number_words(text) if text[start:end] == written and n < 100]
        return written if written.isdigit() else next(iter(spelled), value)
    return value


_BUILT_IN: dict[str, Normaliser] = {"number": _to_number, "date": _to_date}
