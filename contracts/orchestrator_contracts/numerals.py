"""Find numbers that are spelled in words or in Chinese numerals."""

import re
from functools import cache, lru_cache

from orchestrator_contracts.spellings import LANGUAGES, SCALES

CHINESE = "零〇一二三四五六七八九十两百千万亿萬億"
_WORD = re.compile(rf"quatre-vingts?[a-z-]{{0,9}}|soixante-[a-z-]{{3,9}}|[a-zà-ÿ]{{1,60}}|[{CHINESE}]", re.IGNORECASE)
_JOINERS = ("", " ", "-", "-et-", " and ", " et ", " y ", " e ")
_RANGE = re.compile(r"(\w{4}) and [\w-]+ \w*\1\b")  # two hundred and three hundred


def number_words(text: str) -> list[tuple[int, int, int]]:
    """Each one's start, end and value."""
    found: list[tuple[int, int, int]] = []
    for word in _WORD.finditer(text):
        for value in _values(word[0].lower()) or ():
            gap = text[found[-1][1] : word.start()] if found and not _RANGE.match(text, found[-1][1] - 4) else None
            multiplies = value > 1 and str(value).rstrip("0") == "1" and gap in ("", " ")
            goes_on = gap in _JOINERS and (multiplies or found[-1][2] % 10 ** len(str(value)) == 0)
            start, _, total = found.pop() if goes_on else (word.start(), 0, 0)
            # "Thousand" multiplies only what came after "million".
            factor = total % value if multiplies else 0
            found.append((start, word.end(), total - factor + value * (factor or 1)))
    return found


@lru_cache(maxsize=65_536)
def _values(word: str) -> tuple[int, ...] | None:
    """Of the names that a word is made of, as "neunhundertelf" is. None if it is another word."""
    for size in range(len(word), 0, -1):
        if word[:size] in _names() and (rest := _values(word[size:])) is not None:
            return (_names()[word[:size]], *rest)
    return None if word else ()


@cache
def _names() -> dict[str, int]:
    from unicode_rbnf import RbnfEngine  # slow, and most commands read no answer

    found = {"hundred": 100, "hundert": 100, "ciento": 100, "百": 100, "千": 1000}
    for engine in map(RbnfEngine.for_language, LANGUAGES):
        for number in (*range(100), *range(100, 1000, 100)):
            found |= dict.fromkeys(engine.format_number(number).text_by_ruleset.values(), number)
    return found | {word: 10**power for word, power in SCALES.items() if len(word) > 3 or word in ("mil", *CHINESE)}
