"""Remembering what a pure function made of JSON values and contracts, which can't be hashed."""

from collections.abc import Callable
from threading import Lock
from typing import ParamSpec, TypeVar

from cachetools import LRUCache, cached
from pydantic_core import to_json

P = ParamSpec("P")
T = TypeVar("T")
_MOST = 64


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    """For work that every step would repeat. Callers share the result, and must not change it."""
    return cached(LRUCache(_MOST), key=lambda *args, **kwargs: to_json((args, kwargs)), lock=Lock())(function)
