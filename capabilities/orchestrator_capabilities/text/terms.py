"""Search terms: the one way that text is split for matching goals to capabilities, tables and passages."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"[{_CJK}]+|[^\W\d_{_CJK}]+|\d+")
_UNSPACED = re.compile(f"[{_CJK}]")
_HAN = "\u3040-\u30ff\u3400-\u9fff"
# OCR and justified PDFs set every character apart. A space between longer runs parts two words.
_GAP = re.compile(rf"(?<=[{_HAN}])(?<![{_HAN}]{{2}})\s+(?=[{_HAN}](?![{_HAN}]))")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_STOP = """a about all also am an and any are as at be been but by can could did do does each for from get give had has
have how i if in into is it its many me much my of on or our please s should so t tell than that the their them then
there these they this those to too up us was we were what when where which who whom whose why will with would
you your"""
STOP_WORDS = frozenset(_STOP.split())


def terms(text: str) -> list[str]:
    """Stemmed, unaccented words without the commonest ones."""
    kept = (word for word in map(str.casefold, words(text)) if word not in STOP_WORDS)
    return [word if word.isdigit() or _UNSPACED.match(word) else _stem(word) for word in kept]


def is_alike(attached: str, name: str) -> bool:
    """An attachment comes before a file whose every word is in its name, as "My orders" does before "orders"."""
    return set() < set(terms(name)) <= set(terms(attached))


def words(text: str) -> list[str]:
    """As they are written. Scripts with no spaces give overlapping pairs."""
    found = []
    for token in _TOKEN.findall(_GAP.sub("", _CAMEL.sub(" ", unicodedata.normalize("NFKC", text)))):
        if _UNSPACED.match(token):
            found += [token[start : start + 2] for start in range(max(len(token) - 1, 1))]
        else:
            found.append(token)
    return found


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    bare = "".join(char for char in unicodedata.normalize("NFD", word) if not unicodedata.combining(char))
    # A stemmer keeps state, so threads can't share one.
    return str(snowballstemmer.stemmer("english").stemWord(bare))
