"""Webhooks, against a receiver that checks each with the specification's own library."""

import base64
import logging
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sqlalchemy import select, update
from standardwebhooks import Webhook

from orchestrator import Orchestrator, Records, capability
from orchestrator.journal import deliveries
from orchestrator.journal.tables import DELIVERIES
from orchestrator.journal.transfer import copy_runs
from orchestrator.runs import webhooks
from tests import serving
from tests.processes import start, wait_for
from tests.script import direct, plan
from tests.service.test_api import PAY, SUM, submit

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
HOOK = '[webhooks.desk]\nurl_env = "DESK"\nsecret_env = "SIGNING"\n'


class Receiver(ThreadingHTTPServer):
    """Replies with `status`, once `open` is set."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://ann:hunter22@127.0.0.1:{self.server_port}/t0ken-in-path"
        self.status, self.open, self.got = 204, threading.Event(), []
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def all(self, field):
        return [event[field] for event in self.got]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = Webhook(SECRET).verify(self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
        status = self.server.status
        self.server.got.append(event | {"id": self.headers["webhook-id"], "login": self.headers["Authorization"]})
        self.server.open.wait()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch, model, tmp_path):
    model()
    serving.set_up(tmp_path, HOOK)
    with Receiver() as server:
        monkeypatch.setenv("DESK", server.url)
        monkeypatch.setenv("SIGNING", SECRET)
        yield server


@pytest.fixture
def add(cli, write):
    return lambda *more: cli("run", "Add", "--plan", write("sum.json", SUM["plan"]), "--json", *more)


def waiting(records=None):
    database = (records or Records()).store.database
    with database.reading() as connection:
        return connection.execute(select(DELIVERIES, (DELIVERIES.c.due - database.clock).label("wait"))).all()


def let_time_pass():
    with Records().store.database.writing() as connection:
        connection.execute(update(DELIVERIES).values(due=0))


async def test_a_question_and_an_end_are_each_told_once_and_a_replay_tells_nothing(receiver):
    async with Orchestrator() as orchestrator:
        run = await orchestrator.run("Pay", plan=PAY["plan"])
        await orchestrator.resume(run.run_id)
        (question,) = run.pending
        asked = {"run_id": run.run_id, "question_id": question.id, "kind": "approval", "action": "pay", "expires": None}
        assert receiver.all("data") == [asked]
        await orchestrator.approve(question.id)
        await orchestrator.resume(run.run_id)
        assert (await orchestrator.replay(run.run_id)).divergence is None
    assert receiver.all("type") == ["question.opened", "run.ended"]
    assert receiver.all("data")[1] == {"run_id": run.run_id, "status": "completed"}
    assert (len(set(receiver.all("id"))), waiting()) == (2, [])


async def test_a_hook_gets_only_its_events_even_of_a_run_cancelled_without_its_functions(receiver, tmp_path):
    @capability
    def greet() -> str:
        """Greet."""
        return "hello"

    serving.set_up(tmp_path, HOOK + 'events = ["run.ended"]')
    async with Orchestrator(capabilities=[greet]) as orchestrator:
        run = await orchestrator.run("Pay", plan=PAY["plan"])
    async with Orchestrator() as orchestrator:
        await orchestrator.cancel(run.run_id)
    assert receiver.all("data") == [{"run_id": run.run_id, "status": "cancelled"}]


def test_failures_are_retried_on_the_schedule_with_one_id_and_then_given_up(receiver, add, cli, caplog):
    receiver.status = 500
    run_id = add().json()["run_id"]
    for seconds in (5, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400):
        assert seconds - 60 < waiting()[0].wait <= seconds * 1.1
        if seconds > 5:
            cli("resume", run_id)  # which is too early
        assert "given up" not in caplog.text
        let_time_pass()
        assert cli("resume", run_id).status == 0
    assert (receiver.got, waiting()) == (receiver.got[:1] * 10, [])
    assert "webhook given up" in caplog.text


@pytest.mark.parametrize(("status", "left"), [(307, 1), (404, 1), (410, 0)])
def test_a_redirect_is_a_failure_and_gone_is_final(receiver, add, status, left):
    receiver.status = status
    assert (add().status, len(receiver.got), len(waiting())) == (0, 1, left)


def test_a_silent_or_absent_receiver_neither_hangs_nor_fails_a_command(receiver, add, monkeypatch):
    monkeypatch.setattr(webhooks, "_CALLER_SECONDS", 0.3)
    receiver.open.clear()
    assert (add().status, [row.failures for row in waiting()]) == (0, [1])
    receiver.__exit__()
    assert (add().status, len(waiting())) == (0, 2)


def test_a_server_retries_by_itself(receiver, serve):
    receiver.status = 500
    submit(serve(settings=HOOK).http, SUM)
    wait_for(lambda: receiver.got)
    receiver.status = 200
    wait_for(lambda: not waiting())
    assert receiver.got == receiver.got[:1] * 2


def test_what_a_killed_command_was_sending_is_sent_by_the_next_process(receiver, serve, write):
    receiver.open.clear()
    with start("run", "Add", "--plan", write("sum.json", SUM["plan"])) as process:
        wait_for(lambda: receiver.got)
        process.kill()
    receiver.open.set()
    assert 0 < waiting()[0].wait <= 10
    let_time_pass()
    serve(settings=HOOK)
    wait_for(lambda: not waiting())
    assert receiver.got == receiver.got[:1] * 2


def test_a_message_is_never_stored_without_its_delivery(receiver, add, cli, monkeypatch):
    def fail_at_the_end(hooks, messages, connection):
        if any(message.kind == "result" for message in messages):
            raise OSError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(deliveries, "queue", fail_at_the_end)
        assert add().status == 1
    (run,) = Records().runs()
    assert Records().messages(run.run_id, kind="result") == []
    assert (cli("resume", run.run_id).status, receiver.all("type")) == (0, ["run.ended"])


def test_two_servers_send_each_once(receiver, serve):
    servers = [serve(settings=HOOK).http for _ in range(2)]
    receiver.open.clear()  # so that each looks at the queue while the other is sending
    runs = [submit(servers[n % 2], SUM)["run_id"] for n in range(20)]
    receiver.open.set()
    wait_for(lambda: not waiting())
    assert sorted(data["run_id"] for data in receiver.all("data")) == sorted(runs)


def test_a_process_sends_only_its_own_projects_wherever_a_named_one_lies(receiver, add, tmp_path):
    first, moved = (serving.set_up(tmp_path / name, f'project = "shop"\n{HOOK}') for name in ("first", "moved"))
    receiver.status = 500
    add("--config", first)
    receiver.status = 200
    let_time_pass()
    add()
    assert (len(receiver.got), len(waiting())) == (2, 1)
    add("--config", moved)
    assert (len(receiver.got), waiting()) == (4, [])


async def test_a_process_without_the_secret_goes_on_and_leaves_the_sending_to_another(receiver, monkeypatch, caplog):
    async with Orchestrator() as orchestrator:
        run = await orchestrator.run("Pay", plan=PAY["plan"])
        monkeypatch.delenv("SIGNING")
        assert (await orchestrator.approve(run.pending[0].id)).status == "completed"
        assert ([row.failures for row in waiting()], "secret_env" in caplog.text) == ([0], True)


async def test_no_credential_reaches_the_journal_the_queue_or_any_log(receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.status = 500
    async with Orchestrator() as orchestrator:
        run = await orchestrator.run(f"Tell {SECRET}", plan=plan(direct("t1", "notify", to=receiver.url)))
    kept = f"{Records().store.read(run.run_id).entries} {waiting()} {caplog.text}"
    assert "HTTP 500" in kept
    assert [word for word in (SECRET[6:], "hunter22", "t0ken") if word in kept] == []
    assert receiver.all("login") == ["Basic " + base64.b64encode(b"ann:hunter22").decode()]


def test_what_waits_is_copied_outlives_an_erasure_and_is_pruned(receiver, add, tmp_path):
    receiver.status = 500
    run_id = add().json()["run_id"]
    copy = Records(f"sqlite:///{tmp_path}/.state/copy.db")
    copy_runs(Records().store.database, copy.store.database)
    Records().erase(run_id)
    assert [row.id for row in waiting(copy)] == [row.id for row in waiting()] == receiver.all("id")
    Records().prune(timedelta(0))
    assert waiting() == []


@pytest.mark.parametrize(
    ("settings", "variables", "said"),
    [
        ('[webhooks.desk]\nsecret_env = "SIGNING"', {}, "either url or url_env"),
        (HOOK + 'url = "http://127.0.0.1/"', {}, "either url or url_env"),
        (HOOK + 'events = ["run.started"]', {}, "'question.opened' or 'run.ended'"),
        (HOOK + 'secret = "hunter22"', {}, "secret_env"),
        (HOOK, {"DESK": ""}, "url_env"),
        (HOOK, {"DESK": "ftp://127.0.0.1/hunter22"}, "http://"),
        (HOOK, {"SIGNING": ""}, "openssl rand"),
        (HOOK, {"SIGNING": "whsec_hunter22"}, "24 or more"),
    ],
)
def test_bad_configuration_is_refused_before_any_run(receiver, add, cli, tmp_path, settings, variables, said):
    serving.set_up(tmp_path, settings)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        for refused in (add(), cli("serve", "--port", 0)):
            assert (refused.status, said in refused.err, "hunter22" in refused.err) == (2, True, False), refused.err
    assert Records().runs() == []
