"""The specialists and capabilities that a run may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from pydantic import BaseModel

from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_capabilities.registry import Registry
from orchestrator_capabilities.text.search import TextIndex
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.selection import SpecialistCard

ACCOUNTANT = "accountant"
UNLISTED = "(those that no specialist lists)"
"""An allowance in one entry, since it is recorded with each task and may hold thousands of names."""


@dataclass(frozen=True)
class Catalogue:
    specialists: dict[str, SpecialistCard]
    capabilities: Registry
    outputs: Mapping[str, type[BaseModel]] = field(default_factory=dict)
    """By specialist: the Pydantic model of its results."""
    idle: frozenset[str] = frozenset()
    """Capabilities with nothing to work on, such as `sql` with no tables. They are offered only as a last resort."""
    built_in: frozenset[str] = frozenset()
    remembered: set[str] = field(default_factory=set)
    """In a replay, names that the record used and that are not loaded here."""
    listed: list[str] = field(default_factory=list)
    """The names and globs of the capabilities that the `assistant` does not get."""
    remote: Registry = field(default_factory=lambda: Registry(()))
    """The calls to remote agents, which only the engine makes. The one that sends a task has its specialist's name."""
    _allowances: dict[tuple[str, ...], list[str]] = field(default_factory=dict, init=False)

    def allowance(self, specialist: SpecialistCard) -> list[str]:
        patterns = tuple(specialist.capabilities)
        if "sql" in patterns and is_built_in(specialist):  # no glob could tell a database from a user's `run_sql`
            patterns = (*self._queries, *(each for each in patterns if each != "sql"))
        if patterns not in self._allowances:
            allowed = self.unlisted() if UNLISTED in patterns else self.capabilities.allowance(patterns)
            self._allowances[patterns] = [name for name in allowed if name not in self.idle] or allowed
        return self._allowances[patterns]

    @cached_property
    def _queries(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.capabilities.items() if each.manual.takes_sql)

    def unlisted(self) -> list[str]:
        listed = set(self.capabilities.allowance(self.listed))
        return [name for name in self.capabilities if name not in listed and name not in self.built_in]

    @cached_property
    def indirect(self) -> dict[str, list[str]]:
        """By default, the side effects whose direct call would bypass the instructions of a user's specialist."""
        instructed = [each for each in self.specialists.values() if each.instructions and not is_built_in(each)]
        held = {name for specialist in instructed for name in self.allowance(specialist)}
        guarded = {name for name in held if self.capabilities[name].manual.effect != "read"}
        kept = [n for n, c in self.capabilities.items() if c.direct is False or (n in guarded and not c.direct)]
        return {name: [s.name for s in self.specialists.values() if name in self.allowance(s)] for name in kept}

    def rank_specialists(self, request: str, shown: int) -> list[str]:
        """Those that have something to work on, best match first."""
        return self._specialist_index.rank(request, [card.name for card in self.active], shown)

    @cached_property
    def active(self) -> list[SpecialistCard]:
        """Those that have something to work on. No planner is shown the accountant, whom only code picks."""
        cards = (each for each in self.specialists.values() if each.name != ACCOUNTANT or not is_built_in(each))
        return [each for each in cards if self.idle.isdisjoint(self.allowance(each))]

    def rank_capabilities(self, goal: str, shown: int, specialist: SpecialistCard | None = None) -> list[str]:
        """A specialist's allowance, or else all that have something to work on, best match first."""
        among = self.allowance(specialist) if specialist else [n for n in self.capabilities if n not in self.idle]
        # The built-in ones are few, and no reason to load a model.
        return self.capabilities.index.rank(goal, among, shown + len(self.built_in.intersection(among)))

    @cached_property
    def _specialist_index(self) -> TextIndex:
        texts = {name: " ".join([name, s.description, *self.allowance(s)]) for name, s in self.specialists.items()}
        return TextIndex(texts, self.capabilities.meaning)


def with_assistant(catalogue: Catalogue, listed: list[str] | None) -> Catalogue:
    """A run keeps the `listed` that it began with, so that a specialist added since takes nothing from its plan."""
    if listed is None or listed == catalogue.listed:
        return catalogue
    catalogue = replace(catalogue, listed=listed)
    description = " ".join(catalogue.capabilities[name].manual.description for name in catalogue.unlisted()[:8])
    if "assistant" in catalogue.specialists or not description:
        return catalogue
    assistant = SpecialistCard(name="assistant", description=one_line(description, 600), capabilities=[UNLISTED])
    return replace(catalogue, specialists=catalogue.specialists | {"assistant": assistant})
