import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from pydantic import ValidationError

from orchestrator_agents.models.schemas import reduce_schema
from orchestrator_capabilities.adapters import mcp_connection
from orchestrator_capabilities.adapters.offers import RemoteError
from orchestrator_capabilities.adapters.settings import McpSettings
from orchestrator_contracts.errors import CapabilityError, InputError
from tests.capabilities import adapting, odd_mcp_server
from tests.capabilities.adapting import SECRET

load, serve = adapting.load, adapting.serve
SDK_SERVER = str(Path(__file__).with_name("mcp_server.py"))


def stdio(*args):
    return f"[mcp.box]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(args)}\n"


def remote(url):
    return f'[mcp.box]\nurl = "{url}/mcp"\nheaders.Authorization = "${{API_TOKEN}}"\n'


def text(content):
    return [{"type": "text", "text": content}]


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def until(condition):
    with anyio.fail_after(30):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.01)


def odd_reply(request):
    message = json.loads(request.body or "{}")
    if "id" not in message:
        return (202 if request.method == "POST" else 405), b"", {}
    answer = odd_mcp_server.answer(message)
    return (200 if answer else 0), answer, {}


@pytest.fixture(params=["stdio", "http"])
def odd(request, serve):
    return stdio(odd_mcp_server.__file__) if request.param == "stdio" else remote(serve(odd_reply).url)


@pytest.fixture(params=["stdio", "http"])
def sdk(request):
    if request.param == "stdio":
        yield stdio(SDK_SERVER) + 'env.TOKEN = "${API_TOKEN}"\n'
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, SDK_SERVER, "http", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as process:
            yield remote(f"http://127.0.0.1:{listener.getsockname()[1]}")
            process.kill()


