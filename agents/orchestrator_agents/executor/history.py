"""What an executor knows as it works. Prompts are derived from this."""

from dataclasses import dataclass, field

from orchestrator_agents.grounding.facts import quoted_sentences
from orchestrator_agents.runtime import Called
from orchestrator_capabilities.documents.ranking import Sentence, ranked_sentences
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.canonical import shorten, to_text
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.rendering import labelled, render
from orchestrator_contracts.results import TaskResult

_STEPS_SHOWN = 20
_STEPS_SHOWN_IN_FULL = 4
_SHORTEST = 200


@dataclass(frozen=True)
class Step:
    number: int
    calls: list[Called] = field(default_factory=list)
    remark: str = ""
    """From the runtime or a person."""
    proposed: list[ProposedCall] = field(default_factory=list)
    """The calls as the model wrote them, before defaults and normalisers. A step from another version has none."""

    def text(self, limit: int) -> str:
        each = max(limit // max(len(self.calls), 1), _SHORTEST)
        lines = [f"Step {self.number}"]
        for called in self.calls:
            observation = called.observation
            seen = clip(to_text(observation.value), each) if observation.status == "ok" else observation.error
            label = "Observation" if observation.status == "ok" else "Error"
            lines.append(f"Called {called.call.action} {shorten(to_text(called.call.params), each)}")
            lines.append(f"{label}: {seen} {observation.note}".rstrip())
        return "\n".join([*lines, self.remark]).rstrip()


@dataclass
class Work:
    goal: str
    inputs: list[TaskResult]
    steps: list[Step] = field(default_factory=list)

    def focus(self, goal: str | None = None) -> Focus:
        facts = [labelled(result.goal, shorten(render(result.value), 400)) for result in self.inputs]
        return Focus(goal=goal or self.goal, facts=facts)

    def successes(self) -> list[Called]:
        return [called for step in self.steps for called in step.calls if called.observation.status == "ok"]

    def sentences(self) -> list[Sentence]:
        """Those of the passages that it has found, the best for its goal first."""
        found = [called for called in self.successes() if quoted_sentences(called.observation)]
        sources = dict.fromkeys(source for called in found for source in called.observation.sources)
        context = [*self.focus().facts, *(str(called.call.params.get("query", "")) for called in found)]
        return ranked_sentences(self.goal, context, ((f"{each.name} {each.place}", each.excerpt) for each in sources))

    def recent_steps(self, limit: int, squeeze: int) -> list[str]:
        """A bounded window, in which older observations are shortened first."""
        window = self.steps[-_STEPS_SHOWN:]
        in_full = 1 if squeeze else _STEPS_SHOWN_IN_FULL
        return [
            step.text(limit >> squeeze if age <= in_full else _SHORTEST)
            for step, age in zip(window, range(len(window), 0, -1), strict=True)
        ]


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [shortened: ask for less to see the rest]"
