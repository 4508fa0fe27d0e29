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
from orchestrator_agents.concluding import Concluder, Finished
from orchestrator_agents.guided import deciding
from orchestrator_agents.models.embedded import EmbeddedModel
from orchestrator_contracts.calls import Guide
from orchestrator_contracts.results import Grounding

SAMPLE = 10


def unclassified(catalogue, names, focus, narrowed=classifier.guides):
    """A task is told of every table, and none is picked for it. The plan is still routed on evidence."""
    found = narrowed(catalogue, names, focus)
    if "sql" in found:
        everything = narrowed(catalogue, ["sql"], focus.model_copy(update={"goal": "?", "facts": [], "guided": False}))
        found["sql"] = Guide(notes=everything["sql"].notes, demonstrations=found["sql"].demonstrations, conclusive=True)
    return found


def unconstrained(self, prompt, schema, guided, request=EmbeddedModel._request):
    return request(self, prompt, schema, guided) | {"grammar": None, "grammar_type": None, "max_tokens": 100}


def model_writes_each_call(offered, selection, opening=deciding._open):
    """Code makes a call itself where the schema admits only one, so that goes with the schema."""
    return opening(offered, selection) if "search_documents" in selection.guides else None


def ungrounded(self, place, answer):
    return Finished(answer, Grounding())


WITHOUT = {
    "nothing": [],
    "grounding": [patch.object(Concluder, "_traced", ungrounded)],
    "constrained schemas": [
        patch.object(EmbeddedModel, "_request", unconstrained),
        patch.object(deciding, "_open", model_writes_each_call),
    ],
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
