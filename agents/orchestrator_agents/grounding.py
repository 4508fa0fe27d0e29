"""Trace an answer's figures to the request or an observation. This shows provenance, not correctness."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from orchestrator_agents.runtime import Called
from orchestrator_capabilities.sentences import sentences
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Observation, Source
from orchestrator_contracts.figures import Figure, figures, spelled_figures
from orchestrator_contracts.rendering import render
from orchestrator_contracts.results import Claim, Grounding, TaskResult

_MAX_CLAIMS = 200
_NOT_A_CLAIM = re.compile(r"^\s*\d{1,2}[.)](?=\s+[^\W\d])|\blines? \d+(?:[-–]\d+)?|\[\d{1,2}\]", re.MULTILINE)
_UNIT_FACTORS = {
    "second": (60, 1000, 3600),
    "minut": (60,),
    "hour": (24, 60, 3600),
    "day": (7, 24, 365),
    "week": (7, 52),
    "month": (12,),
    "year": (12, 52, 365),
    "annual": (12,),
    "kg": (1000,),
    "km": (1000,),
}


@dataclass(frozen=True)
class _Fact:
    """A value, or one sentence of a passage, that has a source."""

    value: Json
    key: str
    sources: list[Source]
    observed: bool = False
    quoted: bool = False
    unsupported: frozenset[str] = frozenset()

    @cached_property
    def text(self) -> str:
        return "\n".join(_leaves(self.value))

    @cached_property
    def figures(self) -> list[Figure]:
        stated = [figure for figure in figures(self.text) if figure.text not in self.unsupported]
        counted = figures(str(len(self.value))) if isinstance(self.value, list) and len(self.value) > 1 else []
        return stated + counted + spelled_figures(self.text)

    @cached_property
    def words(self) -> set[str]:
        return {term for term in terms(self.text[:5_000]) if not term.isdigit()}

    @cached_property
    def _exact(self) -> set[Decimal | str]:
        return {figure.value for figure in self.figures}

    def holds(self, claim: Figure) -> bool:
        return claim.value in self._exact or any(claim.stands_for(figure) for figure in self.figures)


class Evidence:
    """All that one task may take figures from."""

    def __init__(self, goal: str) -> None:
        self._goal = set(terms(goal))
        self._facts: list[_Fact] = []

    def add_statement(self, value: Json, key: str, source: Source) -> None:
        """Something that a person said."""
        self._facts.append(_Fact(value, key, [source]))

    def add_result(self, result: TaskResult, key: str) -> None:
        """A figure that was unsupported in an earlier task stays so."""
        self._facts.append(_Fact(result.value, key, result.sources, unsupported=frozenset(result.unsupported)))

    def add_observation(self, called: Called) -> None:
        """A value counts only if the figures that produced it have sources: `calculate("1250")` launders nothing."""
        observation = called.observation
        if observation.status != "ok" or self._invented(observation.operands):
            return
        if quotes := quoted_sentences(observation):
            self._facts += [_Fact(quote.excerpt, called.key, [quote], observed=True, quoted=True) for quote in quotes]
        else:
            self._facts.append(_Fact(observation.value, called.key, observation.sources, observed=True))

    def trace(self, answer: Json) -> Grounding:
        text = "\n".join(_leaves(answer))
        wanted = self._goal | set(terms(text[:5_000]))
        # Best first: the answer itself, then what this task observed, then the closest wording.
        facts = sorted(
            self._facts,
            key=lambda fact: (fact.value != answer, not fact.observed, -len(fact.words & wanted) * fact.quoted),
        )
        claimed = self._claimed(text, answer)
        support = [(figure, next((fact for fact in facts if fact.holds(figure)), None)) for figure in claimed]
        cited = [fact for _, fact in support if fact]
        said = text.strip(" .").casefold()
        verbatim = [fact for fact in facts if said and fact.observed and said in fact.text.casefold()][:1]
        if not any(fact.observed for fact in cited):
            cited += verbatim or [fact for fact in facts if fact.observed][:1]
        claims = [
            Claim(text=figure.text, evidence=fact.key, source=next(iter(fact.sources), None))
            if fact
            else Claim(text=figure.text)
            for figure, fact in support
        ]
        return Grounding(
            grounded=all(fact for _, fact in support) if support else (True if verbatim else None),
            figures=[claim for n, claim in enumerate(claims) if n < _MAX_CLAIMS or claim.evidence is None],
            sources=list(dict.fromkeys(source for fact in cited for source in fact.sources)),
            conflicts=list(dict.fromkeys(conflict for fact in cited if fact.quoted for conflict in self._rivals(fact))),
        )

    def trace_result(self, called: Called) -> Grounding:
        """For a call whose result is the answer as it stands. Its operands alone decide."""
        observation = called.observation
        quotes = quoted_sentences(observation)
        text = "\n".join([quote.excerpt for quote in quotes] or _leaves(observation.value))
        stated = list(dict.fromkeys(figure.text for figure in figures(text)))
        if stated and self._invented(observation.operands):
            return Grounding(grounded=False, figures=[Claim(text=figure) for figure in stated])
        cited = {figure.text: quote for quote in reversed(quotes) for figure in figures(quote.excerpt)}
        return Grounding(
            grounded=True if text else None,
            figures=[
                Claim(text=figure, evidence=called.key, source=cited.get(figure, observation.sources[0]))
                for figure in stated[:_MAX_CLAIMS]
            ],
            sources=observation.sources,
        )

    def _claimed(self, text: str, answer: Json) -> list[Figure]:
        """List numbers and citations are not claims."""
        if isinstance(answer, str):
            for name in {source.name for fact in self._facts for source in fact.sources if "." in source.name}:
                text = text.replace(name, " ")
            text = _NOT_A_CLAIM.sub(" ", text)
        return list(dict.fromkeys(figures(text)))

    def _invented(self, operands: list[str]) -> bool:
        used = [figure for operand in operands for figure in figures(operand)]
        loose = [figure for figure in used if not self._has_source(figure)]
        if len(loose) == len(used):
            return bool(loose)
        # Beside figures with a source, a formula may hold constants: for percentages, a mean, or the goal's units.
        constants = {
            0,
            1,
            100,
            len(used) - len(loose),
            *(n for unit in self._goal for n in _UNIT_FACTORS.get(unit, ())),
        }
        return any(figure.percent or figure.value not in constants for figure in loose)

    def _has_source(self, operand: Figure) -> bool:
        readings = [operand]
        if isinstance(operand.value, Decimal) and 0 < operand.value < 2 and operand.value != 1:
            readings.append(Figure(operand.text, abs(1 - operand.value)))  # 0.88 or 1.12, for a rate of 12%
        return any(fact.holds(reading) for fact in self._facts for reading in readings)

    def _rivals(self, cited: _Fact) -> Iterator[str]:
        """Sentences of other files that say the same thing with another figure."""
        for other in self._facts:
            if other.quoted and other.sources[0].name != cited.sources[0].name and cited.figures and other.figures:
                alike = len(cited.words & other.words) >= 0.75 * len(cited.words | other.words) > 0
                if alike and not all(other.holds(figure) for figure in cited.figures):
                    yield f"{cited.sources[0].name} says “{cited.text}” but {other.sources[0].name} says “{other.text}”"


def quoted_sentences(observation: Observation) -> list[Source]:
    """If the observation is a set of passages, each of their sentences, as a source."""
    texts = set(_leaves(observation.value)) if isinstance(observation.value, list | dict) else set()
    return [
        source.model_copy(update={"excerpt": sentence})
        for source in observation.sources
        if source.excerpt in texts
        for sentence in sentences(source.excerpt)
    ]


def _leaves(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield render(value)
