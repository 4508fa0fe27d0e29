"""Seconds to approve a run's payments in one step, by their number. Usage: python -m benchmarks.approvals"""

import time

import anyio

from benchmarks.common import scratch
from orchestrator import Orchestrator, ScriptedModel, capability
from tests.script import direct, plan


@capability(effect="write")
async def pay(invoice: int) -> str:
    return "paid"


async def main() -> None:
    async with Orchestrator(model=ScriptedModel(), capabilities=[pay]) as orchestrator:
        for count in (20, 20, 100, 200, 1_000):  # the first warms up
            run = await orchestrator.run(
                "Pay", plan=plan(direct("f", "pay", for_each=[*range(count)], invoice="${item}"))
            )
            began = time.perf_counter()
            (run,) = await orchestrator.approve_all([question.id for question in run.pending])
            seconds = time.perf_counter() - began
            assert [effect.outcome for effect in run.effects] == ["made"] * count
            print(f"{count:>5} approvals: {seconds:.2f} s, {seconds / count * 1000:.1f} ms each")


if __name__ == "__main__":
    with scratch():
        anyio.run(main)
