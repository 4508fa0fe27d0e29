"""The embedded model with nothing around it, for baselines: no schema, no prompt of ours, no journal."""

import anyio

from orchestrator.project.model_roles import EMBEDDED_MODEL
from orchestrator_agents.models.embedded.host import host_of
from orchestrator_contracts.results import Usage


class BareModel:
    def __init__(self) -> None:
        self._replies: list[dict] = []

    async def ask(self, messages: list[dict[str, str]], max_tokens: int, stop: list[str] | None = None) -> str:
        request = {"messages": messages, "max_tokens": max_tokens, "stop": stop or []}
        self._replies.append(reply := await host_of(EMBEDDED_MODEL).ask(request, 900))
        if reply.keys() & {"not_loaded", "died", "timeout"}:
            raise RuntimeError(reply)
        return reply.get("content", "")

    def ask_from_thread(self, messages: list[dict[str, str]], max_tokens: int, stop: list[str] | None) -> str:
        return anyio.run(self.ask, messages, max_tokens, stop)

    def take_usage(self) -> Usage:
        """Since it was last taken."""
        replies, self._replies = self._replies, []
        read, written = (sum(reply.get(name, 0) for reply in replies) for name in ("input_tokens", "output_tokens"))
        return Usage(model_calls=len(replies), input_tokens=read, output_tokens=written, total_tokens=read + written)
