"""An MCP server on the official SDK. Serves stdio, or with `http FD` streamable HTTP on an inherited socket."""

import os
import socket
import sys
from pathlib import Path
from typing import Literal

import anyio
import uvicorn
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

server = MCPServer("test")
arrived = []


class RunFilter(BaseModel):
    colour: Literal["red", "blue"]
    limit: int = 1


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def find(filter: RunFilter) -> list[str]:
    """Find things by colour."""
    return [filter.colour] * filter.limit


@server.tool()
async def meet(party: int) -> int:
    """Returns only once the whole party has called."""
    arrived.append(party)
    while len(arrived) < party:  # noqa: ASYNC110
        await anyio.sleep(0.01)
    return party


@server.tool()
async def hang(marker: str) -> None:
    await anyio.Path(marker).write_text("started")
    try:
        await anyio.sleep_forever()
    finally:
        Path(marker).write_text("cancelled")  # noqa: ASYNC240


@server.tool()
def about(context: Context) -> dict[str, object]:
    print("a line for nobody", file=sys.stderr)
    headers = getattr(context.request_context.request, "headers", {})
    return {
        "pid": os.getpid(),
        "token": os.environ.get("TOKEN") or headers.get("authorization"),
        "other": os.environ.get("OTHER"),
        "keys": [(context.request_context.meta or {}).get("idempotency-key"), headers.get("idempotency-key")],
    }


if sys.argv[1:2] == ["http"]:
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
else:
    server.run("stdio")
