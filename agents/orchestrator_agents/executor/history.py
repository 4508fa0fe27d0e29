"""What an executor knows as it works. Prompts are derived from this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from orchestrator_agents.asking.room import DOCUMENT
from orchestrator_agents.grounding.facts import leaves, quoted_sentences
from orchestrator_agents.prompts.fences import as_json, continued, document
from orchestrator_agents.runtime import Called
from orchestrator_capabilities.documents.ranking import Sentence, ranked_sentences
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Focus, Source
from orchestrator_contracts.canonical import shorten
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.figures import figures
from orchestrator_contracts.model import ModelCard
from orchestrator_contracts.rendering import labelled, render
from orchestrator_contracts.results import TaskResult

_FEWEST_STEPS = 20
_NAMING = 60
_START = 200
_SEARCHED_BY = 2_000


@dataclass(frozen=True)
class Step:
    number: int
    calls: list[Called] = field(default_factory=list)
    remark: str = ""
    """From the runtime or a person."""
    proposed: list[ProposedCall] = field(default_factory=list)
    """The calls as the model wrote them, before defaults and normalisers. A step from another version has none."""
    thought: str = ""

    @cached_property
    def results(self) -> dict[str, str]:
        """As JSON, by the observation's key."""
        return {each.key: as_json(each.observation.value) for each in self.calls if each.observation.status == "ok"}


@dataclass
class Work:
    goal: str
    inputs: list[TaskResult]
    in_full: str
    """The goal with its document's text in place, for validators. No model is given it."""
    document: Source | None = None
    """The request, if that is a document."""
    output: JsonObject | None = None
    """The schema that the plan gives its result."""
    steps: list[Step] = field(default_factory=list)
    meant: set[str] = field(default_factory=set)
    """Values that are not in the goal, and that a small model has said stand for words of it."""
    dropped: list[str] = field(default_factory=list)
    """Filters that it wrote, and then said that the goal does not ask for."""

    def focus(self, goal: str | None = None) -> Focus:
        """What to search by. No prompt shows these facts."""
        facts = [labelled(result.goal, shorten(render(result.value), 400)) for result in self.inputs]
        facts += [self.document.excerpt[:_SEARCHED_BY]] if self.document else []
        return Focus(goal=goal or self.goal, facts=facts)

    @property
    def names(self) -> list[str]:
        """What its inputs found, where that is short enough to be a name."""
        cells = (list(leaves(result.value)) for result in self.inputs)
        return [cell for few in cells if len(few) < 4 for cell in few if len(cell) < 40 and not figures(cell)]

    def successes(self) -> list[Called]:
        return [called for step in self.steps for called in step.calls if called.observation.status == "ok"]

    def sentences(self) -> list[Sentence]:
        """Those of the passages that it has found, the best for its goal first."""
        found = [called for called in self.successes() if quoted_sentences(called.observation)]
        sources = dict.fromkeys(source for called in found for source in called.observation.sources)
        context = [*self.focus().facts, *(str(called.call.params.get("query", "")) for called in found)]
        close = {
            quote.excerpt: closeness
            for called in found
            for quote, closeness in zip(
                quoted_sentences(called.observation), called.observation.closeness, strict=False
            )
        }
        passages = ((f"{each.name} {each.place}", each.excerpt) for each in sources)
        return ranked_sentences(self.goal, context, passages, close)

    @cached_property
    def keyed(self) -> dict[str, TaskResult]:
        """The inputs. Their ids won't do as keys, since a fan-out's item has that of its list."""
        return {f"input {number}": result for number, result in enumerate(self.inputs, 1)}

    def given(self, write: Callable[[Json], str]) -> dict[str, str]:
        """The texts of its document and its inputs, by key."""
        texts = {DOCUMENT: document(self.document.name, self.document.excerpt)} if self.document else {}
        return texts | {key: write(result.value) for key, result in self.keyed.items()}

    def window(self, card: ModelCard) -> list[Step]:
        """The latest steps: as many as could be named in half of a prompt, which leaves the rest for their results."""
        named = accumulate(_NAMING + min(sum(map(len, step.results.values())), _START) for step in reversed(self.steps))
        return self.steps[-max(sum(size <= card.prompt_chars // 2 for size in named), _FEWEST_STEPS) :]


def caveat(result: TaskResult) -> str:
    return f" That is only part of the data. {continued(result.cut.reason)}" if result.cut else ""
