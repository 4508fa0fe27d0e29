"""Word problems (GSM8K): the product, and the bare model asked to work step by step.

Usage: python -m benchmarks.accuracy.arithmetic GSM8K_FOLDER [SAMPLE]. The sample is the last lines of cases.jsonl.
"""

import sys
from collections.abc import AsyncIterator
from pathlib import Path

import anyio

from benchmarks.accuracy.bare import BareModel
from benchmarks.accuracy.common import report
from benchmarks.common import scratch
from orchestrator import Orchestrator
from orchestrator.evaluation.cases import Case, read_cases
from orchestrator.evaluation.scoring import Outcome, score, score_text


async def product(cases: list[Case]) -> AsyncIterator[Outcome]:
    async with Orchestrator() as orchestrator:
        for case in cases:
            yield score(case, await orchestrator.run(case.request))


async def bare(cases: list[Case]) -> AsyncIterator[Outcome]:
    model = BareModel()
    for case in cases:
        question = f"{case.request}\nWork step by step, briefly, and end with the final number."
        yield score_text(case, await model.ask([{"role": "user", "content": question}], 400), model.take_usage())


async def main(cases: list[Case]) -> None:
    await report("The bare model", bare(cases))
    await report("Orchestrator", product(cases))


if __name__ == "__main__":
    sample = read_cases(Path(sys.argv[1], "cases.jsonl"))[-int(sys.argv[2] if sys.argv[2:] else 20) :]
    with scratch():
        anyio.run(main, sample)
