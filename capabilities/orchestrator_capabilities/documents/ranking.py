"""Rank passages' sentences for a goal, by the words that tell each from the others, and by meaning."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator_capabilities.text.meaning import fuse
from orchestrator_capabilities.text.sentences import is_table_row, sentences
from orchestrator_capabilities.text.terms import terms

_AROUND = 0.6
_CONTEXT = 0.5


@dataclass(frozen=True)
class Sentence:
    text: str
    position: int
    """Among all the passages' sentences."""
    header: str
    """Of its table, if it is a row."""
    own: frozenset[str]
    around: frozenset[str]
    """The terms of its headings and its table's header."""
    score: float = 0

    def holds(self, term: str) -> bool:
        return term in self.own or term in self.around


def ranked_sentences(
    goal: str, context: Sequence[str], passages: Iterable[tuple[str, str]], closeness: Mapping[str, float]
) -> list[Sentence]:
    """The best first. `passages` are headings and texts, and `closeness` is by sentence. `context` counts for less."""
    found = list(_sentences(passages))
    wanted = dict.fromkeys(terms(" ".join(context)), _CONTEXT) | dict.fromkeys(terms(goal), 1.0)
    holders = Counter(term for sentence in found for term in sentence.own)

    def score(sentence: Sentence) -> float:
        return sum(
            weight * (1 if term in sentence.own else _AROUND) * (1 + math.log(len(found) / max(holders[term], 1)) / 3)
            for term, weight in wanted.items()
            if sentence.holds(term)
        )

    scores = fuse({each: score(each) for each in found}, {each: closeness.get(each.text, 0) for each in found})
    return [replace(each, score=fused) for each, fused in scores.items()]


def _sentences(passages: Iterable[tuple[str, str]]) -> Iterator[Sentence]:
    position = 0
    for headings, passage in passages:
        header = ""
        pieces = sentences(passage)
        for text, following in zip(pieces, [*pieces[1:], ""], strict=False):
            if not is_table_row(text):
                header = ""
            elif not header and is_table_row(following):
                header = text
                continue
            position += 1
            yield Sentence(text, position, header, frozenset(terms(text)), frozenset(terms(f"{headings} {header}")))
