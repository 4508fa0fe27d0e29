"""A scripted chat-completions endpoint on loopback. It prints its port, and serves until it is ended."""

import asyncio
import json
import re
import socket
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from benchmarks.overhead.workload import MODEL, answer

_PART = re.compile(r"P\d+N\d")
_OBSERVATION = re.compile(r"^Observation: (\d+)", re.MULTILINE)


@dataclass
class Endpoint:
    latency: float = 0
    calls: int = 0

    async def reset(self, request: web.Request) -> web.Response:
        """Set the latency, and give the number of model calls since the last reset."""
        calls, self.calls, self.latency = self.calls, 0, await request.json()
        return web.json_response(calls)

    async def complete(self, request: web.Request) -> web.Response:
        due = asyncio.get_running_loop().time() + self.latency
        self.calls += 1
        message = {"role": "assistant", **_reply(await request.json())}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        head = {"id": f"reply{self.calls}", "object": "chat.completion", "created": 1, "model": MODEL}
        response = web.json_response(head | {"choices": [choice], "usage": usage})
        await asyncio.sleep(due - asyncio.get_running_loop().time())
        return response


def _reply(body: dict[str, Any]) -> dict[str, Any]:
    """An answer repeats the tool's result from the prompt, so a contender that skips a step gets it wrong."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return {"content": answer(last["content"])}
    parts = _PART.findall(last["content"])
    if body.get("tools"):
        function = {"name": "stock", "arguments": json.dumps({"part": parts[0]})}
        return {"content": None, "tool_calls": [{"id": f"call_{parts[0]}", "type": "function", "function": function}]}
    if body["response_format"]["json_schema"]["name"] != "decision":
        goals = enumerate(f"How many of {part} are in stock?" for part in parts)
        tasks = [{"id": f"t{number}", "agent": "clerk", "goal": goal, "needs": []} for number, goal in goals]
        return {"content": json.dumps({"tasks": tasks})}
    if seen := _OBSERVATION.search(last["content"]):
        call = {"action": "finish", "params": {"answer": answer(seen[1])}}
    else:
        call = {"action": "stock", "params": {"part": parts[0]}}
    return {"content": json.dumps({"thought": "The next step is plain.", "calls": [call]})}


if __name__ == "__main__":
    endpoint, app = Endpoint(), web.Application()
    app.add_routes([web.post("/reset", endpoint.reset), web.post("/v1/chat/completions", endpoint.complete)])
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, backlog=1024, access_log=None, print=None)
