"""LangGraph's ReAct agent and smolagents' CodeAgent, on the sets that `folders` takes.

Usage: python -m benchmarks.accuracy.peers SET... --python PYTHON, an interpreter that has this folder's
requirements.txt. Each peer keeps its own step limit. Its start-up is not timed, and its answer may be of any length.
"""

import json
import os
import time
from argparse import Namespace
from collections.abc import AsyncIterator
from pathlib import Path
from subprocess import PIPE

import anyio
import httpx2
from anyio.from_thread import BlockingPortal
from anyio.streams.buffered import BufferedByteReceiveStream

from benchmarks.accuracy.common import WARM_UP, Attempt, half, options, report, start, warm_up
from benchmarks.accuracy.peers import agent, engine
from benchmarks.accuracy.peers.desk import Desk
from benchmarks.accuracy.sets import Entry, by_folder, read_set
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.scoring import Outcome, _calls_unmet, score_text
from orchestrator_contracts.canonical import to_text
from tests.loopback import Loopback

PRIVATE = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "no_proxy": "127.0.0.1",
}
MAX_LINE = 10**8


async def ask(python: str, job: dict, desk: Desk, limit: float | None) -> tuple[dict, float]:
    """The peer's answer or error, which is empty if it ran out of time, and its seconds. With no limit, it warms up."""
    with Loopback(desk.serve if limit else desk.warm) as endpoint:
        command = [python, "-I", agent.__file__]
        async with await anyio.open_process(command, stdout=PIPE, stderr=None, env=os.environ | PRIVATE) as process:
            lines = BufferedByteReceiveStream(process.stdout)
            await process.stdin.send(json.dumps(job | {"url": endpoint.url}).encode() + b"\n")
            try:
                await lines.receive_until(b"\n", MAX_LINE)
            except anyio.IncompleteRead:
                raise SystemExit(f"{job['peer']} did not start. Has {python} got requirements.txt?") from None
            began, result = time.monotonic(), {}
            desk.deadline = began + (limit or 0) + 0.1  # so that the peer is stopped first
            with anyio.move_on_after(limit) as scope:
                result = json.loads(await lines.receive_until(b"\n", MAX_LINE))
            seconds = time.monotonic() - began
            if scope.cancelled_caught:
                process.kill()
    return result, seconds


def judged(case: Case, answer: str, desk: Desk) -> Outcome:
    """A peer has no status, so of an errand only the calls are checked."""
    right = not case.gold.expects_content or score_text(case, answer).right
    right &= case.gold.calls is None or not any(_calls_unmet(case.gold, desk.calls))
    got = " | ".join([answer, *(f"called {call.action} {to_text(call.params)}" for call in desk.calls)])
    return Outcome(id=case.id, request=case.request, right=right, expected={}, got=got, usage=desk.usage())


async def attempts(peer: str, entries: list[Entry], model: httpx2.Client, args: Namespace) -> AsyncIterator[Attempt]:
    for orchestrator, group in by_folder(entries):
        async with orchestrator, BlockingPortal() as portal:
            for entry in group:
                desk = Desk(orchestrator, model, portal)
                job = {"peer": peer, **desk.briefing()}
                if entry is entries[0]:
                    await warm_up(ask(args.python, job | {"request": WARM_UP}, desk, None))
                result, seconds = await ask(args.python, job | {"request": entry.case.request}, desk, args.seconds)
                whole, *parts = (judged(case, result.get("answer", ""), desk) for case in (entry.case, *entry.parts))
                yield Attempt(whole, seconds, not result, [part.right for part in parts], result.get("error", ""))


async def main(args: Namespace) -> None:
    sets = [(path.name, half(read_set(path), args)) for path in args.sets]
    with httpx2.Client(base_url=args.endpoint, trust_env=False) if args.endpoint else engine.embedded() as model:
        for peer in args.peer or agent.PEERS:
            for name, entries in sets:
                await report(f"{peer}, {name}", attempts(peer, entries, model, args), args)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--python", required=True, type=lambda name: str(Path(name).absolute()))
    parser.add_argument("--peer", action="append", choices=agent.PEERS, help="all, if none is given")
    parser.add_argument("--endpoint", metavar="URL", help="a llama.cpp server's /v1, in place of the embedded model")
    start(main, parser)
