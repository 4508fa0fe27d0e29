"""Trace an answer's figures to the request or an observation. This shows provenance, not correctness."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial

from orchestrator_agents.grounding.facts import MAX_CLAIMS, Fact, leaves, quoted_sentences
from orchestrator_agents.grounding.origins import ADDRESS, origins
from orchestrator_agents.runtime import Called, Origins
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Observation, Source
from orchestrator_contracts.figures import Figure, figures, spelled_figures
from orchestrator_contracts.people import Answer
from orchestrator_contracts.results import Claim, Grounding, TaskResult
from orchestrator_contracts.spellings import unit_names

_MAX_CITED = 4
_LIST_NUMBER = re.compile(r"^[ \t]*(\d{1,2})[.)](?=\s+[^\W\d])", re.MULTILINE)
_CITATION = re.compile(r"\blines? \d+(?:[-–]\d+)?|(?<=[\w.] )\[\d\]|(?<=[\w.])\[\d\]|\d\d?月(?! ?\d)")
_DENIAL = re.compile(r"Denied by (.+?): (.+)", re.DOTALL)
_UNIT_FACTORS = {
    (24, 60, 1000, 3600): unit_names("duration-second", "duration-minute", "duration-hour"),
    (7, 24, 52, 365): unit_names("duration-day", "duration-week"),
    (12, 52, 365): unit_names("duration-month", "duration-year"),
    (1000,): {"kg", "km", *unit_names("mass-kilogram", "length-kilometer")},
}


def with_doubts(grounding: Grounding, inputs: Iterable[TaskResult], own: Iterable[str] = ()) -> Grounding:
    """A result that rests on one in doubt is in doubt too."""
    inherited = (f"it rests on {result.id}, which is in doubt" for result in inputs if result.doubts)
    doubts = list(dict.fromkeys([*own, *inherited]))
    return grounding.model_copy(update={"grounded": False, "doubts": doubts}) if doubts else grounding


class Evidence:
    """All that one task may take figures from."""

    def __init__(self, goal: str, given: Iterable[Fact]) -> None:
        self._goal = goal[:5_000]
        self._facts = list(given)

    def texts(self, doubted: bool = True) -> list[str]:
        return [fact.text for fact in self._facts if doubted or not (fact.result and fact.result.doubts)]

    def add_answer(self, answer: Answer, key: str) -> None:
        self._facts.append(Fact(answer.reason or answer.value, key, [Source(name="person", place=answer.by)]))

    def origins(self, capability: Capability | None, proposed: JsonObject, instructions: str = "") -> Origins:
        facts = [*self._facts, Fact(instructions, "", [Source(name="instructions")])]
        return partial(origins, facts, capability.manual.parameters if capability else {}, proposed)

    def is_drawn_on(self, answer: Json) -> bool:
        """Whether an answer has any word or figure, beyond the request's, from a result or from a person."""
        asked = (fact.text for fact in self._facts if fact.key == "request")
        own = set(terms("\n".join(leaves(answer))[:5_000])).difference(terms(self._goal), *map(terms, asked))
        return any(own.intersection(terms(fact.text[:50_000])) for fact in self._facts if fact.key != "request")

    def add_observation(self, called: Called) -> None:
        """A value counts only if the figures that produced it have sources: `calculate("1250")` launders nothing."""
        observation = called.observation
        self._add_edit(called)
        if observation.status == "denied" and (denial := _DENIAL.search(observation.error or "")):
            self._facts.append(Fact(denial[2], called.key, [Source(name="person", place=denial[1])]))
        if observation.status != "ok" or self._invented(observation):
            return
        if quotes := quoted_sentences(observation):
            self._facts += [Fact(quote.excerpt, called.key, [quote], observed=True, quoted=True) for quote in quotes]
            titles = (([each.name, re.sub(r"(line|page) \d+$", "", each.place)], each) for each in observation.sources)
            self._facts += [Fact("\n".join(title), called.key, [each], observed=True) for title, each in titles]
        else:
            sources = [*observation.sources, *self._quoted_for(observation.operands)]
            self._facts.append(Fact(observation.value, called.key, sources, observed=True, cut=observation.cut))

    def _add_edit(self, called: Called) -> None:
        if editor := called.call.edited_by:
            self._facts.append(Fact(called.call.params, called.key, [Source(name="person", place=editor)]))

    def _quoted_for(self, operands: list[str]) -> Iterator[Source]:
        """The sentences or tables that gave a call its figures, such as the rate in a calculation."""
        for figure in (figure for operand in operands for figure in figures(operand)):
            holding = [fact for fact in self._facts if fact.holds(figure)]
            if holding and all(fact.observed for fact in holding):
                yield from max(holding, key=lambda fact: len(fact.words & set(terms(self._goal)))).sources

    def trace(self, answer: Json) -> Grounding:
        text = "\n".join(leaves(answer))
        wanted = {*terms(self._goal), *terms(text[:5_000])}
        # Best first: the answer itself, then what this task observed, then the closest wording.
        facts = sorted(
            self._facts,
            key=lambda fact: (fact.value != answer, not fact.observed, -len(fact.words & wanted) * fact.quoted),
        )
        claimed = self._claimed(text, answer)
        support = [(f, next((fact for fact in facts if fact.supports(f, claimed)), None)) for f in claimed]
        cited = [fact for _, fact in support if fact]
        said = text.strip(" .").casefold()
        verbatim = [fact for fact in facts if said and fact.observed and said in fact.text.casefold()][:1]
        if not any(fact.observed for fact in cited):
            cited += verbatim or self._closest(facts, text, bool(cited))
        # So that a later task's approval shows when an address is from a document.
        addresses = set(ADDRESS.findall(text[:50_000]))
        cited += [fact for fact in facts if fact.quoted and addresses.intersection(ADDRESS.findall(fact.text))]
        claims = [
            Claim(text=figure.text, evidence=fact.key, source=next(iter(fact.sources), None))
            if fact
            else Claim(text=figure.text)
            for figure, fact in support
        ]
        return Grounding(
            grounded=all(fact for _, fact in support) if support else (True if verbatim else None),
            figures=[claim for n, claim in enumerate(claims) if n < MAX_CLAIMS or claim.evidence is None],
            sources=list(dict.fromkeys(source for fact in cited for source in fact.sources)),
            conflicts=list(dict.fromkeys(conflict for fact in cited if fact.quoted for conflict in self._rivals(fact))),
        )

    def trace_result(self, called: Called) -> Grounding:
        """For a call whose result is the answer as it stands. Its operands alone decide."""
        observation = called.observation
        self._add_edit(called)
        quotes = quoted_sentences(observation)
        text = "\n".join([quote.excerpt for quote in quotes] or leaves(observation.value))
        stated = list(dict.fromkeys(figure.text for figure in figures(text)))
        if stated and self._invented(observation):
            return Grounding(grounded=False, figures=[Claim(text=figure) for figure in stated])
        cited = {figure.text: quote for quote in reversed(quotes) for figure in figures(quote.excerpt)}
        return Grounding(
            grounded=True if text else None,
            figures=[
                Claim(text=figure, evidence=called.key, source=cited.get(figure, observation.sources[0]))
                for figure in stated[:MAX_CLAIMS]
            ],
            sources=observation.sources,
        )

    def _closest(self, facts: list[Fact], text: str, has_sources: bool) -> list[Fact]:
        """For an answer in the model's own words: the sentences that it most resembles, or what it was given."""
        words = set(terms(text[:5_000]))
        alike = [fact for fact in facts if fact.quoted and len(fact.words & words) * 2 >= len(fact.words) > 0]
        inputs = [] if has_sources else [fact for fact in facts if fact.result]
        return alike[:_MAX_CITED] or [fact for fact in facts if fact.observed][:1] or inputs

    def _claimed(self, text: str, answer: Json) -> list[Figure]:
        """List numbers and citations are not claims."""
        if isinstance(answer, str):
            names = {source.name for fact in self._facts for source in fact.sources if "." in source.name}
            for name in sorted(names, key=lambda name: (-len(name), name)):
                text = text.replace(name, " ")
            if _LIST_NUMBER.findall(text)[:1] == ["1"]:
                text = _LIST_NUMBER.sub(" ", text)
            text = _CITATION.sub(" ", text)
        return list(dict.fromkeys(figures(text, yearless=True) + spelled_figures(text[:50_000], certain=True)))

    def _invented(self, observation: Observation) -> bool:
        used = [figure for operand in observation.operands for figure in figures(operand)]
        loose = [figure for figure in used if not self._has_source(figure)]
        if len(loose) == len(used) and not any(source.place for source in observation.sources):
            return bool(loose)
        # Beside a table, a formula may convert units. Beside figures with a source, it may take a percentage or a mean.
        constants = {0, 1, 100, len(used) - len(loose)} if len(loose) < len(used) else set()
        return any("%" in f.units or not (f.value in constants or self._converts(f, observation)) for f in loose)

    def _converts(self, factor: Figure, observation: Observation) -> bool:
        """A unit that the goal or the call names, as in `sum(minutes) / 60`. `year(day)` names none."""
        text = re.sub(r"\b\w+\(", " ", " ".join([self._goal, *(each.excerpt for each in observation.sources)]))
        names = [name for factors, names in _UNIT_FACTORS.items() if factor.value in factors for name in names]
        words = set(terms(text))
        is_named = any(words.intersection(terms(name)[-1:]) or (not name.isascii() and name in text) for name in names)
        return is_named and not Fact(observation.value, "", []).holds(factor)  # `SELECT 60` only gives it back

    def _has_source(self, operand: Figure) -> bool:
        is_a_rate = isinstance(operand.value, Decimal) and 0 < operand.value < 2 and operand.value != 1
        rest = [Figure(operand.text, abs(1 - Decimal(operand.value)))] if is_a_rate else []  # 0.88 or 1.12, for 12%
        return any(fact.holds(reading) for fact in self._facts for reading in (operand, *rest))

    def _rivals(self, cited: Fact) -> Iterator[str]:
        """Sentences of other files that say the same thing with another figure."""
        for other in self._facts:
            if other.quoted and other.sources[0].name != cited.sources[0].name and cited.figures and other.figures:
                alike = len(cited.words & other.words) >= 0.75 * len(cited.words | other.words) > 0
                if alike and not all(other.holds(figure) for figure in cited.figures):
                    yield f"{cited.sources[0].name} says “{cited.text}” but {other.sources[0].name} says “{other.text}”"