async def test_a_server_on_the_sdk(load, sdk, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OTHER", "not for servers")
    tools = await load(sdk + 'trust_annotations = true\neffect.meet = "idempotent"\napproval."h*" = false')
    assert tools.effects() == {
        "find": ("read", False),
        "meet": ("idempotent", False),
        "hang": ("write", False),
        "about": ("write", True),
    }

    manual = tools["find"].manual
    assert (manual.description, manual.category) == ("Find things by colour.", "box")
    assert manual.parameters["properties"]["filter"] == {"$ref": "#/$defs/RunFilter"}
    found = await tools.call("find", filter='{"colour": "red", "limit": "2"}')
    assert (found.value, found.sources[0].name, found.sources[0].place) == (["red", "red"], "find", "box")
    with pytest.raises(CapabilityError, match=r"^filter.colour: 'pink' is not one of \['red', 'blue'\]$"):
        tools["find"].check({"filter": {"colour": "pink"}})

    async with anyio.create_task_group() as party:
        for _ in range(10):
            party.start_soon(lambda: tools.call("meet", party=10))

    marker = tmp_path / "marker"
    async with anyio.create_task_group() as waiting:
        waiting.start_soon(lambda: tools.call("hang", marker=str(marker)))
        await until(marker.exists)
        waiting.cancel_scope.cancel()
    await until(lambda: marker.read_text() == "cancelled")

    about = await tools.value("about")
    assert (about["token"], about["other"]) == ("${API_TOKEN}", None)  # it arrived, and its echo is hidden
    assert about["keys"] == ["key-1", "key-1" if "url" in sdk else None]
    assert tools.adapters.secrets() == [SECRET]
    assert capfd.readouterr().err == ""


async def test_pages_are_followed_until_a_cursor_repeats(load, odd):
    tools = await load(odd + 'prefix = "box_"\nexclude = ["box_d*"]')
    assert list(tools) == ["box_version", "box_note", "box_reply", "box_flood"]
    assert set(tools.effects().values()) == {("write", True)}
    assert tools["box_version"].check({"extra": 1}) == {"extra": 1}
    assert (await tools.value("box_version")).isdigit()


async def test_annotations_are_not_trusted_unasked(load, serve, monkeypatch):
    monkeypatch.setitem(odd_mcp_server.TOOLS[0], "annotations", {"readOnlyHint": True})
    table = remote(serve(odd_reply).url)
    assert (await load(table)).effects()["version"] == ("write", True)
    assert (await load(table + "trust_annotations = true")).effects()["version"] == ("read", False)


async def test_bounds_are_enforced_here_and_not_sent_to_a_grammar(load, odd):
    note = (await load(odd))["note"]
    sent = reduce_schema(note.manual.parameters, "open")
    assert sent["$defs"]["Note"]["properties"] == {"text": {"type": "string"}}
    assert note.check({"note": {"text": "a" * 5000}}) == {"note": {"text": "a" * 5000}}
    with pytest.raises(CapabilityError, match=r"^note.text: 'a+… is too long$"):
        note.check({"note": {"text": "a" * 5001}})


async def test_results(load, odd):
    tools = await load(odd)
    part = "Only the first 2 of 90 rows are shown."
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    for result, value in [
        ({"content": [], "structuredContent": {"rows": 3}}, {"rows": 3}),
        ({"content": text('{"rows": 3}')}, {"rows": 3}),
        ({"content": text("Found"), "structuredContent": {"rows": 3}}, {"text": "Found", "data": {"rows": 3}}),
        ({"content": text(part), "structuredContent": {"result": [1, 2]}}, {"text": part, "data": [1, 2]}),
        ({"content": text("[PROJ-1] Ok"), "structuredContent": {"a": 3}}, {"text": "[PROJ-1] Ok", "data": {"a": 3}}),
        ({"content": [*text("1"), *text("2")], "structuredContent": {"result": [1.0, 2]}}, [1, 2]),
        ({"content": text('{"a": 3}'), "structuredContent": {"a": 3, "b": None}}, {"a": 3, "b": None}),
        ({"content": text("[1]"), "structuredContent": {"result": "[1]"}}, "[1]"),
        ({"content": [*text("[1] A chart"), image]}, "[1] A chart\n[image, not shown]"),
    ]:
        assert await tools.value("reply", result=result) == value


async def test_only_a_call_that_was_turned_away_is_a_clean_failure(load, odd):
    tools = await load(odd + 'env.T = "${API_TOKEN}"' * ("command" in odd))
    failed = {"isError": True, "content": text(f"Half done\nwith {SECRET}"), "structuredContent": {"rows": 3}}
    with pytest.raises(RemoteError, match=r"^Half done with \$\{API_TOKEN\}$"):
        await tools.call("reply", result=failed)
    with pytest.raises(RemoteError, match=r"^broke$"):
        await tools.call("reply", error={"code": -32603, "message": "broke"})
    with pytest.raises(CapabilityError, match=r"^bad params$"):
        await tools.call("reply", error={"code": -32602, "message": "bad params"})
    for name, problem in [("flood", "over 10,000,000 bytes"), ("die", "closed|disconnected")]:
        with pytest.raises(RemoteError, match=problem):
            await tools.call(name)
        assert (await tools.value("version")).isdigit()


async def test_a_server_that_died_while_idle_is_started_for_the_next_call(load, monkeypatch):
    links = []
    monkeypatch.setattr(mcp_connection, "Link", lambda new=mcp_connection.Link: links.append(new()) or links[-1])
    tools = await load(stdio(odd_mcp_server.__file__))
    first = int(await tools.value("version"))
    os.kill(first, signal.SIGKILL)
    await until(links[0].ended.is_set)
    assert int(await tools.value("version")) != first


def test_a_host_that_never_closes_leaves_no_process_and_sees_no_noise():
    script = f"""if True:
        import asyncio, pathlib, sys
        from orchestrator_capabilities.adapters import Adapters, McpSettings
        settings = McpSettings(command=sys.executable, args=[{odd_mcp_server.__file__!r}], effect="read")
        version = Adapters({{"box": settings}}, {{}}, {{}}, pathlib.Path()).capabilities()[0]
        print(asyncio.run(version.invoke({{}}, None)).value)"""
    host = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (host.stderr, alive(int(host.stdout))) == ("", False)


async def test_closing_from_another_task_leaves_no_process(load):
    first, second = [await load(stdio(odd_mcp_server.__file__)) for _ in range(2)]
    pids = [int(await tools.value("version")) for tools in (first, second)]
    for tools in (first, second):
        async with anyio.create_task_group() as background:
            background.start_soon(tools.adapters.aclose)
            background.cancel_scope.cancel()
    assert [alive(pid) for pid in pids] == [False, False]


async def test_a_failed_start_is_explained(load):
    script = "import os, sys; sys.exit('No such account: ' + os.environ['T'])"
    with pytest.raises(InputError) as failure:
        await load(stdio("-c", script) + 'env.T = "${API_TOKEN}"')
    assert str(failure.value) == (
        "[mcp.box]: the server could not start, so check command, args and env: Connection closed. "
        "It wrote: No such account: ${API_TOKEN}"
    )
    with pytest.raises(InputError, match=r"check command.*No such file or directory.*/bin/absent"):
        await load('[mcp.box]\ncommand = "bin/absent"')
    with pytest.raises(InputError, match="no answer within the timeout"):
        await load(stdio("-c", "import sys; sys.stdin.read()") + "timeout = 0.2")


async def test_a_call_that_never_reached_the_server_is_a_clean_failure(load, serve):
    server = serve(odd_reply)
    tools = await load(remote(server.url))
    server.reply = lambda _: (401, b"", {})
    with pytest.raises(CapabilityError, match="HTTP 401 Unauthorized"):
        await tools.call("version")
    with pytest.raises(InputError, match="check url and headers: HTTP 401"):
        await load(remote(server.url))
    server.reply = lambda _: (502, b"", {})
    with pytest.raises(RemoteError):
        await tools.call("version")
    server.stop()
    with pytest.raises(CapabilityError, match="connection attempts failed"):
        await tools.call("version")


async def test_a_forgotten_session_is_opened_again(load, serve):
    session = "before"

    def reply(request):
        if request.headers.get("mcp-session-id", session) != session:
            return 404, b"", {}
        return *odd_reply(request)[:2], {"Mcp-Session-Id": session}

    tools = await load(remote(serve(reply).url))
    session = "after"
    assert await tools.value("version") == str(os.getpid())


async def test_a_redirect_elsewhere_is_not_followed(load, serve):
    elsewhere = serve(odd_reply)
    with pytest.raises(InputError, match="not followed"):
        await load(remote(serve(lambda _: (307, b"", {"Location": f"{elsewhere.url}/mcp"})).url))
    assert elsewhere.requests == []


@pytest.mark.parametrize("table", [{}, {"command": "a", "url": "b"}, {"command": "a", "headers": {"b": "c"}}])
def test_a_table_names_one_transport(table):
    with pytest.raises(ValidationError, match="either command"):
        McpSettings(**table)
