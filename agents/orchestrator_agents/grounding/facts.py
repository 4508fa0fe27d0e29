"""What figures may be taken from: things that a person said, observations, and earlier results."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from orchestrator_capabilities.text.sentences import sentences
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Observation, Source
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.figures import Figure, figures, spelled_figures
from orchestrator_contracts.rendering import render
from orchestrator_contracts.results import TaskResult

MAX_CLAIMS = 200
"""Supported figures that a result lists."""


@dataclass(frozen=True)
class Fact:
    """A value, or one sentence of a passage, that has a source."""

    value: Json
    key: str
    """Of the message that holds it."""
    sources: Sequence[Source]
    observed: bool = False
    quoted: bool = False
    result: TaskResult | None = None
    """The earlier task that it is from. Only what was traced there counts here."""
    cut: Cut | None = None

    @cached_property
    def text(self) -> str:
        return "\n".join(leaves(self.value))

    @cached_property
    def folded(self) -> str:
        return self.text.casefold()

    @cached_property
    def lines(self) -> set[str]:
        return set(self.folded.splitlines())

    @cached_property
    def words(self) -> set[str]:
        return {term for term in terms(self.text[:5_000]) if not term.isdigit()}

    @cached_property
    def figures(self) -> list[Figure]:
        stated, spelled = figures(self.text), spelled_figures(self.text[:50_000])
        # "2 150" is one number in French, and two in a table that a PDF has flattened.
        stated += figures("\n".join(each.text.replace(" ", "\n") for each in stated if re.search(r"\d \d", each.text)))
        if self.result:
            listed = {claim.text: bool(claim.evidence) for claim in self.result.figures}
            stated = [figure for figure in stated if listed.get(figure.text, len(listed) >= MAX_CLAIMS)]
            cited = " ".join(source.excerpt for source in self.sources).casefold()
            spelled = [figure for figure in spelled if listed.get(figure.text, figure.text.casefold() in cited)]
        rows = len(self.value) if isinstance(self.value, list) and not (self.result or self).cut else 0
        return stated + (figures(str(rows)) if rows > 1 else []) + spelled

    def supports(self, claim: Figure, claims: Sequence[Figure]) -> bool:
        """One of an answer's claims. It may drop a minus sign only if another one shows it."""
        # A cut list's length counts nothing, even if a row has it for an id. Only a listing of the rows may show it.
        if (self.result or self).cut and isinstance(self.value, list) and len(claims) < len(self.value) == claim.value:
            return False
        signed = (each for each in claims if isinstance(each.value, Decimal) and -each.value == claim.value)
        return self.holds(claim, True) or (self.holds(claim) and any(self.holds(each, True) for each in signed))

    def holds(self, claim: Figure, strictly: bool = False) -> bool:
        return any(each.stands_for(near, strictly) for each in (claim, *claim.others) for near in self._near(each))

    def _near(self, claim: Figure) -> Iterator[Figure]:
        """Only the figures nearest the claim are compared, since a table may hold a hundred thousand."""
        yield from self._dates.get(claim.value if isinstance(claim.value, str) else claim.text, ())
        for scale in () if isinstance(claim.value, str) else (1, -1, 100, -100, Decimal("0.01"), Decimal("-0.01")):
            index = bisect_left(self._numbers, Decimal(claim.value) * scale, key=lambda figure: Decimal(figure.value))
            yield from self._numbers[max(index - 6, 0) : index + 6]

    @cached_property
    def _numbers(self) -> list[Figure]:
        numbers = (f for each in self.figures for f in (each, *each.others) if not isinstance(f.value, str))
        return sorted({(f.value, f.units, f.may_be_ratio): f for f in numbers}.values(), key=lambda f: f.value)

    @cached_property
    def _dates(self) -> dict[str, list[Figure]]:
        """By each way to name one: whole, without its year, and by its year."""
        dates = {f.value: f for each in self.figures for f in (each, *each.others) if isinstance(f.value, str)}
        return {name: [figure] for day, figure in dates.items() for name in (day, day[-6:], day[:4])}


def quoted_sentences(observation: Observation) -> list[Source]:
    """If the observation is a set of passages, each of their sentences, as a source."""
    texts = set(leaves(observation.value)) if isinstance(observation.value, list | dict) else set()
    return [
        source.model_copy(update={"excerpt": sentence})
        for source in observation.sources
        if source.excerpt in texts
        for sentence in sentences(source.excerpt)
    ]


def leaves(value: Json) -> Iterator[str]:
    """A value's texts and numbers, and those of its keys that are data, such as years."""
    if isinstance(value, dict | list):
        yield from (key for key in value if key[:1].isdigit()) if isinstance(value, dict) else ()
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield render(value)


def has_two_figures(goal: str, inputs: Sized) -> bool:
    return len(inputs) + len(figures(goal)) > 1
