"""Fills in a reply's tokens, cost and timing, the same way for every client."""

import time
from functools import partial
from typing import Any

from orchestrator_agents.models.profiles import Mode
from orchestrator_agents.models.response import Completion
from orchestrator_contracts.model import Fault, ModelSettings, Prompt, Reply

BYTES_PER_TOKEN = 3
"""On the low side for English, so that a budget holds. It is about right for JSON and for Chinese."""


def make_reply(
    settings: ModelSettings,
    prompt: Prompt,
    outcome: Completion | Fault,
    *,
    mode: Mode,
    retried: list[Fault],
    started: float,
) -> Reply:
    latency_ms = round((time.monotonic() - started) * 1000, 1)
    reply = partial(
        Reply, model=settings.name, mode=mode, retried=retried, latency_ms=latency_ms, attempt=prompt.attempt
    )
    if isinstance(outcome, Fault):
        return reply(error=outcome)
    input_tokens = outcome.input_tokens or _estimate(*(turn.text for turn in prompt.turns))
    output_tokens = outcome.output_tokens or _estimate(outcome.content or "", outcome.reasoning or "")
    cost = None
    if settings.input_price is not None or settings.output_price is not None:
        cost = (input_tokens * (settings.input_price or 0) + output_tokens * (settings.output_price or 0)) / 1e6
    estimated = not outcome.input_tokens or output_tokens != (outcome.output_tokens or 0)
    fields: dict[str, Any] = vars(outcome) | {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return reply(**fields, estimated=estimated, cost=cost)


def _estimate(*texts: str) -> int:
    return -(-sum(len(text.encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN)
