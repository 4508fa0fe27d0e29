"""Remembering what a pure function made of JSON values and contracts, which can't be hashed."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from pydantic_core import to_json

P = ParamSpec("P")
T = TypeVar("T")
_MOST = 64


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    """For work that every step would repeat. Callers share the result, and must not change it."""
    results: dict[bytes, T] = {}

    @wraps(function)
    def recall(*args: P.args, **kwargs: P.kwargs) -> T:
        key = to_json((args, kwargs))
        try:
            return results[key]
        except KeyError:
            if len(results) >= _MOST:
                results.clear()
        result = results[key] = function(*args, **kwargs)
        return result

    return recall
