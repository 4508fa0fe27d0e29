"""What figures may be taken from: things that a person said, observations, and earlier results."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from orchestrator_capabilities.text.sentences import sentences
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Observation, Source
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

    @cached_property
    def text(self) -> str:
        return "\n".join(leaves(self.value))

    @cached_property
    def words(self) -> set[str]:
        return {term for term in terms(self.text[:5_000]) if not term.isdigit()}

    @cached_property
    def figures(self) -> list[Figure]:
        stated, spelled = figures(self.text), spelled_figures(self.text)
        if self.result:
            listed = {claim.text: bool(claim.evidence) for claim in self.result.figures}
            stated = [figure for figure in stated if listed.get(figure.text, len(listed) >= MAX_CLAIMS)]
            cited = " ".join(source.excerpt for source in self.sources).casefold()
            spelled = [figure for figure in spelled if figure.text.casefold() in cited]
        counted = figures(str(len(self.value))) if isinstance(self.value, list) and len(self.value) > 1 else []
        return stated + counted + spelled

    def holds(self, claim: Figure) -> bool:
        """Only the figures nearest the claim are compared, since a table may hold a hundred thousand."""
        if isinstance(claim.value, str):
            return any(claim.stands_for(date) for date in self._dates.get(claim.value[-5:], ()))
        near = list(self._dates.get(claim.text, ()))
        for target in (sign * claim.value * scale for sign in (1, -1) for scale in (1, 100, Decimal("0.01"))):
            index = bisect_left(self._numbers, target, key=lambda figure: Decimal(figure.value))
            near += self._numbers[max(index - 2, 0) : index + 2]
        return any(claim.stands_for(figure) for figure in near)

    @cached_property
    def _numbers(self) -> list[Figure]:
        distinct = {(f.value, f.percent): f for f in self.figures if not isinstance(f.value, str)}
        return [distinct[key] for key in sorted(distinct)]

    @cached_property
    def _dates(self) -> dict[str, list[Figure]]:
        """By month and day; and one for each year."""
        found: dict[str, list[Figure]] = {}
        for value, figure in {f.value: f for f in self.figures if isinstance(f.value, str)}.items():
            found.setdefault(value[-5:], []).append(figure)
            found[value[:4]] = [figure]
        return found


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
