"""The Python client, against a real server."""

import socket
import subprocess
import sys
from itertools import takewhile

import pytest

from orchestrator import Client, InputError, OrchestratorError, Records, Tampered
from tests import serving
from tests.loopback import Loopback, Raw, in_turn
from tests.script import call, direct, finish, plan, task

SUM = plan(direct("t1", "calculate", expression="2 + 3"))
PAY = plan(direct("t1", "pay", to="ann"))
QUEUED = {"run_id": "abc", "status": "queued", "created": "2030-01-01T00:00:00Z"}


def test_runs_are_submitted_settled_and_audited(serve, model, write, tmp_path, monkeypatch):
    model(plan(task("t1", "assistant", "Ask")), goals={"Ask": [call("clarify", question="Which?"), finish("Noted.")]})
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "a-key-0123456789")
    named = 'key_env = "ORCHESTRATOR_API_KEY", roles = ["submit", "approve", "audit"], tenants = ["*"]'
    server = serve(settings=f"service.keys.default = {{ {named} }}")
    assert "Key 'default' may: approve, audit, submit" in server.output
    with Client(f"{server.url}/v1/") as client:
        asked = client.run("Ask me", conversation="c", key="a key, naïve")
        assert client.submit("Ask me", conversation="c", key="a key, naïve").run_id == asked.run_id
        assert "Noted." in client.answer(asked.pending[0].id, "That one").answer
        assert client.run("Who?", plan=plan(direct("t1", "tenant")), caller={"tenant": "acme"}).tasks[0].value == "acme"
        total = plan(direct("t1", "sql", query="SELECT SUM(n) FROM mine"))
        for files in ([write("elsewhere/mine.csv", "n\n40\n2\n")], {"mine.csv": b"n\n40\n2\n"}):
            assert "42 [attached mine.csv]" in client.run("Total", plan=total, files=files).answer

        paid, denied, dropped = (client.run("Pay", plan=PAY) for _ in range(3))
        assert [item.run_id for item in client.inbox()] == [paid.run_id, denied.run_id, dropped.run_id]
        paid = client.approve(paid.pending[0].id)
        assert (paid.status, serving.calls(tmp_path)) == ("completed", ["pay ann"])
        assert "Not today" in client.deny(denied.pending[0].id, "Not today").answer
        assert client.cancel(dropped.run_id).status == "cancelled"
        assert client.fork(paid.run_id).forked_from == paid.run_id

        assert [run.run_id for run in client.runs(conversation="c")] == [asked.run_id]
        assert {run.status for run in client.runs(status=["failed", "cancelled"])} == {"failed", "cancelled"}
        assert len(list(client.runs(2))) == 2
        assert [event.payload["action"] for event in client.messages(paid.run_id, kind="call")] == ["pay"]
        assert "assistant" in [specialist.name for specialist in client.specialists()]
        client.export(paid.run_id, "paid.jsonl")
        assert client.verify(paid.run_id) == Records().verify("paid.jsonl") == paid.head
        with pytest.raises(Tampered, match="cut short"):
            client.verify(paid.run_id, head="0" * 64)

        for mistake, message in [
            (lambda: client.get("no such?id#"), r"no run 'no such\?id#'"),
            (lambda: client.get(f"{paid.run_id}/verify"), "not the id"),
            (lambda: list(client.events("missing")), "no run"),
            (lambda: client.run("Go", specialist="asistant"), "Did you mean 'assistant'"),
            (lambda: client.run("Go", files=["absent.csv"]), "absent.csv can't be read"),
            (lambda: client.cancel(paid.run_id), "already ended"),
            (lambda: client.export(paid.run_id, "paid.jsonl"), "Choose another name"),
        ]:
            with pytest.raises(InputError, match=message):
                mistake()
    with Client(server.url, "wrong") as stranger, pytest.raises(OrchestratorError, match="ORCHESTRATOR_API_KEY"):
        stranger.inbox()


def test_events_and_pages_arrive_whole_across_a_restart(serve, model, tmp_path):
    model()
    server = serve()
    with Client(server.url, retry_seconds=90) as client:
        run_id = client.submit("Hold\u2028on", plan=plan(direct("t1", "hold", until="go"))).run_id
        events = client.events(run_id)
        before = list(takewhile(lambda event: event.kind != "call", events))
        server.kill()
        (tmp_path / "go").touch()
        with serving.Server(tmp_path, port=server.url.rpartition(":")[2]):
            rest, stored = list(events), client.messages(run_id)
            assert before + rest == [event for event in stored if event.kind != "call"]
            assert (before[0].payload["text"], rest[-1].kind) == ("Hold\u2028on", "result")
            assert list(client.events(run_id, after=rest[-1].seq)) == []
            ids = [client.submit("Add", plan=SUM).run_id for _ in range(200)]
            assert [run.run_id for run in client.runs(None)] == [*reversed(ids), run_id]
        with pytest.raises(OrchestratorError, match="`orchestrator serve` is running"):
            client._retry_seconds = 0.6
            client.get(run_id)


def test_only_what_is_safe_is_sent_again_and_new_fields_are_tolerated():
    later = QUEUED | {"mood": "calm", "usage": {"joules": 1}}
    with Loopback(in_turn(Raw(0), Raw(503), Raw(202, later), Raw(0))) as server, Client(server.url) as client:
        assert client.submit("Pay").run_id == "abc"
        assert (len(server.headers), len({each["idempotency-key"] for each in server.headers})) == (3, 1)
        with pytest.raises(OrchestratorError, match="No answer"):
            client.approve("abc-1")
        assert len(server.headers) == 4


def test_a_wrong_address_says_what_to_do():
    with pytest.raises(InputError, match="a URL like"):
        Client("localhost:8000")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = Client(f"http://ann:hunter2@127.0.0.1:{unused.getsockname()[1]}", retry_seconds=600)
        with client, pytest.raises(OrchestratorError, match=r"http://127\.0\.0\.1.*`orchestrator serve` is running"):
            client.inbox()
    page = Loopback(in_turn(Raw(200, "<html>")))
    with page, Client(page.url) as client, pytest.raises(OrchestratorError, match="can't be read"):
        client.submit("Go")


def test_the_client_loads_neither_the_engine_nor_the_server():
    code = "import sys; from orchestrator import Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"fastapi", "sqlalchemy", "orchestrator.engine", "orchestrator_agents"}.isdisjoint(loaded)
