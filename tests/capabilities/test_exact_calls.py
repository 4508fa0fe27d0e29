"""What a function or a server receives is what the model meant, and what it returns is data."""

import json
import random
import sqlite3
import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

import numpy as np
import pytest
import sqlalchemy
from pydantic import BaseModel, Field, create_model

import orchestrator
from orchestrator import CapabilityError, Orchestrator, capability
from orchestrator_agents.asking import schemas
from orchestrator_agents.models.decisions import read_decision
from orchestrator_agents.models.profiles import profiles
from orchestrator_agents.models.request import build
from orchestrator_capabilities.functions import from_function, marked
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import ModelSettings
from tests.agents.models.support import prompt
from tests.capabilities import adapting
from tests.capabilities.adapting import CONTEXT
from tests.script import call, direct, finish, kind_of, plan, task, text_of
from tests.strict import assert_taken, obeying, spelled

load, serve = adapting.load, adapting.serve

TEXTS = ["", "a", "12", "null", "true", '{"a": 1}', "[1]", 'é "\\\n']
LEAVES = [
    (str, TEXTS),
    (int, [0, -3, 10**15]),
    (float, [19.99, 1e-7]),
    (bool, [True, False]),
    (Literal["a", "null", None], ["a", "null", None]),
    (int | str, [12, "12"]),
    (Any, [None, [1], {"a": None}, {"n": 1}, 1.5, *TEXTS]),
]


def generated(rng, depth):
    """A type, and a function that draws a JSON value of it."""
    kind = rng.choice(["leaf", "leaf", "null", "null", "list", "dict", "object", "either"]) if depth else "leaf"
    if kind == "leaf":
        hint, values = rng.choice(LEAVES)
        return hint, lambda: rng.choice(values)
    if kind == "object":
        return generated_object(rng, depth - 1)
    if kind == "either":
        (a, draw_a), (b, draw_b) = (generated_object(rng, depth - 1, tag) for tag in "xy")
        return a | b, lambda: rng.choice([draw_a, draw_b])()
    hint, draw = generated(rng, depth - 1)
    if kind == "null":
        return hint | None, lambda: rng.choice([None, draw()])
    if kind == "list":
        return list[hint], lambda: [draw() for _ in range(rng.randrange(3))]
    return dict[str, hint], lambda: {key: draw() for key in rng.sample("klm", rng.randrange(3))}


def generated_object(rng, depth, tag=None):
    fields = {
        f"{tag or ''}{name}": (*generated(rng, depth), rng.random() < 0.4) for name in "abcd"[: rng.randint(1, 4)]
    }
    if tag:
        fields["kind"] = (Literal[tag], lambda: tag, True)
    specs = {name: (hint, ... if required else draw()) for name, (hint, draw, required) in fields.items()}
    model = create_model(f"M{rng.getrandbits(32)}", **specs)
    return model, lambda: {name: draw() for name, (_, draw, must) in fields.items() if must or rng.random() < 0.5}


def as_decided(manual, params, profile):
    """The params, after they were said under the profile's schema and read from the reply."""
    definitions = schemas.Definitions()
    branches = schemas.action_branches({manual.name: manual.parameters, "stop": schemas.closed()}, definitions)
    whole = definitions.root(schemas.closed(calls=schemas.list_of({"anyOf": branches})))
    request = build(prompt(reply_schema=whole), ModelSettings(name="m"), profile, set())
    said = {"calls": [{"action": manual.name, "params": params}]}
    assert request.mode == profile.modes[0]
    if request.mode == "schema":
        assert_taken(sent := request.body["response_format"]["json_schema"]["schema"], profile)
        said = spelled(said, sent)
    return read_decision(json.dumps(said)).value.act.calls[0].params


def echoing(model):
    def echo(given: model):
        return given.model_dump(exclude_unset=True)

    return from_function(echo)


def api(paths, base_url, write, **more):
    write("api.json", {"openapi": "3.1.0", "paths": paths, **more})
    return f'[openapi.api]\ndocument = "api.json"\nbase_url = "{base_url}"\n'


def taking(schema, media_type="application/json"):
    return {"patch": {"requestBody": {"content": {media_type: {"schema": schema}}}}}


