"""Servers and workers, when all goes well and when they are set up wrongly."""

import base64
import re

import httpx
import pytest

from orchestrator import Records
from tests import serving
from tests.processes import start, wait_for
from tests.script import direct, plan
from tests.service.test_api import HELD, PAY, SUM, events, submit


def test_any_server_streams_and_answers_a_run_that_holds_no_worker_while_it_waits(model, temporal, serve, workers):
    model()
    one, other = serve().http, serve().http
    workers(1, "--concurrency", 1)
    waiting, unwanted = submit(one, PAY), submit(one, PAY)
    assert submit(other, SUM)["status"] == "completed"
    running = f"ExecutionStatus='Running' AND TaskQueue='{temporal.queue}'"
    wait_for(lambda: "Total: 0" in temporal.ask("workflow", "count", "-q", running).stdout)
    with other.stream("GET", f"/v1/runs/{waiting['run_id']}/events") as response:
        assert one.post(f"/v1/inbox/{waiting['pending'][0]['id']}/approve").status_code == 202
        assert list(events(response))[-1]["payload"]["status"] == "completed"
    assert other.post(f"/v1/runs/{unwanted['run_id']}/cancel?wait=60").json()["status"] == "cancelled"
    running = submit(one, HELD, wait=1)
    assert other.post(f"/v1/runs/{running['run_id']}/cancel?wait=60").json()["status"] == "cancelled"


def test_a_worker_serves_its_own_metrics(model, temporal, serve, workers, cli):
    model()
    http = serve().http
    (worker,) = workers(1, "--metrics-port", 0)
    submit(http, SUM)
    url, port = re.search(r"Metrics on (http://127.0.0.1:(\d+)/metrics)", worker.output).groups()
    wait_for(lambda: 'orchestrator_runs_total{status="completed"} 1.0' in httpx.get(url, trust_env=False).text)
    refused = cli("worker", "--metrics-port", port)
    assert (refused.status, "Can't listen" in refused.err) == (2, True)


def test_uploads_reach_a_worker_and_nothing_but_the_id_reaches_temporal(model, temporal, serve, workers, tmp_path):
    model()
    http = serve().http
    body = {"request": "zebra", "plan": plan(direct("t1", "sql", query="SELECT name FROM zebra"))}
    run_id = submit(http, body | {"files": [{"name": "zebra.csv", "text": "name,n\nzebra,1\n"}]}, wait=0)["run_id"]
    # A worker that lacks the project holds the run up, and says why.
    (tmp_path / "orchestrator.toml").rename("away.toml")
    workers(1)
    wait_for(lambda: "Held up" in str(http.get(f"/v1/runs/{run_id}").json()["notices"]))
    (tmp_path / "away.toml").rename("orchestrator.toml")
    assert http.get(f"/v1/runs/{run_id}?wait=60").json()["tasks"][0]["value"] == [{"name": "zebra"}]

    history = temporal.ask("workflow", "show", "-w", f"{temporal.queue}/{run_id}", "-o", "json").stdout
    assert {base64.b64decode(data) for data in re.findall(r'"data": "(.+?)"', history)} == {f'"{run_id}"'.encode()}
    assert ("zebra" in history, "orchestrator.toml" in history) == (False, False)


@pytest.mark.cold
def test_sigterm_keeps_a_long_write_its_own_and_hands_the_rest_on(model, temporal, serve, workers, tmp_path):
    model()
    http = serve().http
    (first,) = workers(1, "--drain", 0)
    steps = plan(direct("t1", "notify", to="ann", seconds=12), direct("t2", "hold", "t1", until="go"))
    run_id = submit(http, {"request": "Go", "plan": steps}, wait=0)["run_id"]
    wait_for(lambda: serving.calls(tmp_path))
    first.process.terminate()
    workers(1)
    assert first.process.wait(60) == 0
    (tmp_path / "go").touch()
    assert http.get(f"/v1/runs/{run_id}?wait=60").json()["status"] == "completed"
    assert serving.calls(tmp_path) == ["notify ann"]


def test_a_server_and_a_worker_may_start_before_temporal(model, temporal, serve, tmp_path, monkeypatch):
    model()
    monkeypatch.setenv("ORCHESTRATOR_TEMPORAL_TASK_QUEUE", "other")
    temporal.crash()
    http = serve().http
    run_id = submit(http, SUM, wait=0)["run_id"]
    with serving.Worker(tmp_path) as worker:
        wait_for(lambda: "waiting for Temporal" in worker.output)
        temporal.start()
        assert http.get(f"/v1/runs/{run_id}?wait=80").json()["status"] == "completed"
        assert "task queue other" in worker.output


def test_wrong_settings_are_named(model, temporal, cli, tmp_path, monkeypatch):
    model()
    for name, value, said in [
        ("TEMPORAL_NAMESPACE", "nowhere", "nowhere"),
        ("TEMPORAL_API_KEY", "key-0123456789", "can't be used"),  # which turns TLS on, and this server has none
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            with serving.Worker(tmp_path) as worker:
                wait_for(lambda worker=worker: "waiting for Temporal" in worker.output)
                worker.process.terminate()
                assert (worker.process.wait(60), said in worker.output) == (0, True)
                assert not re.search("Working on|key-0123456789|Traceback", worker.output)
    for name, value, said in [
        ("TEMPORAL_TLS_CLIENT_CERT_PATH", "absent.pem", "absent.pem"),
        ("ORCHESTRATOR_DATABASE_URL", "sqlite:///journal.db", "PostgreSQL"),
        ("ORCHESTRATOR_TEMPORAL_ADDRESS", "", "ORCHESTRATOR_TEMPORAL_ADDRESS"),
    ]:
        monkeypatch.setenv(name, value)
        refused = cli("worker")
        assert (refused.status, said in refused.err) == (2, True), refused.err


def test_processes_that_start_at_once_migrate_an_empty_database(write):
    write("plan.json", SUM["plan"])
    racers = [start("run", "Add", "--plan", "plan.json", "--json") for _ in range(5)]
    assert [(racer.communicate(timeout=120)[1], racer.returncode) for racer in racers] == [("", 0)] * 5
    assert len(Records().runs()) == 5


def test_edits_and_batches_reach_workers_and_replay(model, temporal, serve, workers, cli, tmp_path):
    model()
    http = serve().http
    workers(2)
    runs = [
        submit(http, {"request": "Go", "plan": plan(direct("f", "pay", for_each=list(names), to="${item}"))})
        for names in ("abc", "de")
    ]
    first, *others = (q["id"] for run in runs for q in sorted(run["pending"], key=lambda question: question["task"]))
    assert http.post(f"/v1/inbox/{first}/approve", json={"params": {"to": "z"}}).status_code == 202
    assert http.post("/v1/inbox", json={"questions": others, "verdict": "approved"}).status_code == 202
    wait_for(lambda: {run.status for run in Records().runs()} == {"completed"})
    assert sorted(serving.calls(tmp_path)) == [f"pay {name}" for name in "bcdez"]
    assert [cli("replay", run["run_id"]).status for run in runs] == [0, 0]
