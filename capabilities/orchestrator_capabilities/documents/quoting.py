"""Pick the sentence that best answers a goal, by the words that tell it from the others."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from orchestrator_capabilities.sentences import is_table_row, sentences
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.rendering import question_and_answer

_VAGUE = frozenset(
    terms(
        "cost total amount value number look find pay rate long often over out per get go need take "
        "year month week day make someone keep one once much pounds euros dollars come"
    )
)
_WANTS_A_FIGURE = re.compile(r"how (?:many|much|long|often)|cost|fee|rate|price|when|percent|^look up:", re.IGNORECASE)
_NAME = re.compile(r"(?<=\w )[A-Z]")
# What a question calls a figure, where the sentence only writes it out.
_IMPLIED = [
    (re.compile(r"\d ?%|\d per ?cent"), "percentage"),
    (re.compile(r"(?:%|cent) off\b"), "discount"),
    (re.compile(r"\d years old|\d years of age"), "age"),
    (re.compile(r"(?:at least|no less than) \W?\d", re.IGNORECASE), "minimum"),
    (re.compile(r"(?:at most|no more than|up to) \W?\d", re.IGNORECASE), "maximum"),
]
# "Up to 200, the clerk signs. Larger sums go to the manager": either alone may mislead.
_NEXT_TIER = re.compile(r"(?:Larger|Bigger|Higher|Longer|Smaller|Above|Beyond|Otherwise|Anything|After that)\b")


@dataclass(frozen=True)
class Quote:
    text: str
    matched: list[str]
    """The goal's terms that it holds, with its headings and its table's header."""
    share: float
    """Of the goal's telling terms."""


@dataclass(frozen=True)
class _Sentence:
    text: str
    own: set[str]
    around: set[str]
    is_header: bool


def best_quote(goal: str, context: Sequence[str], passages: Iterable[tuple[str, str]]) -> Quote | None:
    """`passages` are headings and texts. The words of `context`, such as earlier results, only break ties."""
    found = [sentence for headings, text in passages for sentence in _sentences(headings, text)]
    wanted = list(dict.fromkeys(terms(goal)))
    hints = set(terms(" ".join(context))) - {*wanted, *_VAGUE}
    found_names = set(terms(names_found(context)))
    holders = Counter(term for sentence in found for term in sentence.own)

    def weight(terms: Iterable[str]) -> float:
        return sum((0.2 if t in _VAGUE else 1) * (1 + math.log(len(found) / max(holders[t], 1)) / 3) for t in terms)

    def score(sentence: _Sentence) -> float:
        own = weight(term for term in wanted if term in sentence.own)
        around = weight(term for term in wanted if term in sentence.around - sentence.own)
        fits = (
            _NAME.search(sentence.text)
            if re.match("who", goal, re.I)
            else _WANTS_A_FIGURE.search(goal) and re.search(r"\d", sentence.text)
        )
        own += 2 * weight(found_names & sentence.own)
        ties = (
            0.3 * min(weight(hints & sentence.own), 3)
            + 0.4 * bool(fits)
            - 0.1 * sentence.is_header
            - (len(sentence.own) < 2)
        )
        return own + 0.7 * around + ties if own + around else 0

    best = max(range(len(found)), key=lambda index: score(found[index]), default=None)
    if best is None or not score(found[best]):
        return None
    first = best - bool(best and _NEXT_TIER.match(found[best].text))
    quoted = (
        found[first : first + 2]
        if any(_NEXT_TIER.match(s.text) for s in found[first + 1 : first + 2])
        else [found[best]]
    )
    matched = [term for term in wanted if any(term in each.own | each.around for each in quoted)]
    hinted = bool(found_names & quoted[0].own)
    telling = {term for term in wanted if term not in _VAGUE and not term.isdigit()} or set(wanted)
    return Quote(
        " ".join(each.text for each in quoted), matched, (len(telling.intersection(matched)) + hinted) / len(telling)
    )


def names_found(facts: Sequence[str]) -> str:
    """Those in short earlier results: "Who delivers there?" is about the place that was just found."""
    answers = " ".join(question_and_answer(fact)[1] for fact in facts if len(fact) < 300)
    cells = re.findall(r"(?<=: )[a-z]+\b(?=[,;]|$)", answers)
    answers = re.sub(r"\S+: ", "", answers)
    return " ".join([*re.findall(r"\b[A-Z]\w+", answers), *cells]) if len(answers.split()) < 8 else ""


def _sentences(headings: str, text: str) -> Iterator[_Sentence]:
    topic, header = set(terms(headings)), set[str]()
    for sentence in sentences(text):
        own = set(terms(" ".join([sentence, *(name for words, name in _IMPLIED if words.search(sentence))])))
        is_header = is_table_row(sentence) and not header
        header = (header or own) if is_table_row(sentence) else set()
        yield _Sentence(sentence, own, topic | header, is_header)