@pytest.mark.parametrize("seed", range(3))
async def test_what_is_received_is_what_was_meant_under_every_profile(seed, load, serve, write):
    rng = random.Random(seed)
    cases = {f"patch_t{n}": generated_object(rng, 3) for n in range(10)}
    whole = {name: model.model_json_schema() for name, (model, _) in cases.items()}
    paths = {f"/{name[6:]}": taking(schema) for name, schema in whole.items()}
    definitions = {key: spec for schema in whole.values() for key, spec in schema.get("$defs", {}).items()}
    server = serve(lambda request: (200, {"got": json.loads(request.body)}, {}))
    script, tools = Path(__file__).with_name("odd_mcp_server.py"), write("tools.json", whole)
    mcp = await load(f"[mcp.m]\ncommand = '{sys.executable}'\nargs = ['{script}']\nenv.ECHOING = '{tools}'")
    web = await load(api(paths, server.url, write, **{"$defs": definitions}))
    for name, (model, draw) in cases.items():
        function = echoing(model)
        for profile in profiles().values():
            meant = draw()
            checked = function.check(as_decided(function.manual, {"given": meant}, profile))
            received = [await function.invoke(checked, CONTEXT)]
            for remote in (mcp, web):
                received += [(await remote.value(name, **as_decided(remote[name].manual, meant, profile)))["got"]]
            assert [json.dumps(each, sort_keys=True) for each in received] == [json.dumps(meant, sort_keys=True)] * 3


@pytest.mark.parametrize("profile", ["openai", "anthropic", "gemini"])
async def test_a_plan_keeps_its_schema_and_its_calls_replay(profile, model, write, shop):
    got = []

    @capability
    def search(text: str, limit: int | None = 10, page: int = 1):
        got.append((text, limit))

    @capability
    def label(ticket: int, labels: dict[str, str], urgent: bool = False):
        got.append(labels)

    @capability
    def assign(ticket: int, person: str | None, days: float | None = None):
        got.append(person)

    calls = [
        direct("a", "search", text="left out"),
        direct("b", "search", "a", text="null", limit=None),
        direct("c", "label", "b", ticket=1, labels={"team": "7"}),
        direct("d", "assign", "c", ticket=1, person=None),
    ]
    meant = plan(*(each | {"goal": "g", "asked": each["id"], "when": ""} for each in calls)) | {"question": None}
    endpoint = model(handler=obeying(lambda body: meant))
    write("orchestrator.toml", f'[models.scripted]\nprofile = "{profile}"\nbase_url = "{endpoint.url}"')
    async with Orchestrator(shop, capabilities=[search, label, assign]) as program:
        run = await program.run("Go")
        assert (run.status, got) == ("completed", [("left out", 10), ("null", None), {"team": "7"}, None])
        assert (await program.replay(run.run_id)).divergence is None
    assert [kind_of(body) for body in endpoint.requests] == ["plan"]
    assert_taken(endpoint.requests[0]["response_format"]["json_schema"]["schema"], profiles()[profile])


TICKET = {"properties": {"title": {"type": "string"}, "due": {"type": ["string", "null"]}}}


@pytest.mark.parametrize("meant", [{"title": "New"}, {"due": None}])
async def test_a_rename_erases_no_due_date(meant, load, serve, write):
    server = serve()
    tools = await load(api({"/t": taking(TICKET)}, server.url, write))
    await tools.call("patch_t", **as_decided(tools["patch_t"].manual, meant, profiles()["openai"]))
    assert json.loads(server.requests[0].body) == meant


PET = {"type": "object", "properties": {"kind": {"type": "string"}}}
PETS = {"oneOf": [PET, PET | {"title": "Dog"}], "discriminator": {"propertyName": "kind"}}
STORED = {"properties": {"id": {"$ref": "#/parts/Id"}, "name": {"type": "string"}}}
NESTED = {"properties": {"due": {"type": "string"}, "tags": {"additionalProperties": {"type": "string"}}}}


@pytest.mark.parametrize(
    ("media_type", "schema", "params"),
    [
        ("application/merge-patch+json", NESTED, {"due": None, "tags": {"old": None}}),
        ("application/json", {"properties": {"price": {"type": "number", "multipleOf": 0.01}}}, {"price": 19.99}),
        ("application/json", PETS, {"body": {"kind": "Dog"}}),
        ("application/json", STORED | {"required": ["id", "name"]}, {"name": "a"}),
        ("application/json", {"allOf": [STORED, {"required": ["id"]}]}, {"body": {"name": "a"}}),
        ("*/*", TICKET, {"title": "New"}),
    ],
)
async def test_a_valid_body_is_sent_as_it_is(media_type, schema, params, load, serve, write):
    server, parts = serve(), {"Id": {"type": "integer", "readOnly": True}}
    tools = await load(api({"/t": taking(schema, media_type)}, server.url, write, parts=parts))
    await tools.call("patch_t", **params)
    (sent,) = server.requests
    assert json.loads(sent.body) == params.get("body", params)
    assert sent.headers["content-type"] == media_type.replace("*/*", "application/json")


