"""Keys, roles and limits."""

import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import Records
from tests.loopback import Raw
from tests.processes import wait_for
from tests.script import call, direct, finish, plan, task, text_of
from tests.service.test_api import HELD, PAY, SUM, events, submit

KEYS = """
    [service.keys]
    ann = { key_env = "ANN", roles = ["submit"], caller = { tenant = "acme" } }
    bob = { key_env = "BOB", roles = ["submit"], tenants = ["*"] }
    boss = { key_env = "BOSS", roles = ["approve"] }
    auditor = { key_env = "AUDITOR", roles = ["audit"] }
"""


@pytest.fixture
def team(serve, model, monkeypatch):
    asks = [call("clarify", question="Which year?"), finish("Noted.")]
    endpoint = model(plan(task("t1", "assistant", "Think it over")), goals={"Think it over": asks})
    for name in ("ANN", "BOB", "BOSS", "AUDITOR"):
        monkeypatch.setenv(name, f"key-of-{name}-0123456789")
    server = serve(settings=KEYS)
    clients = {name.lower(): server.client(f"key-of-{name}-0123456789") for name in ("ANN", "BOB", "BOSS", "AUDITOR")}
    return type("Team", (), clients | {"server": server, "endpoint": endpoint})


def test_roles_decide_who_submits_approves_and_audits(team):
    for stranger in (team.server.http, team.server.client("wrong")):
        assert [stranger.get(path).status_code for path in ("/v1/runs", "/healthz")] == [401, 200]
    assert [each.post("/v1/runs", json=PAY).status_code for each in (team.boss, team.auditor)] == [403, 403]
    run = submit(team.ann, PAY)
    approve = f"/v1/inbox/{run['pending'][0]['id']}/approve?wait=60"
    everyone = (team.ann, team.bob, team.auditor, team.boss)
    assert [each.post(approve).status_code for each in everyone] == [403, 404, 403, 200]
    assert [each.get(f"/v1/runs/{run['run_id']}/export").status_code for each in everyone] == [403, 404, 200, 403]
    (answer,) = Records().messages(run["run_id"], kind="answer")
    assert (run["by"], answer.payload.by) == ("ann", "boss")


def test_a_submitter_sees_only_its_own_runs_and_no_thought_or_prompt(team):
    run = submit(team.ann, {"request": "About the zebra", "conversation": "c"})
    url, question = f"/v1/runs/{run['run_id']}", f"/v1/inbox/{run['pending'][0]['id']}"
    assert (team.bob.get("/v1/inbox").json(), team.bob.get("/v1/runs?by=ann").json()["runs"]) == ([], [])
    assert {team.bob.get(url + part).status_code for part in ("", "/messages", "/events", "/verify")} == {404}
    assert {team.bob.post(url + part).status_code for part in ("/cancel", "/fork")} == {404}
    assert team.bob.post(f"{question}/answer", json={"value": "1999"}).status_code == 404
    assert team.ann.post(f"{question}/answer?wait=60", json={"value": "2024"}).json()["status"] == "completed"

    everything = team.auditor.get(f"{url}/messages").json()["messages"]
    assert "A private thought" in str(everything)
    with team.ann.stream("GET", f"{url}/events") as response:
        seen = [list(events(response)), team.ann.get(f"{url}/messages").json(), team.ann.get(url).json()]
    assert "Noted." in str(seen[0])
    assert "A private thought" not in str(seen)
    prompt = next(message for message in everything if message["kind"] == "prompt")
    assert team.ann.get(f"{url}/messages/{prompt['seq']}").status_code == 404

    team.endpoint.requests.clear()
    submit(team.bob, {"request": "And then?", "conversation": "c"}, **{"Idempotency-Key": "k"})
    assert "zebra" not in str(team.endpoint.requests)
    assert submit(team.ann, SUM, **{"Idempotency-Key": "k"})["by"] == "ann"


def test_an_endpoints_complaint_shows_a_submitter_no_prompt(team):
    team.endpoint.handler = lambda body: Raw(400, {"error": {"message": f"bad prompt: {text_of(body)}"}})
    run = submit(team.ann, {"request": "Think"})
    assert (run["status"], "bad prompt:" in run["answer"]) == ("failed", True)
    assert text_of(team.endpoint.requests[0])[:30] not in str(run)
    assert text_of(team.endpoint.requests[0])[:30] in str(Records().messages(run["run_id"], kind="reply"))


