"""How often search_documents has the right article in its top 3 passages, in each language.

Usage: python -m benchmarks.retrieval DATA, where DATA holds XQuAD as LANGUAGE/docs/ and LANGUAGE/questions.jsonl.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.common import scratch
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.folder import list_files


def measure(language: Path) -> None:
    cases = [json.loads(line) for line in (language / "questions.jsonl").read_text(encoding="utf-8").splitlines()]
    right = answered = 0
    with scratch() as cache, closing(Documents(list_files(language / "docs"), cache)) as documents:
        for case in cases:
            top = documents.search_documents(case["query"]).sources[:3]
            right += any(source.name == case["gold"]["document"] for source in top)
            answered += any(answer in source.excerpt for source in top for answer in case["gold"]["answers"])
    print(f"{language.name}: the right article is in the top 3 for {right} of {len(cases)}", end=" ")
    print(f"({right / len(cases):.0%}, target 90%), and the answer itself for {answered}")


if __name__ == "__main__":
    for questions in sorted(Path(sys.argv[1]).resolve().glob("*/questions.jsonl")):
        measure(questions.parent)
