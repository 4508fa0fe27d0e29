"""Plain JSON values, and their one spelling."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from orchestrator_contracts.base import Json

MAX_DEPTH = 100
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTED = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def clean_text(text: str) -> str:
    """Replace what PostgreSQL (NUL) or UTF-8 (a lone surrogate) can't hold."""
    return text.replace("\x00", "\ufffd") if text.isascii() else _UNSTORABLE.sub("\ufffd", text)


def plain(
    value: object, text: Callable[[str], str] = clean_text, depth: int = MAX_DEPTH, other: Callable[[Any], object] = str
) -> Json:
    """Any Python value as JSON that every store can hold. `text` gets strings and keys, `other` unknown types."""
    if isinstance(value, str):
        return text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float | Decimal):
        return _number(value)
    if depth == 0:
        return "[nested too deeply]"
    if isinstance(value, Mapping):
        return {text(str(key)): plain(item, text, depth - 1, other) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, text, depth - 1, other) for item in value]
    if isinstance(value, bytes):
        return text(value.decode(errors="replace"))
    return plain(
        to_jsonable_python(value, fallback=lambda inner: plain(other(inner), text, depth - 1, other)), text, depth - 1
    )


def _number(value: int | float | Decimal) -> Json:
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value() and value.adjusted() < 300:
            return int(value)
        # Text, where a float would lose digits.
        return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, int):
        return int(value) if value.bit_length() < 4000 else str(Decimal(value))
    return float(value) if math.isfinite(value) else str(value)


def to_text(value: object) -> str:
    """Compact JSON. Keys keep their order, which matters in a table's columns and a schema's properties."""
    return _COMPACT.encode(value)


def digest(value: object) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(_SORTED.encode(value).encode()).hexdigest()


def sole(value: Json) -> Json:
    """The one value in a one-row, one-column result; any other value as it is."""
    inner = value
    while isinstance(inner, list | dict) and len(inner) == 1:
        inner = inner[0] if isinstance(inner, list) else next(iter(inner.values()))
    return value if isinstance(inner, list | dict) else inner


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"


def abridged(value: Json, limit: int = 500) -> Json:
    """A short value as it is, and of a long one the start of its JSON. The rest is never written out."""
    start = "".join(islice(_COMPACT.iterencode(value), limit + 1))
    return value if len(start) <= limit else f"{start[:limit]}… [shortened]"


def one_line(text: str, limit: int = 300) -> str:
    return shorten(" ".join(text.split()), limit)
