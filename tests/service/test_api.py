"""The HTTP API, against a real server."""

import base64
import json
import signal
import sqlite3
from collections import Counter

import pytest

from orchestrator import Records
from tests import serving
from tests.processes import wait_for
from tests.script import call, direct, finish, plan, task

SUM = {"request": "Add", "plan": plan(direct("t1", "calculate", expression="2 + 3"))}
PAY = {"request": "Pay", "plan": plan(direct("t1", "pay", to="ann"))}
HELD = {"request": "Hold", "plan": plan(direct("t1", "hold", until="go"))}


def submit(http, body, wait=60, **headers):
    response = http.post("/v1/runs", json=body, params={"wait": wait}, headers=headers)
    assert response.status_code in (200, 202), response.text
    return response.json()


def events(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


@pytest.mark.cold
def test_a_request_is_accepted_planned_and_answered(serve, model, shop):
    count = call("sql", query="SELECT COUNT(*) FROM orders WHERE status = 'returned'")
    model(plan(task("t1", "analyst", "Count returns")), goals={"Count returns": [count, finish("4 were returned.")]})
    http = serve("--files", shop).http
    assert http.get("/healthz").json() == {"status": "ok"}
    accepted = http.post("/v1/runs", json={"request": "How many orders were returned?"})
    assert accepted.status_code == 202
    run = http.get(accepted.headers["Location"], params={"wait": 60}).json()
    assert (run["status"], run["tasks"][0]["grounded"]) == ("completed", True)
    assert http.get(f"/v1/runs/{run['run_id']}/verify").json()["head"] == run["head"]
    chosen = submit(http, {"request": "Count returns", "specialist": "analyst"})
    assert (chosen["status"], chosen["usage"]["model_calls"]) == ("completed", 2)
    assert "analyst" in [specialist["name"] for specialist in http.get("/v1/specialists").json()]


def test_an_idempotency_key_stands_for_one_request(serve, model):
    model()
    http = serve().http
    first, again = (submit(http, SUM, **{"Idempotency-Key": "k"}) for _ in range(2))
    assert first == again
    assert http.post("/v1/runs", json=PAY, headers={"Idempotency-Key": "k"}).status_code == 409
    assert len(http.get("/v1/runs").json()["runs"]) == 1


def test_runs_are_listed_in_pages_and_filtered(serve, model):
    model()
    http = serve().http
    ids = [submit(http, SUM | {"request": f"Add No. {n}", "conversation": f"c{n % 2}"})["run_id"] for n in range(5)]
    waiting = submit(http, PAY)["run_id"]

    def listed(**params):
        return [run["run_id"] for run in http.get("/v1/runs", params=params).json()["runs"]]

    seen, cursor = [], ""
    while cursor is not None:
        page = http.get(f"/v1/runs?limit=2&cursor={cursor}").json()
        seen, cursor = seen + [run["run_id"] for run in page["runs"]], page["next"]
    assert seen == [waiting, *reversed(ids)]
    assert listed(status="waiting") == [waiting]
    assert listed(conversation="c1") == [ids[3], ids[1]]
    assert listed(search="add no.") == ids[::-1]
    assert listed(search="%") == []


def test_a_write_waits_in_the_inbox_and_is_answered_once(serve, model, tmp_path):
    model()
    http = serve().http
    submit(http, PAY)
    (question,) = http.get("/v1/inbox").json()
    assert (question["params"], serving.calls(tmp_path)) == ({"to": "ann", "amount": 1}, [])
    assert http.post(f"/v1/inbox/{question['id']}/approve?wait=60").json()["status"] == "completed"
    assert http.post(f"/v1/inbox/{question['id']}/deny").status_code == 409
    assert (http.get("/v1/inbox").json(), serving.calls(tmp_path)) == ([], ["pay ann"])

    fork = http.post(f"/v1/runs/{question['run_id']}/fork?wait=60").json()
    assert "already made" in fork["pending"][0]["text"]
    assert http.post(f"/v1/runs/{fork['run_id']}/cancel?wait=60").json()["status"] == "cancelled"
    assert serving.calls(tmp_path) == ["pay ann"]


def test_an_answer_from_the_command_or_the_clock_moves_a_served_run_on(serve, model, cli):
    model()
    http = serve(settings="limits.question_seconds = 3").http
    approved, expiring = submit(http, PAY), submit(http, PAY)
    assert cli("approve", approved["pending"][0]["id"]).status == 0
    assert http.get(f"/v1/runs/{approved['run_id']}").json()["status"] == "completed"
    wait_for(lambda: Records().get(expiring["run_id"]).status == "failed")
    assert "expired" in http.get(f"/v1/runs/{expiring['run_id']}").json()["answer"]


def test_events_follow_a_run_and_resume(serve, model, tmp_path):
    model()
    http = serve().http
    url = f"/v1/runs/{submit(http, HELD, wait=0)['run_id']}"
    with http.stream("GET", f"{url}/events") as response:
        first = next(event for event in events(response) if event["kind"] == "call")
    with http.stream("GET", f"{url}/events", headers={"Last-Event-ID": str(first["seq"])}) as response:
        (tmp_path / "go").touch()
        rest = list(events(response))
    assert rest == http.get(f"{url}/messages", params={"after": first["seq"]}).json()["messages"]
    assert (rest[0]["seq"], rest[-1]["kind"]) == (first["seq"] + 1, "result")
    assert http.get(f"{url}/messages/{first['seq']}").json() == first
    assert http.get(f"{url}/messages", params={"kind": "call", "task": "t1"}).json()["messages"] == [first]


@pytest.mark.sqlite
def test_a_long_run_streams_whole_and_in_order(serve, model):
    model()
    http = serve().http
    sums = plan(*(direct(f"t{n}", "calculate", expression=f"{n} + 1") for n in range(100)))
    run = submit(http, {"request": "Add", "plan": sums})
    with http.stream("GET", f"/v1/runs/{run['run_id']}/events") as response:
        streamed = list(events(response))
    assert [event["seq"] for event in streamed] == list(range(1, len(streamed) + 1))
    assert (len(streamed) > 250, streamed[-1]["kind"]) == (True, "result")


def test_uploads_are_read_by_their_own_run_and_its_follow_ups(serve, model, shop, tmp_path):
    model()
    http = serve("--files", shop).http
    query = plan(direct("t1", "sql", query="SELECT SUM(n) + (SELECT COUNT(*) FROM customers WHERE false) FROM mine"))
    files = [{"name": "mine.csv", "base64": base64.b64encode(b"n;label\n40;zebra7\n2;b\n").decode()}]
    body = {"request": "Total", "plan": query, "conversation": "c"}
    first = submit(http, body | {"files": files})
    assert "42" in first["answer"]
    assert "42" in submit(http, body)["answer"]
    assert submit(http, body | {"conversation": "other"})["status"] == "failed"
    wait_for(lambda: not list((tmp_path / ".state/cache/uploads").glob("*/")))
    for run in Records().runs():
        Records().erase(run.run_id)
    assert not [path for path in (tmp_path / ".state").rglob("*") if path.is_file() and b"zebra7" in path.read_bytes()]


@pytest.mark.sqlite
def test_an_export_verifies_elsewhere_and_an_edit_is_named(serve, model, tmp_path, cli):
    model()
    http = serve().http
    url = f"/v1/runs/{submit(http, SUM)['run_id']}"
    (tmp_path / "run.jsonl").write_bytes(http.get(f"{url}/export").content)
    assert (cli("verify", "run.jsonl").status, cli("replay", "run.jsonl").status) == (0, 0)
    database = sqlite3.connect(tmp_path / ".state/journal.db", isolation_level=None)
    database.execute("UPDATE orchestrator_messages SET sender = 'x' WHERE seq = 2")
    database.close()
    found = http.get(f"{url}/verify").json()
    assert (found["verified"], "message 2" in found["problem"]) == (False, True)


def test_a_servers_model_takes_no_run_that_began_with_another(serve, model):
    asks = [call("clarify", question="Which year?"), finish("Noted.")]
    endpoint = model(plan(task("t1", "assistant", "Think it over")), goals={"Think it over": asks})
    with serve() as first:
        (question,) = submit(first.http, {"request": "Think"})["pending"]
    http = serve("--model", "other").http
    assert http.post(f"/v1/inbox/{question['id']}/answer?wait=60", json={"value": "2024"}).status_code == 200
    assert {body["model"] for body in endpoint.requests} == {"scripted"}
    submit(http, {"request": "Think"})
    assert endpoint.requests[-1]["model"] == "other"


def test_an_altered_run_leaves_the_queue(serve, model):
    model()
    with serve() as first:
        run_id = submit(first.http, HELD, wait=0)["run_id"]
    with Records().store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE orchestrator_payloads SET salt = 'other' WHERE seq = 1")
    server = serve()
    wait_for(lambda: "orchestrator_backlog_runs 0" in server.http.get("/metrics").text)
    assert server.http.get(f"/v1/runs/{run_id}/verify").json()["verified"] is False


def test_an_idempotency_key_covers_the_files(serve, model):
    model()
    http, key = serve().http, {"Idempotency-Key": "k"}
    submit(http, SUM | {"files": [{"name": "a.md", "text": "Words."}]}, **key)
    assert http.post("/v1/runs", json=SUM, headers=key).status_code == 409


@pytest.mark.cold
def test_sigterm_lets_a_write_finish_and_the_next_start_continues(serve, model, tmp_path):
    model()
    server = serve()
    steps = plan(direct("t1", "notify", to="ann", seconds=1), direct("t2", "hold", "t1", until="go"))
    run_id = submit(server.http, {"request": "Go", "plan": steps}, wait=0)["run_id"]
    wait_for(lambda: serving.calls(tmp_path))
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(30) == 0
    (tmp_path / "go").touch()
    assert serve().http.get(f"/v1/runs/{run_id}?wait=60").json()["status"] == "completed"
    assert serving.calls(tmp_path) == ["notify ann"]


@pytest.mark.cold
def test_killed_with_200_runs_in_flight_it_finishes_all_and_repeats_no_write(serve, model, tmp_path):
    model()
    server = serve()
    names = {}
    for name in map(str, range(200)):
        steps = [direct("t0", "hold", until="go"), direct("t1", "notify", "t0", to=name, seconds=0.1)]
        steps.append(direct("t2", "hold", "t1", until="restarted"))
        names[submit(server.http, {"request": "Go", "plan": plan(*steps)}, wait=0)["run_id"]] = name
    (tmp_path / "go").touch()
    wait_for(lambda: len(serving.calls(tmp_path)) >= 40)
    server.kill()
    (tmp_path / "restarted").touch()

    http = serve().http
    for run_id, name in names.items():
        run = http.get(f"/v1/runs/{run_id}?wait=60").json()
        for question in run["pending"]:
            assert question["kind"] == "unknown_outcome"
            made = f"notify {name}" in serving.calls(tmp_path)
            verb, body = ("answer", {"value": "told"}) if made else ("approve", None)
            run = http.post(f"/v1/inbox/{question['id']}/{verb}?wait=60", json=body).json()
        assert run["status"] == "completed"
    assert Counter(serving.calls(tmp_path)) == {f"notify {name}": 1 for name in names.values()}
