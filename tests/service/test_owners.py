"""A run belongs to a project, a tenant and a user, and nothing of it reaches another."""

import itertools
import os
import random
import re
import sqlite3
import sys
from contextlib import AsyncExitStack, ExitStack, closing
from pathlib import Path

import pytest
from anyio.to_thread import run_sync
from mcp import Client as McpClient
from mcp import StdioServerParameters

from orchestrator import InputError, Orchestrator, Records
from tests import serving
from tests.processes import wait_for
from tests.script import call, direct, finish, kind_of, plan, task, text_of
from tests.service.test_api import PAY, SUM, submit

pytestmark = pytest.mark.sqlite
PROJECTS, TENANTS, USERS = ("shop", "hr"), ("acme", "zenith"), ("ann", "bob")
KEYS = """
    [service.keys]
    acme = { key_env = "ACME", roles = ["submit", "approve", "audit"], tenants = ["acme"] }
    zenith = { key_env = "ZENITH", roles = ["submit", "approve", "audit"], caller = { tenant = "zenith" } }
    portal = { key_env = "PORTAL", roles = ["submit"], tenants = ["acme", "zenith"] }
    plain = { key_env = "PLAIN", roles = ["submit"] }
"""
UPLOAD = {"name": "mine.csv", "text": "word\nsalamander\n"}
READ_IT = {"request": "Read it", "plan": plan(direct("t1", "sql", query="SELECT word FROM mine")), "conversation": "c"}


def key(name):
    return f"key-of-{name}-0123456789"