@pytest.mark.parametrize(
    ("spec", "value", "sent"),
    [
        ({"content": {"application/json": {"schema": {"type": "array"}}}}, ["a,b", 1], '["a,b",1]'),
        ({"content": {"application/json": {"schema": {"type": "string"}}}}, "12", '"12"'),
        ({"content": {"text/plain": {"schema": {"type": "string"}}}}, "12", "12"),
        ({"schema": {"type": "object"}, "explode": False}, {"R": 100, "G": 200}, "R,100,G,200"),
    ],
)
@pytest.mark.parametrize("part", ["query", "header", "path"])
async def test_a_param_is_written_as_its_document_says(part, spec, value, sent, load, serve, write):
    server, path = serve(), "/t/{p}" if part == "path" else "/t"
    operation = {"operationId": "get", "parameters": [{"name": "p", "in": part, **spec}]}
    await (await load(api({path: {"get": operation}}, server.url, write))).call("get", p=value)
    (request,) = server.requests
    assert request.headers.get("p", unquote(request.path.removeprefix("/t?p=").removeprefix("/t/"))) == sent


async def test_a_body_that_is_left_out_is_not_sent_as_an_empty_one(load, serve, write):
    server = serve()
    tools = await load(api({"/t": taking({"type": "object"})}, server.url, write))
    await tools.call("patch_t")
    await tools.call("patch_t", body={})
    assert [(sent.body, sent.headers["content-type"]) for sent in server.requests] == [
        ("", None),
        ("{}", "application/json"),
    ]


async def test_yaml_is_read_as_version_1_2(load, serve, write):
    document = """
    openapi: 3.0.3
    shared: &query {in: query}
    paths:
      /t:
        get:
          parameters:
            - {<<: *query, name: at, schema: {enum: ["a", 12:30, =, 012, 0x1F, 0o17, 1_000, yes, <<, ~, -1.5, True]}}
            - {<<: *query, name: n, schema: {type: number, maximum: 1e6, multipleOf: 0.01}}
    """
    write("api.yaml", document)
    tools = await load(f'[openapi.api]\ndocument = "api.yaml"\nbase_url = "{serve().url}"')
    fields = tools["get_t"].manual.parameters["properties"]
    assert fields["at"]["enum"] == ["a", "12:30", "=", 12, 31, 15, "1_000", "yes", "<<", None, -1.5, True]
    assert fields["n"]["maximum"] == 1_000_000
    with pytest.raises(CapabilityError, match="not a multiple"):
        tools["get_t"].check({"n": 19.995})


@pytest.mark.parametrize(("base", "prefix"), [("/v1", ""), ("/gateway/v1", "/gateway"), ("/other", "")])
async def test_a_path_or_an_operation_may_have_its_own_server(base, prefix, load, serve, write, caplog):
    server, named, elsewhere = serve(), serve(), serve()
    paths = {
        "/a": {"get": {}},
        "/b": {"servers": [{"url": f"{named.url}/v2"}], "get": {}, "put": {"servers": [{"url": "/v3/"}]}},
        "/c": {"servers": [{"url": elsewhere.url}, {"url": f"{server.url}/files"}], "get": {}},
        "/d": {"servers": [{"url": elsewhere.url}], "get": {}},
        "/e": {"servers": [{"url": elsewhere.url.removeprefix("http:")}], "get": {}},
    }
    tools = await load(api(paths, server.url + base, write, servers=[{"url": f"{named.url}/v1"}]))
    for name in tools:
        await tools.call(name)
    assert [sent.path for sent in server.requests] == [f"{base}/a", f"{prefix}/v2/b", f"{prefix}/v3/b", "/files/c"]
    assert f"get_d: it is served by {elsewhere.url}" in caplog.text
    assert named.requests == elsewhere.requests == []


def called(function, **params):
    return orchestrator.run(
        "Go", plan=plan(direct("t", marked(function).manual.name, **params)), capabilities=[function]
    )


def test_a_generator_is_run_to_its_end(model):
    model()
    made = []

    @capability(effect="write", approval=False)
    async def later():
        made.append("async")
        yield 1
        yield 2

    @capability(effect="write", approval=False)
    def now():
        made.append("sync")
        yield 3

    assert [called(each).tasks[0].value for each in (later, now)] == [[1, 2], [3]]
    assert made == ["async", "sync"]


def rows():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    return connection.execute("select 1 as id, 'a' as name")


def alchemy_rows():
    with sqlalchemy.create_engine("sqlite://").connect() as connection:
        return connection.execute(sqlalchemy.select(sqlalchemy.literal(Decimal("1.5")).label("n"))).all()


def frame():
    return pytest.importorskip("pandas").DataFrame({"city": ["Oslo", "Rome"], "n": [1.5, None]})


