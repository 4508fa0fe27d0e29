"""The calls that code makes for a built-in specialist, before a small model is asked anything."""

from orchestrator_agents.executor.history import Work
from orchestrator_agents.grounding.facts import has_two_figures
from orchestrator_agents.specialists.catalogue import ACCOUNTANT
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.selection import Selection


def openings(work: Work, selection: Selection) -> list[ProposedCall]:
    name = selection.specialists[0].name
    lacks_a_figure = name == "calculator" and not has_two_figures(work.goal, work.inputs)
    if work.steps or work.document or not (lacks_a_figure or name in ("researcher", ACCOUNTANT)):
        return []
    return [
        ProposedCall(action=action, params=params if guide.rows else {"query": " ".join([work.goal, *work.names])})
        for action, guide in selection.guides.items()
        for params in guide.openings
    ]
