"""Keeps a small model to the script that a request is written in."""

import re
import unicodedata
from collections import Counter

from orchestrator_agents.asking import schemas
from orchestrator_contracts.base import Schema

_NAMES = 20


def text_like(text: str) -> Schema:
    """It translates, whatever it is told. Once a text has begun in the script, or with its name, it goes on in it."""
    if script_of(text) in ("LATIN", ""):
        return schemas.TEXT
    starts = ['[^A-Za-z" ]', *list(dict.fromkeys(re.findall("[A-Za-z]+", text)))[:_NAMES]]
    return schemas.TEXT | {"pattern": f'^({"|".join(starts)})[^"]*$', "maxLength": schemas.MAX_STRING}


def script_of(text: str) -> str:
    """That of most of its letters, such as LATIN or CJK. A letter that is a whole syllable counts for more."""
    counts: Counter[str] = Counter()
    for letter in filter(str.isalpha, text):
        script = unicodedata.name(letter, "").partition(" ")[0]
        counts[script] += 3 if unicodedata.east_asian_width(letter) == "W" else 1
    return max(counts, key=lambda script: counts[script], default="")