@pytest.mark.parametrize(
    ("make", "value"),
    [
        (rows, [{"id": 1, "name": "a"}]),
        (lambda: rows().fetchall(), [{"id": 1, "name": "a"}]),
        (alchemy_rows, [{"n": 1.5}]),
        (
            lambda: {"n": np.int64(3), "ok": np.True_, "all": np.arange(2000)},
            {"n": 3, "ok": True, "all": [*range(2000)]},
        ),
        (lambda: np.datetime64("2026-01-02T03:04", "ns"), "2026-01-02T03:04:00.000000000"),
        (lambda: {"a": 1}.values(), [1]),
        (frame, [{"city": "Oslo", "n": 1.5}, {"city": "Rome", "n": None}]),
        (lambda: frame().groupby("city").count(), [{"city": "Oslo", "n": 1}, {"city": "Rome", "n": 0}]),
        (lambda: frame().set_index("city")["n"], {"Oslo": 1.5, "Rome": None}),
    ],
)
def test_a_result_is_data(make, value, model):
    model()
    make()  # skips without pandas
    assert called(capability(name="give")(lambda: make())).tasks[0].value == value


def test_a_result_that_is_no_data_fails_a_read_and_leaves_a_write_made(model):
    model()
    made = []

    def pay():
        made.append(1)
        return {"receipt": object()}

    run = called(capability(effect="write", approval=False)(pay))
    assert (made, [effect.outcome for effect in run.effects], run.pending) == ([1], ["made"], [])
    assert "object is not data" in run.answer
    run = called(capability(effect="read")(pay))
    assert run.status == "failed"
    assert "object is not data" in run.answer


def test_a_table_as_it_is_printed_is_no_result(model):
    model()

    class Lazy:  # as Polars's lazy frame and series are
        def __getitem__(self, at):
            return range(100)[at]

        def __str__(self):
            return "0\n…\n99"

    class Series(Lazy):
        def __iter__(self):
            return iter(range(100))

    give = capability(name="give", effect="read")
    assert called(give(lambda: Series())).tasks[0].value == [*range(100)]
    run = called(give(lambda: Lazy()))
    assert (run.status, "Lazy is not data" in run.answer) == ("failed", True)


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match=r"no option 'aproval'.*approval"):
        capability(aproval=True)(rate)


def test_a_specialist_is_told_that_such_a_write_was_made(model):
    @capability(effect="write", approval=False)
    def pay():
        return rows().connection.execute("select 1 as id, 2 as id").fetchall()

    endpoint = model(goals={"Pay": [call("pay"), finish("Paid.")]})
    run = orchestrator.run("Go", plan=plan(task("t", "assistant", "Pay")), capabilities=[pay])
    assert [effect.outcome for effect in run.effects] == ["made"]
    assert "pay ran, but its result can't be read" in text_of(endpoint.requests[1])
    assert "two columns" in run.answer


def rate(currency: str, amount: "Annotated[float, Field(multiple_of=0.01)]", key: str = "", **more) -> "Missing":  # noqa: F821
    """Convert an amount."""
    return [currency, amount, key]


@dataclass(frozen=True)
class Rate:
    """Convert an amount."""

    currency: str

    async def __call__(self, amount: "float"):
        return [self.currency, amount, "k"]


@pytest.mark.parametrize("function", [partial(rate, "EUR", key="k"), Rate("EUR"), partial(Rate("EUR"))])
async def test_a_partial_or_a_callable_object_loads(function):
    found = marked(capability(name="eur")(function))
    assert list(found.manual.parameters["properties"]) == ["amount"]
    assert await found.invoke(found.check({"amount": "19.99"}), CONTEXT) == ["EUR", 19.99, "k"]
    assert from_function(function).manual.name.lower() == "rate"
    assert found.manual.description == "Convert an amount."


async def test_what_a_partial_fixes_is_not_the_models_to_set():
    found = from_function(partial(rate, "EUR", key="k"))
    assert await found.invoke(found.check({"amount": 1, "key": "mine"}), CONTEXT) == ["EUR", 1, "k"]


@pytest.mark.filterwarnings("ignore:Default value")
async def test_a_function_can_tell_left_out_from_null():
    unset = object()

    class Patch(BaseModel):
        title: str = ""
        due: str | None = None

    def update(patch: Patch, owner: str | None = unset):
        return patch.model_dump(exclude_unset=True), owner

    found = from_function(update)
    assert await found.invoke(found.check({"patch": {"title": "New"}}), CONTEXT) == ({"title": "New"}, unset)
    assert await found.invoke(found.check({"patch": {"due": None}, "owner": None}), CONTEXT) == ({"due": None}, None)
