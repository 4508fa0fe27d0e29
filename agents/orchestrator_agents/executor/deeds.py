"""Holds an executor's answer to what its calls did, since a model may say "Paid" whatever happened."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator_agents.executor.history import Work
from orchestrator_agents.executor.result import Finished
from orchestrator_agents.grounding.evidence import Evidence
from orchestrator_agents.grounding.facts import Fact, leaves
from orchestrator_agents.runtime import Called
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.figures import figures
from orchestrator_contracts.results import Claim, Failure


def held_to_its_calls(finished: Finished, work: Work, evidence: Evidence, offered: Sequence[Manual]) -> Finished:
    made, said = work.successes(), sole(finished.value)
    found = {leaf for called in made for leaf in leaves(called.observation.value)}
    is_its_own = isinstance(said, str | list | dict) and not found.issuperset(leaves(said))
    failure = _failure(finished, work, evidence)
    if any(called.call.effect != "read" for called in made):
        finished = _without_echoes(finished, [Fact(called.call.params, "", []) for called in made])
    elif is_its_own and any(manual.effect != "read" for manual in offered):
        finished = replace(finished, note=finished.note or "No action was taken.")
        if isinstance(said, str) and not evidence.is_drawn_on(said):  # a record may be extracted from the request
            finished = _without_echoes(finished, [])
    return replace(finished, failure=failure)


def _failure(finished: Finished, work: Work, evidence: Evidence) -> Failure | None:
    """Its last side effects must have been made, and an error must not pass for an answer."""
    steps = [ran for step in work.steps if (ran := [called for called in step.calls if not called.call.invalid])]
    acts = [acted for ran in steps if (acted := [called for called in ran if called.call.effect != "read"])]
    if lost := _first_failed(acts):
        return lost
    if not (lost := _first_failed(steps)):
        return None
    errors = [called.observation.error for called in steps[-1] if called.observation.error]
    said = text.strip(" .") if isinstance(text := sole(finished.value), str) else ""
    is_the_error = any(
        said and (error.strip(" .") in said or error.strip(" .").endswith(f": {said}")) for error in errors
    )
    return lost if is_the_error or not (work.successes() or evidence.is_drawn_on(finished.value)) else None


def _first_failed(steps: list[list[Called]]) -> Failure | None:
    """In the last of these steps."""
    for seen in (called.observation for calls in steps[-1:] for called in calls if called.observation.status != "ok"):
        return Failure(cause="person" if seen.status == "denied" else "call", detail=seen.error or "")
    return None


def _without_echoes(finished: Finished, params: list[Fact]) -> Finished:
    """The request says what was to be done. It is no source for what was done, beyond what the calls were given."""

    def is_an_echo(claim: Claim) -> bool:
        return claim.evidence == "request" and not any(fact.holds(f) for f in figures(claim.text) for fact in params)

    grounding = finished.grounding
    if not any(map(is_an_echo, grounding.figures)):
        return finished
    claims = [Claim(text=claim.text) if is_an_echo(claim) else claim for claim in grounding.figures]
    sources = [source for source in grounding.sources if source.name != "request"]
    return replace(
        finished, grounding=grounding.model_copy(update={"grounded": False, "figures": claims, "sources": sources})
    )
