"""An MCP server's tools: listing them, calling one, and reading its result."""

import asyncio
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import types
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from orchestrator_capabilities.adapters.mcp_connection import IDEMPOTENCY_KEY, Connection, Unauthorized, cause
from orchestrator_capabilities.adapters.offers import MAX_REPLY_BYTES, TOO_LARGE, Offer, Remote, RemoteError
from orchestrator_capabilities.adapters.schemas import standalone
from orchestrator_capabilities.capability import Output
from orchestrator_capabilities.params.coercion import unquoted
from orchestrator_capabilities.params.shapes import shape
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Source
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import CapabilityError, InputError


def tool_offers(server: str, connection: Connection, trust_annotations: bool) -> list[Offer]:
    async def call(tool: str, params: JsonObject, name: str, key: str | None) -> Output:
        result = await asyncio.wrap_future(connection.portal.start_task_soon(_call, connection, tool, params, key))
        return Output(_value(result), [Source(name=name, place=server, excerpt=to_text(params)[:300])])

    def build(tool: types.Tool) -> Remote:
        output: Any = tool.output_schema or {}
        is_wrapped = isinstance(fields := output.get("properties"), dict) and fields.keys() == {"result"}
        returns = shape(output["properties"]["result"] if is_wrapped else output, output) if output else ""
        return Remote(standalone(tool.input_schema, tool.input_schema), partial(call, tool.name), returns=returns)

    def reads(tool: types.Tool) -> bool:
        return bool(trust_annotations and tool.annotations and tool.annotations.read_only_hint)

    try:
        tools = connection.portal.call(_list, connection)
    except CapabilityError as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise InputError(f"check the server, which did not list its tools: {cause(error)}.") from None
    return [Offer(tool.name, tool.description or tool.title or "", reads(tool), partial(build, tool)) for tool in tools]


async def _list(connection: Connection) -> list[types.Tool]:
    client, _ = await connection.live()
    tools: dict[str, types.Tool] = {}
    seen: set[str | None] = set()
    cursor = None
    with anyio.fail_after(connection.timeout):
        while cursor not in seen:
            seen.add(cursor)
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools if tool.name not in tools}
            cursor = page.next_cursor
    return list(tools.values())


async def _call(connection: Connection, tool: str, params: JsonObject, key: str | None) -> types.CallToolResult:
    IDEMPOTENCY_KEY.set(key)
    meta: Any = {"idempotency-key": key} if key else None
    for _ in range(2):
        client, ended = await connection.live()
        try:
            return await client.call_tool(tool, params, meta=meta)
        except SessionNotFoundError:
            ended.set()  # the server has restarted, and turned the call away unread
        except Exception as error:
            raise (CapabilityError if _turned_away(error) else RemoteError)(cause(error)) from None
    raise CapabilityError("the server keeps forgetting its session")


def _turned_away(error: Exception) -> bool:
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | Unauthorized):
        return error.__cause__.request.method == "POST"  # a GET only resumes the reply to a call that was made
    return isinstance(error, MCPError) and error.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


def _value(result: types.CallToolResult) -> object:
    text, structured = "\n".join(map(_text, result.content)), result.structured_content
    if result.is_error:
        # The flag is also set for a tool that failed half-way through.
        raise RemoteError(text or to_text(structured or "the tool failed, and gave no reason"))
    if max(len(text), len(to_text(structured))) > MAX_REPLY_BYTES:
        raise RemoteError(TOO_LARGE)
    if structured is None or (text and structured == {}):
        return unquoted(text) if text.startswith(("{", "[")) else text
    # The SDK's servers wrap whatever is not an object, and repeat it as text: whole, or a block for each item.
    data = structured["result"] if isinstance(structured, dict) and structured.keys() == {"result"} else structured
    known = _outline([structured, data, ""])
    more = [said for said in map(_text, result.content) if said not in known and _outline(unquoted(said)) - known]
    return {"text": "\n".join(more), "data": data} if more else data


def _outline(value: Any) -> set[object]:
    """A list's items, and an object's keys."""
    if isinstance(value, list):
        return set().union(*map(_outline, value))
    return set(value) if isinstance(value, dict) else {value}


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    inner = block.resource if isinstance(block, types.EmbeddedResource) else block
    return str(getattr(inner, "text", f"[{block.type}, not shown]"))
