"""Webhooks, when workers drive the runs."""

import signal

from tests.processes import wait_for
from tests.service.test_api import PAY, SUM, submit
from tests.service.test_webhooks import HOOK, receiver, waiting  # noqa: F401


def test_servers_and_workers_send_each_once(receiver, temporal, serve, workers):  # noqa: F811
    http = serve(settings=HOOK).http
    workers(2)
    runs = [submit(http, PAY, wait=0)["run_id"] for _ in range(10)]
    wait_for(lambda: len(receiver.got) >= 10)
    for data in receiver.all("data"):
        assert http.post(f"/v1/inbox/{data['question_id']}/approve").status_code == 202
    wait_for(lambda: len(receiver.got) >= 20 and not waiting())
    told = sorted((event["data"]["run_id"], event["type"]) for event in receiver.got)
    assert told == sorted((run, event) for run in runs for event in ("question.opened", "run.ended"))


def test_a_worker_sends_with_no_server_and_still_stops(receiver, temporal, serve, workers):  # noqa: F811
    server = serve(settings=HOOK)
    submit(server.http, SUM, wait=0)
    wait_for(lambda: "Total: 1" in temporal.ask("workflow", "count", "-q", f"TaskQueue='{temporal.queue}'").stdout)
    server.kill()
    (worker,) = workers(1)
    wait_for(lambda: receiver.all("type") == ["run.ended"])
    worker.process.send_signal(signal.SIGTERM)
    assert wait_for(lambda: worker.process.poll() is not None) and worker.process.poll() == 0
