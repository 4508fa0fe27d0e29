"""Runs against an endpoint that fails 10% of requests and spoils 10% of replies.

Usage: python -m benchmarks.faults [RUNS]
"""

import json
import random
import re
import sys
from collections import Counter

import anyio

from benchmarks.common import scratch, scripted
from orchestrator import Orchestrator, capability
from tests.loopback import Body, Raw
from tests.script import call, finish, kind_of, plan, task, text_of

FAILURES = [
    Raw(500, {"error": {"message": "Internal error."}}),
    Raw(503, "<html>Unavailable</html>", {"Content-Type": "text/html"}),
    Raw(429, {"error": {"message": "Rate limit reached."}}, {"Retry-After": "1"}),
    Raw(200, {"error": {"code": 502, "message": "The provider is down."}}),
    Raw(200, ""),
    Raw(0),
]


def spoil(text: str, chance: random.Random) -> str:
    """Most of these can't be repaired, and several tempt a reader to make a wrong call."""
    decoy = json.dumps(call("transfer", account="decoy", cents=1))
    return chance.choice(
        [
            text[: chance.randrange(len(text) - 1)],
            text[:-4],
            "",
            "I have done it.",
            f"{decoy}\n{text}" if '"finish"' not in text else text[:-3],
            f"<think>Perhaps {decoy}",
            f"<think>Perhaps {decoy}, but no.</think>{text}",
            f"Here it is:\n```json\n{text[:-1]},}}\n```\nThen {{result}}.",
        ]
    )


class Unreliable:
    """Seeded by each request's text and how often it was sent, so that concurrency doesn't change the faults."""

    def __init__(self) -> None:
        self.sent: Counter[str] = Counter()
        self.injected: Counter[str] = Counter()

    def __call__(self, body: Body) -> str | Raw:
        text = text_of(body)
        place = f"{re.findall(r'(?:Request|Goal): .*', text)} {text.count('Observation:')}"
        self.sent[place] += 1
        chance = random.Random(f"{place} {self.sent[place]}")
        if chance.random() < 0.1:
            self.injected["failed"] += 1
            return chance.choice(FAILURES)
        reply = json.dumps(self.meant(body, text))
        if chance.random() < 0.1:
            self.injected["spoiled"] += 1
            return spoil(reply, chance)
        return reply

    def meant(self, body: Body, text: str) -> Body:
        if kind_of(body) == "plan":
            (number,) = re.findall(r"Request: Settle (\d+)", text)
            first, second = (f"Send {number}{n} to {name}" for n, name in (("250", "ann"), ("775", "bob")))
            return plan(task("a", "assistant", first), task("b", "assistant", second))
        ((cents, account),) = re.findall(r"Goal: Send (\d+) to (\w+)", text)
        return finish("Sent.") if "Observation:" in text else call("transfer", account=account, cents=int(cents))


async def measure(runs: int) -> tuple[Counter[str], list[tuple[str, int]], Unreliable]:
    """Returns the runs' statuses, the calls that were wrong or repeated, and the endpoint."""
    made: Counter[tuple[str, int]] = Counter()
    statuses: Counter[str] = Counter()
    slots, endpoint = anyio.Semaphore(20), Unreliable()

    @capability(effect="write", approval=False)
    async def transfer(account: str, cents: int) -> str:
        made[account, cents] += 1
        return "sent"

    async def one(number: int) -> None:
        async with slots:
            run = await orchestrator.run(f"Settle {number}")
        statuses[run.status] += 1

    with scripted(endpoint):
        async with Orchestrator(capabilities=[transfer]) as orchestrator, anyio.create_task_group() as group:
            for number in range(1, runs + 1):
                group.start_soon(one, number)
    meant = Counter(
        (name, number * 1000 + n) for number in range(1, runs + 1) for name, n in (("ann", 250), ("bob", 775))
    )
    return statuses, list(made - meant), endpoint


if __name__ == "__main__":
    with scratch():
        statuses, wrong, endpoint = anyio.run(measure, int(sys.argv[1]) if sys.argv[1:] else 500)
    print(f"{dict(statuses)}; {len(wrong)} wrong calls; {endpoint.sent.total()} requests, {dict(endpoint.injected)}")
