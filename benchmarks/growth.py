"""The journal's bytes and the time to resume, as one task's steps grow tenfold. Usage: python -m benchmarks.growth"""

import time
from pathlib import Path

import anyio

from benchmarks.common import scratch, scripted
from orchestrator import Orchestrator, capability
from tests.script import Script, call, plan, task


@capability(effect="read")
def page(number: int) -> str:
    return f"Page {number}. " + "Some ordinary words. " * 40


async def measure(steps: int) -> tuple[int, float]:
    """The task pauses at its last step, so that each resume goes through all the steps before it."""
    script = Script(
        goals={"Read": [*(call("page", number=n) for n in range(steps)), call("clarify", question="More?")]}
    )
    with scratch() as folder, scripted(script):
        (folder / "orchestrator.toml").write_text("limits = {task_steps = 2000, steps = 2000}")
        async with Orchestrator(capabilities=[page]) as orchestrator:
            run = await orchestrator.run("Read", plan=plan(task("t", "assistant", "Read")))
            assert (run.status, run.usage.model_calls) == ("waiting", steps + 1)
            times = []
            for _ in range(7):
                start = time.perf_counter()
                await orchestrator.resume(run.run_id)
                times.append(time.perf_counter() - start)
            orchestrator.records.export(run.run_id, "run.jsonl")
        return Path("run.jsonl").stat().st_size, min(times)  # noqa: ASYNC240


if __name__ == "__main__":
    before = None
    for steps in (10, 100, 1_000):
        size, seconds = anyio.run(measure, steps)
        ratios = (
            f" ({size / before[0]:.1f} times the bytes, {seconds / before[1]:.1f} times the time)" if before else ""
        )
        print(f"{steps} steps: {size:,} bytes, resumed in {seconds * 1000:.0f} ms{ratios}")
        before = size, seconds
