"""What each part contributes: the first ten requests of a folder, with that part taken out.

Usage: python -m benchmarks.accuracy.ablations FOLDER, where FOLDER holds files/ and cases.jsonl.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import anyio

from benchmarks.accuracy.common import folder_cases, report
from benchmarks.accuracy.folders import outcomes
from benchmarks.common import scratch
from orchestrator_agents import classifier
from orchestrator_agents.executor.result import Finished, ResultCheck
from orchestrator_agents.models.embedded.client import EmbeddedModel
from orchestrator_contracts.results import Grounding

SAMPLE = 10


def unclassified(catalogue, names, focus, narrowed=classifier.guides):
    """A task is told of every table, and none is picked for it. The plan is still routed on evidence."""
    found = narrowed(catalogue, names, focus)
    if "sql" in found:
        everything = narrowed(catalogue, ["sql"], focus.model_copy(update={"goal": "?", "facts": [], "guided": False}))
        found["sql"] = found["sql"].model_copy(update={"notes": everything["sql"].notes})
    return found


def unconstrained(self, prompt, schema, guided, request=EmbeddedModel._request):
    return request(self, prompt, schema, guided) | {"grammar": "", "max_tokens": 100}


def ungrounded(self, place, answer, doubts=()):
    return Finished(answer, Grounding())


WITHOUT = {
    "nothing": [],
    "grounding": [patch.object(ResultCheck, "_traced", ungrounded)],
    "constrained schemas": [patch.object(EmbeddedModel, "_request", unconstrained)],
    "classification": [patch.object(classifier, "guides", unclassified)],
}


async def main(folder: Path) -> None:
    for part, patches in WITHOUT.items():
        for each in patches:
            each.start()
        await report(f"Without {part}", outcomes(folder, folder_cases(folder)[:SAMPLE]))
        patch.stopall()


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    with scratch():
        anyio.run(main, data)
