"""How well search_documents finds an answer, by words and fused with meaning, within a language and across two.

Usage: python -m benchmarks.retrieval DATA, where DATA holds XQuAD as LANGUAGE/docs/ and LANGUAGE/questions.jsonl.
Settings were chosen on the questions at even places, so the others are counted apart.

With no DATA, it times the whole indexing of 1,000 and of 10,000 one-sentence documents.
"""

import json
import math
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.common import scratch
from orchestrator.project.config import Config
from orchestrator.project.model_roles import Models
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.text import meaning
from orchestrator_contracts.redaction import Secrets


def searches() -> dict[str, meaning.Meaning]:
    """With the default model, or that in ORCHESTRATOR_EMBEDDING_MODEL. The first search indexes everything."""
    meaning.INDEXING_SECONDS = sys.maxsize
    fused = Models(Config(), Secrets(), None).meaning()
    if not fused.closeness("Load the model", {1: "before anything is timed."}):
        sys.exit("There is no embedding model to measure.")
    return {"words": meaning.Meaning(), "fused": fused}


def place(documents: Documents, query: str, gold: dict) -> float:
    """Of the first passage that is from the right article and holds the answer."""
    for number, source in enumerate(documents.search_documents(query).sources, 1):
        if source.name == gold["document"] and any(answer in source.excerpt for answer in gold["answers"]):
            return number
    return math.inf


def measure(data: Path, cache: Path) -> None:
    cases = {
        path.parent.name: {case["id"]: case for case in map(json.loads, path.read_text(encoding="utf-8").splitlines())}
        for path in sorted(data.glob("*/questions.jsonl"))
    }
    for name, by in searches().items():
        for language, golds in cases.items():
            with closing(Documents(read_folder(data / language / "docs").files, cache, by)) as documents:
                for asked, questions in cases.items():
                    places = [place(documents, case["query"], golds[id]["gold"]) for id, case in questions.items()]
                    for label, some in {"all": places, "held out": places[1::2]}.items():
                        first, given = some.count(1), sum(map(math.isfinite, some))
                        print(f"{name}, {asked} questions, {language} articles, {label}, of {len(some)}:", end=" ")
                        print(f"first {first}, given {given}, MRR {sum(1 / each for each in some) / len(some):.3f}")


def time_indexing(root: Path) -> None:
    by = searches()["fused"]
    for size in (1_000, 10_000):
        (folder := root / str(size)).mkdir()
        for number in range(size, 2 * size):
            (folder / f"{number}.md").write_text(f"Parcel {number} left the depot.")
        for label in ("first search", "from the cache"):
            began, used = time.perf_counter(), time.process_time()
            with closing(Documents(read_folder(folder).files, root / "cache", by)) as documents:
                documents.search_documents("shipment")
            seconds, processor = time.perf_counter() - began, time.process_time() - used
            print(f"{size:,} documents, {label}: {seconds:.1f} s, and {processor:.1f} s of processor time", flush=True)


if __name__ == "__main__":
    data = [Path(each).resolve() for each in sys.argv[1:]]
    with scratch() as root:
        measure(data[0], root / "cache") if data else time_indexing(root)
