"""Questions on a folder of articles (XQuAD): the product, and the bare model without and with the right paragraph.

Usage: python -m benchmarks.accuracy.reading FOLDER [SAMPLE], where FOLDER holds docs/ and questions.jsonl. The sample
is the last lines. "Right" means that the answer holds a gold text. F1 is SQuAD's, over characters for Chinese.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from statistics import mean

import anyio

from benchmarks.accuracy.bare import BareModel
from benchmarks.accuracy.common import report
from benchmarks.common import scratch
from orchestrator import Orchestrator
from orchestrator.evaluation.cases import Case, read_cases
from orchestrator.evaluation.scoring import Outcome, score, score_text


def tokens(text: str) -> list[str]:
    words = re.findall(r"[\u3400-\u9fff]|[^\s\u3400-\u9fff]+", re.sub(r"[^\w\s]", "", text.lower()))
    return [word for word in words if word not in ("a", "an", "the")]


def f1(outcome: Outcome) -> float:
    got, golds = tokens(outcome.got), [tokens(str(gold)) for gold in outcome.expected["answers"]]
    return max(2 * (Counter(got) & Counter(gold)).total() / (len(got) + len(gold) or 1) for gold in golds)


async def product(folder: Path, cases: list[Case]) -> AsyncIterator[Outcome]:
    async with Orchestrator(folder / "docs") as orchestrator:
        for case in cases:
            yield score(case, await orchestrator.run(case.request))


async def bare(cases: list[Case], paragraphs: dict[str, str]) -> AsyncIterator[Outcome]:
    model = BareModel()
    for case in cases:
        question = f"{paragraphs.get(case.id, '')}\n\n{case.request}\nAnswer in a few words.".strip()
        yield score_text(case, await model.ask([{"role": "user", "content": question}], 40), model.take_usage())


def right_paragraphs(folder: Path) -> dict[str, str]:
    golds = {
        case["id"]: case["gold"] for case in map(json.loads, (folder / "questions.jsonl").read_text().splitlines())
    }
    return {
        name: (folder / "docs" / gold["document"]).read_text().split("\n\n")[gold["paragraph"]]
        for name, gold in golds.items()
    }


async def main(folder: Path, cases: list[Case], paragraphs: dict[str, str]) -> None:
    for label, scored in {
        "Orchestrator": product(folder, cases),
        "The bare model": bare(cases, {}),
        "The bare model, handed the right paragraph": bare(cases, paragraphs),
    }.items():
        scores = [f1(outcome) for outcome in await report(label, scored)]
        print(f"{label}: F1 {mean(scores):.0%}, exact {scores.count(1)} of {len(scores)}")


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    sample = read_cases(data / "questions.jsonl")[-int(sys.argv[2] if sys.argv[2:] else 30) :]
    with scratch():
        anyio.run(main, data, sample, right_paragraphs(data))