def test_a_fork_does_not_keep_caller_data_that_the_key_has_lost(team, serve):
    fork = f"/v1/runs/{submit(team.ann, SUM)['run_id']}/fork"
    assert team.ann.post(fork).status_code == 202
    team.server.kill()
    assert serve(settings=KEYS.replace("acme", "other")).client("key-of-ANN-0123456789").post(fork).status_code == 403


def test_a_missing_folder_is_the_servers_fault_and_its_path_is_not_told(team, serve, write, tmp_path):
    team.server.kill()
    write("secret-place/a.md", "Words.")
    ann = serve("--files", "secret-place", settings=KEYS).client("key-of-ANN-0123456789")
    waiting = submit(ann, {"request": "Think"})
    (tmp_path / "secret-place").rename("elsewhere")
    refused = ann.post("/v1/runs", json=SUM)
    assert (refused.status_code, "secret-place" in refused.text) == (503, False)
    ann.post(f"/v1/inbox/{waiting['pending'][0]['id']}/answer", json={"value": "2024"})
    wait_for(lambda: "Held up" in ann.get(f"/v1/runs/{waiting['run_id']}").text)
    assert "secret-place" not in ann.get(f"/v1/runs/{waiting['run_id']}").text


def test_a_keys_caller_data_is_not_overridden_and_the_key_is_not_stored(team):
    body = {"request": "key-of-ANN-0123456789", "plan": plan(direct("t1", "tenant")), "caller": {"tenant": "other"}}
    assert [submit(each, body)["tasks"][0]["value"] for each in (team.ann, team.bob)] == ["acme", "other"]
    assert {run.request for run in Records().runs()} == {"[secret]"}


def test_another_address_needs_a_key(cli, model):
    model()
    refused = cli("serve", "--host", "0.0.0.0", "--port", "0")
    assert (refused.status, "ORCHESTRATOR_API_KEY" in refused.err) == (2, True)


def test_other_pages_and_paths_are_refused(serve, model, write):
    model()
    server = serve(settings='service.hosts = ["runs.example"]')
    for headers, status in [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Content-Type": "text/plain"}, 422),
        ({"Origin": server.url}, 202),
        ({"Host": "runs.example", "Origin": "https://runs.example"}, 202),
    ]:
        assert server.http.post("/v1/runs", json=SUM, headers=headers).status_code == status, headers
    path = str(write("plan.json", SUM["plan"]))
    for more in ({"plan": path}, {"files": path}, {"config": path}, {"files": [{"name": "../x.csv", "text": "a"}]}):
        assert server.http.post("/v1/runs", json={"request": "Go"} | more).status_code == 422
    Records().export(submit(server.http, SUM)["run_id"], "run.jsonl")
    assert server.http.get("/v1/runs/run.jsonl").status_code == 404


def test_size_queue_and_rate_are_limited(serve, model):
    model()
    http = serve(settings="[service]\nbody_megabytes = 1\nqueue = 2\nrequests_per_minute = 12").http
    assert http.post("/v1/runs", content=b" " * 2**20 + b"{}").status_code == 413
    assert http.post("/v1/runs", content=iter([b" " * 2**19] * 3)).status_code == 413
    assert http.post("/v1/runs", content="[" * 100_000, headers={"Content-Type": "application/json"}).is_client_error
    first = [submit(http, HELD, wait=0, **{"Idempotency-Key": key})["run_id"] for key in "aba"]
    full = http.post("/v1/runs", json=HELD)
    assert (first[0], full.status_code, "service.queue" in full.text) == (first[2], 429, True)
    slowed = next(response for response in (http.get("/v1/me") for _ in range(50)) if response.is_error)
    assert (slowed.status_code, int(slowed.headers["Retry-After"]) > 0) == (429, True)


def test_generated_requests_meet_the_document(serve, model):
    model()
    server = serve()
    submit(server.http, SUM)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", checks]
    command += ["--max-examples", "10", "--seed", "1", "--phases", "examples,coverage,fuzzing", "--no-color"]
    found = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert found.returncode == 0, found.stdout[-6_000:]
    assert "Traceback" not in server.output


def test_a_short_key_is_named_and_serves_only_this_machine(serve, model, cli, monkeypatch):
    model()
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "letmein")
    refused = cli("serve", "--host", "0.0.0.0", "--port", "0")
    assert (refused.status, "Give it 16 or more" in refused.err, "letmein" in refused.err) == (2, True, False)
    assert "The key 'default' can be guessed" in serve().output
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "letmein-7f3a9c0b1")
    assert "guessed" not in serve().output