@pytest.fixture
def default_journal(monkeypatch, tmp_path):
    monkeypatch.delenv("ORCHESTRATOR_DATABASE_URL")
    monkeypatch.setenv("HOME", str(tmp_path / ".state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".state/data"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Starts a server over the project of that name."""
    for name in ("acme", "zenith", "portal", "plain"):
        monkeypatch.setenv(name.upper(), key(name))
    with ExitStack() as stack:

        def start(name, settings=KEYS):
            serving.set_up(tmp_path / name, settings)
            return stack.enter_context(serving.Server(tmp_path / name))

        yield start


def test_a_server_on_the_default_journal_keeps_to_its_project(default_journal, project, model, tmp_path):
    model()
    hr = project("hr", "")
    paying, held = submit(hr.http, PAY), submit(hr.http, READ_IT | {"files": [UPLOAD]})
    shop = project("shop", "").http
    assert (shop.get("/v1/runs").json()["runs"], shop.get("/v1/inbox").json()) == ([], [])
    assert {shop.get(f"/v1/runs/{held['run_id']}{part}").status_code for part in ("", "/messages", "/export")} == {404}
    assert {shop.post(f"/v1/runs/{held['run_id']}/{verb}").status_code for verb in ("fork", "cancel")} == {404}
    assert shop.post(f"/v1/inbox/{paying['pending'][0]['id']}/approve").status_code == 404
    assert "salamander" not in str(submit(shop, READ_IT))
    assert "orchestrator_open_questions 0" in shop.get("/metrics").text

    waiting = submit(hr.http, {"request": "Hold", "plan": plan(direct("t1", "hold", until="go"))}, wait=0)["run_id"]
    wait_for(lambda: Records().messages(waiting, kind="call"))
    hr.kill()
    (tmp_path / "hr/go").touch()
    submit(project("shop", "").http, SUM)  # a server sweeps before it takes a request
    assert Records().get(waiting).status == "running"
    assert project("hr", "").http.get(f"/v1/runs/{waiting}?wait=60").json()["status"] == "completed"


def test_a_named_journal_is_one_deployment_whose_projects_keep_their_conversations(project, model):
    model()
    first = submit(project("hr", "").http, READ_IT | {"files": [UPLOAD]})
    shop = project("shop", "").http
    assert shop.get(f"/v1/runs/{first['run_id']}").status_code == 200
    assert "salamander" not in str(submit(shop, READ_IT))


def test_a_key_claims_and_sees_only_its_tenants(project, model, monkeypatch):
    model()
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", key("default"))
    server = project("shop")

    def claim(name, **caller):
        body = {"request": "Who?", "plan": plan(direct("t1", "tenant")), "caller": caller}
        response = server.client(key(name)).post("/v1/runs?wait=60", json=body)
        return response.json()["tasks"][0]["value"] if response.is_success else response.status_code

    assert [claim(name, tenant="zenith") for name in ("acme", "portal", "plain", "default")] == [
        403,
        "zenith",
        403,
        403,
    ]
    assert [claim(name) for name in ("acme", "zenith", "portal", "plain")] == ["acme", "zenith", 403, "none"]
    paying = submit(server.client(key("portal")), PAY | {"caller": {"tenant": "zenith"}})
    approve = f"/v1/inbox/{paying['pending'][0]['id']}/approve"
    assert [server.client(key(name)).post(approve).status_code for name in TENANTS] == [404, 202]


def test_a_chat_retry_whose_first_try_never_arrived_gets_nobody_elses_answer(project, model):
    model(plan(direct("t1", "calculate", expression="1 + 1")))
    http = project("shop", "").http

    def chat(user, retry):
        body = {"model": "orchestrator", "messages": [{"role": "user", "content": "My balance?"}], "user": user}
        return http.post("/v1/chat/completions", json=body, headers={"X-Stainless-Retry-Count": retry}).json()["run_id"]

    first = chat("ann", "0")
    assert (chat("bob", "1") == first, chat("ann", "1") == first) == (False, True)


async def test_a_key_is_its_owners_and_stands_for_one_request():
    def sums(expression):
        return {"request": expression, "plan": plan(direct("t1", "calculate", expression=expression)), "key": "1"}

    async with Orchestrator(user="ann") as ann, Orchestrator(user="bob") as bob:
        first = await ann.run(**sums("2 + 2"))
        others = [await bob.run(**sums("3 + 3")), await ann.run(**sums("4 + 4"), caller={"tenant": "acme"})]
        assert [run.tasks[0].value for run in (first, *others)] == [4, 6, 8]
        assert (await ann.run(**sums("2 + 2"))).run_id == first.run_id
        for changed in (sums("5 + 5"), sums("2 + 2") | {"caller": {"account": "7"}}):
            with pytest.raises(InputError, match="another request"):
                await ann.run(**changed)


async def test_a_named_project_keeps_its_keys_when_it_moves(write):
    ids = []
    for release in ("first", "second"):
        async with Orchestrator(config=write(f"{release}/orchestrator.toml", 'project = "shop"')) as desk:
            ids.append((await desk.run(**SUM, key="1")).run_id)
    assert ids[0] == ids[1]


async def test_a_project_that_is_given_a_name_keeps_its_runs(default_journal, write, model):
    model()
    async with Orchestrator(config=write("orchestrator.toml", "")) as desk:
        first = await desk.run(**SUM, key="1")
    async with Orchestrator(config=write("orchestrator.toml", 'project = "shop"')) as desk:
        assert (await desk.run(**SUM, key="1")).run_id == first.run_id
        assert desk._runner.scope.holds(desk.records.store.listed(first.run_id))


async def test_a_key_and_a_server_of_the_first_release_find_their_runs(default_journal, model, serve, tmp_path):
    journal = tmp_path / ".state/data/orchestrator/journal.db"
    journal.parent.mkdir(parents=True)
    with closing(sqlite3.connect(journal)) as database:
        database.executescript((Path(__file__).parents[1] / "journal/fixtures/8b17356/journal.sql").read_text("utf-8"))
    (tmp_path / "files").mkdir()
    model()
    assert len(Records().runs(None)) == len(serve("--files", "files").http.get("/v1/runs").json()["runs"]) == 15
    assert serve().http.get("/v1/runs").json()["runs"] == []


def echo(body):
    """A model that repeats every planted word that it is shown, and reads the upload too."""
    words = " ".join(sorted(set(re.findall(r"planted\w+", text_of(body)))))
    if kind_of(body) == "plan":
        return plan(task("say", "calculator", f"Say {words}"), direct("read", "sql", query="SELECT * FROM mine"))
    return finish(words) if kind_of(body) == "decision" else call("finish")


class Faces:
    """Each way in, for one owner. All use the same conversation names and keys, and each returns what it was given."""

    def __init__(self, server, library, tenant, user):
        self.caller, self.library = {"tenant": tenant, "user": user}, library
        self.portal, self.tenants_own = server.client(key("portal")), server.client(key(tenant))

    async def by_library(self, text, number, last_reply):
        try:
            return str(await self.library.run(text, conversation="c", caller=self.caller, key=number))
        except InputError as error:
            return str(error)

    async def by_http(self, text, number, last_reply):
        files = [{"name": "mine.csv", "text": f"word\n{text}\n"}] if number == "0" else []
        body = {"request": text, "conversation": "c", "caller": self.caller, "files": files}
        return self.portal.post("/v1/runs?wait=60", json=body, headers={"Idempotency-Key": number}).text

    async def by_chat(self, text, number, last_reply):
        history = [{"role": "assistant", "content": last_reply}]  # which may be anybody's
        body = {"model": "orchestrator", "user": self.caller["user"], "messages": history}
        history.append({"role": "user", "content": text if number == "0" else "And again?"})
        response = self.tenants_own.post("/v1/chat/completions", json=body, headers={"X-Stainless-Retry-Count": "1"})
        return response.json()["choices"][0]["message"]["content"]


async def test_nobody_receives_anothers_words(default_journal, project, model, tmp_path):
    model(handler=echo)
    chance, servers = random.Random(14), {name: project(name) for name in PROJECTS}
    async with AsyncExitStack() as stack:
        faces, tools = {}, {}
        for name in PROJECTS:
            library = await stack.enter_async_context(Orchestrator(config=tmp_path / name / "orchestrator.toml"))
            for tenant, user in itertools.product(TENANTS, USERS):
                faces[f"planted{name}{tenant}{user}"] = Faces(servers[name], library, tenant, user)
            command = {"command": sys.executable, "args": ["-m", "orchestrator", "mcp"], "cwd": tmp_path / name}
            tools[name] = await stack.enter_async_context(
                McpClient(StdioServerParameters(**command, env=dict(os.environ)))
            )

        turns = [*itertools.product(faces, ("by_library", "by_http", "by_chat"), "01")]
        chance.shuffle(turns)
        received, replies = dict.fromkeys(faces, ""), [""]
        for word, face, number in turns:
            reply = await getattr(faces[word], face)(f"{word} {face} {number}", number, chance.choice(replies))
            received[word] += reply
            replies += [reply] if face == "by_chat" else []
        assert {word: set(re.findall(r"planted[a-z]+", text)) for word, text in received.items()} == {
            word: {word} for word in faces
        }

        everything = await run_sync(Records().runs, None)
        for name, tenant in itertools.product(PROJECTS, TENANTS):
            auditor = servers[name].client(key(tenant))
            seen = auditor.get("/v1/runs?limit=200").text + "".join(
                auditor.get(f"/v1/runs/{run.run_id}/export").text for run in everything
            )
            assert set(re.findall(r"planted[a-z]+", seen)) == {f"planted{name}{tenant}{user}" for user in USERS}
        for name, tool in tools.items():
            seen = str(await tool.call_tool("submit", {"request": f"planted{name}", "conversation": "c"}))
            for run in everything:
                seen += str(await tool.call_tool("status", {"run_id": run.run_id, "wait": 0}))
            assert set(re.findall(r"planted[a-z]+", seen)) == {f"planted{name}"}
