import gzip
import json
import subprocess
import sys
import threading

import pytest

from orchestrator_capabilities.adapters.offers import RemoteError
from orchestrator_contracts.errors import CapabilityError, InputError
from tests.capabilities import adapting
from tests.capabilities.adapting import SECRET

load, serve = adapting.load, adapting.serve


def reading(server):
    return f"""
    [http.reading]
    description = "A furnace's readings."
    url = "{server.url}/furnaces/{{furnace}}/readings?key=${{API_TOKEN}}"
    params.furnace = {{ type = "string", title = "Furnace number" }}
    params.hours = {{ type = "integer", default = 24 }}
    params.note = {{ type = "string", required = false }}
    params.X-Shift = {{ type = "string", required = false, in = "header" }}
    """


def order(server):
    return f"""
    [http.order]
    description = "Order parts."
    method = "post"
    url = "{server.url}/orders"
    headers.X-Key = "${{API_TOKEN}}"
    params.count = "integer"
    """


async def test_a_read(load, serve):
    server = serve(lambda _: (200, gzip.compress(b'{"heat": 1450}'), {"Content-Encoding": "gzip"}))
    tools = await load(reading(server))
    manual = tools["reading"].manual
    assert (manual.effect, manual.approval, manual.category) == ("read", False, "reading")
    assert manual.parameters["required"] == ["furnace"]
    assert manual.parameters["properties"]["furnace"]["title"] == "Furnace number"
    output = await tools.call("reading", furnace=1, note=None)
    assert output.value == {"heat": 1450}
    assert output.sources[0].place == f"GET {server.url}/furnaces/1/readings?key=${{API_TOKEN}}&hours=24"
    assert server.requests[0].path == f"/furnaces/1/readings?key={SECRET}&hours=24"
    assert "idempotency-key" not in server.requests[0].headers


async def test_a_write(load, serve):
    server = serve(lambda _: (204, b"", {}))
    tools = await load(order(server))
    assert tools.effects() == {"order": ("write", True)}
    assert await tools.value("order", count="4") == {"status": 204}
    [sent] = server.requests
    assert (sent.method, json.loads(sent.body)) == ("POST", {"count": 4})
    assert (sent.headers["idempotency-key"], sent.headers["x-key"]) == ("key-1", SECRET)
    assert (await load(order(server) + 'effect = "read"')).effects() == {"order": ("read", False)}


async def test_text_stays_in_its_place(load, serve):
    server = serve()
    await (await load(reading(server))).call("reading", furnace="1?a#%2e 炉", note="&key=${API_TOKEN}\r\n")
    assert server.requests[0].path == (
        f"/furnaces/1%3Fa%23%252e%20%E7%82%89/readings?key={SECRET}&hours=24&note=%26key%3D%24%7BAPI_TOKEN%7D%0D%0A"
    )


@pytest.mark.parametrize(
    ("params", "problem"),
    [
        ({}, "'furnace' is a required property"),
        *(({"furnace": text}, "furnace: is part of a path") for text in ("..", "", "1/../2", "1\\2")),
        ({"furnace": "1", "X-Shift": "a\r\nHost: b"}, "X-Shift: is a header"),
        ({"furnace": "1", "key": "mine"}, "'key' was unexpected"),
        ({"furnace": "1", "hours": "4.5"}, "hours: 4.5 is not of type 'integer'"),
        ({"furnace": "1", "hours": float("nan")}, "not finite"),
    ],
)
async def test_bad_params_are_refused_before_any_call(load, serve, params, problem):
    with pytest.raises(CapabilityError, match=problem):
        (await load(reading(serve())))["reading"].check(params)


@pytest.mark.parametrize(
    ("reply", "kind", "problem"),
    [
        ((422, f"No stock\nfor {SECRET}".encode(), {}), CapabilityError, r"HTTP 422 .*: No stock for \$\{API_TOKEN\}$"),
        ((503, b"", {}), RemoteError, "HTTP 503 Service Unavailable$"),
        ((0, b"", {}), RemoteError, "disconnected"),
        ((200, b"{", {"Content-Length": "9"}), RemoteError, "complete message body"),
        ((200, b" " * 10_000_001, {}), RemoteError, "over 10,000,000 bytes"),
        ((200, gzip.compress(b" " * 10_000_001), {"Content-Encoding": "gzip"}), RemoteError, "over 10,000,000 bytes"),
        ((200, gzip.compress(b"[1]")[:-4], {"Content-Encoding": "gzip"}), RemoteError, "damaged"),
        ((301, b"", {"Location": "/orders/"}), RemoteError, "turn the POST into a GET"),
        ((307, b"", {"Location": "/orders"}), RemoteError, "too many redirects"),
    ],
    ids=["4xx", "5xx", "dropped", "cut short", "large", "inflates", "damaged", "moved", "loop"],
)
async def test_only_a_refusal_says_that_nothing_happened(load, serve, reply, kind, problem):
    with pytest.raises(kind, match=problem):
        await (await load(order(serve(lambda _: reply)))).call("order", count=1)


async def test_a_time_out_may_have_taken_effect_and_a_refused_connection_has_not(load, serve):
    released = threading.Event()
    server = serve(lambda _: (released.wait(30) and 0, b"", {}))
    tools = await load(order(server) + "timeout = 1")
    with pytest.raises(RemoteError, match="ReadTimeout"):
        await tools.call("order", count=1)
    released.set()
    server.stop()
    with pytest.raises(CapabilityError, match="ConnectError"):
        await tools.call("order", count=1)


async def test_redirects_stay_on_the_origin(load, serve):
    elsewhere = serve()
    replies = {"/orders": (303, b"", {"Location": "/orders/7"}), "/orders/7": (200, {"id": 7}, {})}
    tools = await load(order(serve(lambda request: replies[request.path])))
    assert await tools.value("order", count=1) == {"id": 7}
    replies["/orders/7"] = (404, b"", {})
    with pytest.raises(RemoteError, match="HTTP 404"):
        await tools.call("order", count=1)
    replies["/orders"] = (307, b"", {"Location": f"{elsewhere.url}/orders"})
    with pytest.raises(RemoteError, match=f"a redirect to {elsewhere.url} was not followed"):
        await tools.call("order", count=1)
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ('url = "${UNSET_URL}/a"', "the environment variable UNSET_URL is not set"),
        ('url = "${API_TOKEN}/a"', r"'\$\{API_TOKEN\}/a' is not a URL"),
        ('url = "http://127.0.0.1:{port}/a"', "can't be part of the url's host"),
        ('url = "http://127.0.0.1/a"\nparams.a = "text"', "its schema is not valid"),
        ('url = "http://127.0.0.1/a"\nheaders.A = "b\\nc"', "the header A must be one line"),
        ('url = "http://127.0.0.1/a"\napproval.oder = true', "'oder' matches none.* Did you mean 'order'"),
    ],
)
async def test_a_mistake_names_its_table(load, lines, problem):
    with pytest.raises(InputError, match=rf"^\[http.order\]: .*{problem}"):
        await load(f'[http.order]\ndescription = "Order."\n{lines}')


def test_nothing_heavy_is_imported_unless_configured():
    script = (
        "import sys; from orchestrator_capabilities.adapters import Adapters\n"
        "print(Adapters({}, {}, {}, None).capabilities(), {'mcp', 'httpx', 'jsonschema'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] set()\n"
