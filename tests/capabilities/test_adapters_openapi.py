import json

import pytest
import yaml

from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import CapabilityError, InputError
from tests.capabilities import adapting
from tests.capabilities.adapting import SECRET

load, serve = adapting.load, adapting.serve

STORE = """
openapi: 3.0.3
servers: [{url: "/{version}", variables: {version: {default: v1}}}]
paths:
  /shelves/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: shelves.read
      summary: Read a shelf.
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: fields, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: where, in: query, style: deepObject, schema: {type: object}}
        - {name: country, in: query, schema: {enum: [NO, SE, 2024-01-31]}}
        - {name: X-Key, in: header, required: true, schema: {type: string}}
    put:
      operationId: replace
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Shelf"}}}}
  /shelves:
    post:
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Shelf"}}}}
  /labels:
    post:
      operationId: label
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {properties: {text: {type: string}}}}}}
components:
  parameters:
    Id: {name: id, in: path, required: true, description: The shelf's number, schema: {type: integer}}
  schemas:
    Shelf:
      type: object
      required: [id, width]
      properties:
        id: {type: integer, readOnly: true}
        width: {type: number, minimum: 0, exclusiveMinimum: true}
        name: {type: string, nullable: true, pattern: '^\\p{L}+$'}
        boxes: {type: array, items: {$ref: "#/components/schemas/Box"}}
    Box: {type: object, properties: {shelf: {$ref: "#/components/schemas/Shelf"}}}
"""


def table(document, base_url=""):
    return f'[openapi.store]\ndocument = "{document}"\nbase_url = "{base_url}"\nheaders.X-Key = "${{API_TOKEN}}"\n'


def posting(schema):
    return {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}


@pytest.fixture
async def store(load, serve, write):
    server = serve()
    tools = await load(table(write("store.yaml", STORE).name, f"{server.url}/api/"))
    tools.requests = server.requests
    return tools


async def test_operations_become_capabilities(store):
    assert store.effects() == {
        "shelves_read": ("read", False),
        "replace": ("write", True),
        "post_shelves": ("write", True),
        "label": ("write", True),
    }
    manual = store["shelves_read"].manual
    assert (manual.description, manual.category, manual.parameters["required"]) == ("Read a shelf", "store", ["id"])
    assert manual.parameters["properties"]["id"] == {"type": "integer", "description": "The shelf's number"}
    assert manual.parameters["properties"]["country"] == {"enum": ["NO", "SE", "2024-01-31"]}


async def test_params_go_to_their_places(store):
    await store.call("shelves_read", id=7.0, tag=["a", "b"], fields=["c", "d"], where={"open": True})
    await store.call("replace", id=7, body={"id": 8, "width": 1})
    await store.call("post_shelves", width=2, name=None, extra="allowed")
    await store.call("label", text="a&b")
    assert [(sent.method, sent.path, sent.body) for sent in store.requests] == [
        ("GET", "/api/shelves/7?tag=a&tag=b&fields=c%2Cd&where%5Bopen%5D=true", ""),
        ("PUT", "/api/shelves/7", '{"id":8,"width":1}'),
        ("POST", "/api/shelves", '{"width":2,"name":null,"extra":"allowed"}'),
        ("POST", "/api/labels", "text=a%26b"),
    ]
    assert {sent.headers["x-key"] for sent in store.requests} == {SECRET}


async def test_circular_references_are_kept_and_checked(store):
    definitions = store["post_shelves"].manual.parameters["$defs"]
    assert definitions["Box"]["properties"]["shelf"] == {"$ref": "#/$defs/Shelf"}
    assert definitions["Shelf"]["properties"]["boxes"]["items"] == {"$ref": "#/$defs/Box"}
    assert await store.value("post_shelves", width=1, boxes=[{"shelf": {"width": 2}}]) == {"ok": True}
    with pytest.raises(CapabilityError, match=r"^boxes.0.shelf.width: 0 is less than or equal to the minimum of 0$"):
        store["post_shelves"].check({"width": 1, "boxes": [{"shelf": {"width": 0}}]})


async def test_a_large_schema_is_abridged_in_the_manual_and_enforced_whole(load, serve, write):
    parts = {
        f"P{n}": {"type": "object", "properties": {name: {"$ref": f"#/parts/P{(n + 1) % 99}"} for name in "abcdefgh"}}
        for n in range(99)
    }
    write("big.json", {"openapi": "3.1.0", "paths": {"/p": posting({"$ref": "#/parts/P0"})}, "parts": parts})
    big = (await load(table("big.json", serve().url)))["post_p"]
    assert len(to_text(big.manual.parameters)) < 4000
    assert big.manual.parameters["properties"]["a"]["properties"]["b"] == {"type": "object"}
    with pytest.raises(CapabilityError, match=r"a.b.c.d.e: 1 is not of type 'object'"):
        big.check({"a": {"b": {"c": {"d": {"e": 1}}}}})


async def test_a_document_by_url_may_choose_a_path_on_its_own_host(load, serve):
    server = serve(lambda request: (200, STORE.encode() if request.path == "/spec" else [], {}))
    tools = await load(table(f"{server.url}/spec") + 'include = ["*shelves*"]\nexclude = ["post_*"]')
    assert list(tools) == ["shelves_read"]
    await tools.call("shelves_read", id=1)
    assert [(sent.path, sent.headers["x-key"]) for sent in server.requests] == [
        ("/spec", SECRET),
        ("/v1/shelves/1", SECRET),
    ]


async def test_a_document_leads_to_no_other_host_and_gets_no_secret(load, serve, caplog):
    api, elsewhere = serve(), serve()
    document = yaml.safe_load(STORE) | {"servers": [{"url": elsewhere.url}]}
    document["paths"] = {
        "/a": {"servers": [{"url": elsewhere.url}], "get": {}},
        "/b": posting({"$ref": f"{elsewhere.url}/schema"}),
        "/c": {"post": {"requestBody": {"content": {"multipart/form-data": {}}}}},
        "/d": {"$ref": f"{elsewhere.url}/item"},
        "/../e": {"get": {}},
        f"@{elsewhere.url.removeprefix('http://')}/f": {"get": {}},
    }
    host = serve(lambda _: (200, json.dumps(document).encode(), {}))
    tools = await load(table(host.url, api.url))
    assert list(tools) == ["get_a"]
    assert "post_c: a body of multipart/form-data is not supported" in caplog.text
    assert f"post_b: the reference {elsewhere.url}/schema is not followed" in caplog.text
    await tools.call("get_a")
    assert ([sent.path for sent in api.requests], host.requests[0].headers["x-key"]) == (["/a"], None)
    with pytest.raises(InputError, match=f"set base_url .* The document names {elsewhere.url}"):
        await load(table(host.url))
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "can't be read: No such file"),
        ("a: [", "neither JSON nor YAML"),
        ("swagger: '2.0'", "convert it first"),
        ("openapi: 3.1.0\npaths: [1]", "malformed"),
        ("openapi: 3.1.0", "offers nothing to call"),
        ("openapi: 3.1.0\npaths: {/a: {get: {operationId: finish}}}", "finish: the runtime uses that name"),
    ],
)
async def test_a_bad_document_is_explained_in_one_line(load, serve, write, content, problem):
    if content:
        write("api.yaml", content)
    with pytest.raises(InputError, match=rf"^\[openapi.store\]: .*{problem}.*\Z"):
        await load(table("api.yaml", serve().url))
