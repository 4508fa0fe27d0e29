"""References to earlier results: `${t1}`, `${t1.0.total}`, `${item}`, and `${a|b}` for whichever of two ran.

`$${` is a literal `${`, and `$2` is a price.
"""

import re
from collections.abc import Callable, Mapping

from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import sole, to_text

ITEM = "item"
REQUEST = "request"
REFERENCE = r"\$\{([\w-]+(?:\|[\w-]+)*)((?:\.[^.{}\[\]]+|\[\d+\])*)\}"
_REFERENCE = re.compile(rf"\$\$\{{|{REFERENCE}")

Embed = Callable[[str, str], str]


class UnresolvedReference(Exception):
    pass


def is_reference(text: str) -> bool:
    match = _REFERENCE.fullmatch(text)
    return bool(match and match[1])


def escaped(text: str) -> str:
    """So that nothing in it reads as a reference."""
    return text.replace("${", "$${")


def referenced(value: Json, by_index: bool = True) -> list[str]:
    """The ids that a value refers to, at any depth. Without `by_index`, not those of which it takes one item."""
    if isinstance(value, str):
        found = (match for match in _REFERENCE.finditer(value) if match[1])
        return [name for m in found if by_index or not re.match(r"[.\[]\d", m[2]) for name in m[1].split("|")]
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [name for child in children for name in referenced(child, by_index)]


def rename(value: Json, names: Mapping[str, str]) -> Json:
    def swap(match: re.Match[str]) -> str:
        return f"${{{'|'.join(names.get(n, n) for n in match[1].split('|'))}{match[2]}}}" if match[1] else match[0]

    return _map_strings(value, lambda text: _REFERENCE.sub(swap, text))


def without_references(value: Json) -> Json:
    return _map_strings(value, lambda text: _REFERENCE.sub(" ", text))


def resolve(value: Json, results: Mapping[str, Json], embed: Embed | None = None) -> Json:
    """Fill in every reference, or raise. A string that is one reference becomes the value, with its type."""

    def fill(text: str) -> Json:
        match = _REFERENCE.fullmatch(text)
        return _look_up(match, results) if match and match[1] else interpolate(text, results, embed)

    return _map_strings(value, fill)


def interpolate(text: str, results: Mapping[str, Json], embed: Embed | None = None) -> str:
    filled, position = "", 0
    for match in _REFERENCE.finditer(text):
        filled += text[position : match.start()]
        position = match.end()
        if not match[1]:
            filled += "${"
            continue
        value = sole(_look_up(match, results))
        if value is None:
            raise UnresolvedReference(f"{match[0]} is null")
        written = value if isinstance(value, str) else to_text(value)
        plain_number = isinstance(value, int | float) and value >= 0
        filled += embed(filled, written) if embed and not plain_number else written
    return filled + text[position:]


def _map_strings(value: Json, change: Callable[[str], Json]) -> Json:
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _look_up(match: re.Match[str], results: Mapping[str, Json]) -> Json:
    if not (ran := [name for name in match[1].split("|") if name in results]):
        raise UnresolvedReference(f"{match[0]} names no task that ran. For either of two branches, write ${{A|B}}")
    if len(ran) > 1:  # as fan-outs that each picked some items do. To take one would lose the other
        raise UnresolvedReference(f"{match[0]} is for one branch, but {' and '.join(ran)} ran. Give each its own task")
    value = results[ran[0]]
    for step in re.findall(r"[^.\[\]]+", match[2]):
        is_index = step.isdecimal() and len(step) < 10
        if isinstance(value, list) and len(value) == 1 and not is_index:
            value = value[0]  # a column of a one-row table
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and is_index and int(step) < len(value):
            value = value[int(step)]
        else:
            raise UnresolvedReference(f"{match[0]} has no '{step}': the value there is {_shape(value)}")
    return value


def _shape(value: Json) -> str:
    if isinstance(value, dict):
        return f"an object with {', '.join(list(value)[:20]) or 'no keys'}"
    return f"a list of {len(value)}" if isinstance(value, list) else "a single value"
