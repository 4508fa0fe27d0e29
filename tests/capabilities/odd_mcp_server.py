"""An MCP server of an older protocol, written out by hand so that it can do what the SDK's would not."""

import json
import os
import sys
from pathlib import Path

NOTE = {"type": "object", "properties": {"text": {"type": "string", "maxLength": 5000, "pattern": "^[a-z]*$"}}}
SCHEMAS = {
    "version": {"type": "object"},
    "note": {"type": "object", "properties": {"note": {"$ref": "#/definitions/Note"}}, "definitions": {"Note": NOTE}},
    "reply": {"type": "object", "properties": {"result": {"type": "object"}, "error": {"type": "object"}}},
    "flood": {"type": "object"},
    "die": {"type": "object"},
}
if os.environ.get("ECHOING"):  # a file of schemas, for tools that give back what they get
    SCHEMAS = json.loads(Path(os.environ["ECHOING"]).read_text())
TOOLS = [{"name": name, "inputSchema": schema} for name, schema in SCHEMAS.items()]
# The second page repeats a tool, and its own cursor.
PAGES = {None: {"tools": TOOLS[:2], "nextCursor": "2"}, "2": {"tools": TOOLS[1:], "nextCursor": "2"}}


def answer(message):
    method, params = message["method"], message.get("params") or {}
    if method == "initialize":
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "odd", "version": "1"}}
        body = {"result": about | {"capabilities": {"tools": {}}}}
    elif method == "tools/list":
        body = {"result": PAGES[params.get("cursor")]}
    elif method != "tools/call":
        body = {"error": {"code": -32601, "message": "no such method"}}
    elif os.environ.get("ECHOING"):
        body = {"result": {"content": [], "structuredContent": {"got": params["arguments"]}}}
    elif params["name"] == "reply":
        body = params["arguments"]
    elif params["name"] == "die":
        return None
    else:
        text = "x" * 10_000_001 if params["name"] == "flood" else str(os.getpid())
        body = {"result": {"content": [{"type": "text", "text": text}]}}
    return {"jsonrpc": "2.0", "id": message["id"], **body}


if __name__ == "__main__":
    print("Welcome, in a line that is not JSON", flush=True)
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(json.dumps(answer(message) or sys.exit(1)), flush=True)
