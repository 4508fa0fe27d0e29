"""With 2 servers, 3 workers and 200 runs of writes and approvals, no fault loses a run or repeats a write."""

import signal
import time
from collections import Counter
from itertools import cycle

import httpx
import pytest

from orchestrator import Records
from tests import serving
from tests.processes import wait_for
from tests.script import call, direct, finish, plan, task

RUNS = 200
SLOTS = ("--concurrency", 20)


class Cluster:
    def __init__(self, folder, serve, workers, postgres, temporal):
        self.folder, self.start_workers, self.postgres, self.temporal = folder, workers, postgres, temporal
        (folder / "specialists").mkdir()
        self.servers = [serve(settings='specialists = ["specialists"]') for _ in range(2)]
        self.workers = workers(3, *SLOTS)
        self.names = {}
        self._in_turn = cycle(self.servers)

    @property
    def http(self) -> httpx.Client:
        return next(self._in_turn).http

    def submit(self, name):
        steps = plan(
            direct("t0", "hold", until="go"),
            direct("t1", "notify", "t0", to=name, seconds=0.5),
            task("t2", "assistant", f"Pay supplier {name}", "t1"),
        )
        response = self.http.post("/v1/runs", json={"request": f"Pay {name}", "plan": steps})
        assert response.status_code == 202, response.text
        self.names[response.json()["run_id"]] = name

    def answer_questions(self, unknown_outcomes=True):
        """As a careful person would: for an unknown outcome, look at what really happened."""
        for question in self.http.get("/v1/inbox").raise_for_status().json():
            verb, body = "approve", None
            if question["kind"] == "unknown_outcome":
                if not unknown_outcomes:
                    continue
                if f"{question['action']} {question['params']['to']}" in serving.calls(self.folder):
                    verb, body = "answer", {"value": "It was made."}
            self.http.post(f"/v1/inbox/{question['id']}/{verb}", json=body).raise_for_status()

    def work_until(self, condition, **options):
        def done():
            self.answer_questions(**options)
            time.sleep(0.2)
            return condition()

        wait_for(done, 180)

    def unended(self, *statuses):
        params = {"status": statuses or ["queued", "running", "waiting"], "limit": 1}
        return self.http.get("/v1/runs", params=params).json()["runs"]


def kill_a_worker(cluster):
    cluster.workers[0].kill()


def freeze_a_worker_past_the_takeover(cluster):
    cluster.workers[0].process.send_signal(signal.SIGSTOP)
    # A frozen call may yet be made, so nobody can settle its outcome until its process wakes or dies.
    cluster.work_until(lambda: not cluster.unended("queued", "running"), unknown_outcomes=False)
    cluster.workers[0].process.send_signal(signal.SIGCONT)
    wait_for(lambda: "took over" in cluster.workers[0].output)
    cluster.workers[0].process.terminate()
    assert cluster.workers[0].process.wait(90) == 0


def restart_postgres(cluster):
    cluster.postgres.crash()
    assert cluster.http.get("/healthz").status_code == 503
    wait_for(lambda: any("held up" in worker.output for worker in cluster.workers))
    cluster.postgres.start()


def restart_temporal(cluster):
    cluster.temporal.crash()
    cluster.submit("late")
    wait_for(lambda: any("wait to be dispatched" in server.output for server in cluster.servers))
    cluster.temporal.start()


def replace_the_workers_with_ones_that_have_another_specialist(cluster):
    # This changes the assistant's prompts. It must keep `pay`, for the runs that are still queued.
    card = "---\ndescription: Sends notices to suppliers.\ncapabilities: [notify, tenant]\n---\nBe brief.\n"
    (cluster.folder / "specialists/bursar.md").write_text(card)
    for worker in cluster.workers:
        worker.process.terminate()
    assert [worker.process.wait(90) for worker in cluster.workers] == [0, 0, 0]
    assert "unknown_outcome" not in cluster.http.get("/v1/inbox").text
    cluster.workers = cluster.start_workers(3, *SLOTS)


@pytest.mark.parametrize(
    "fault",
    [
        kill_a_worker,
        freeze_a_worker_past_the_takeover,
        restart_postgres,
        restart_temporal,
        replace_the_workers_with_ones_that_have_another_specialist,
    ],
)
def test_no_run_is_lost_and_no_write_repeated(fault, model, temporal, postgres, serve, workers, tmp_path):
    names = [f"n{number:03}" for number in range(RUNS)]
    model(goals={f"Pay supplier {name}": [call("pay", to=name), finish("Paid.")] for name in [*names, "late"]})
    cluster = Cluster(tmp_path, serve, workers, postgres, temporal)
    for name in names:
        cluster.submit(name)
    (tmp_path / "go").touch()
    wait_for(lambda: len(serving.calls(tmp_path)) >= 70)
    cluster.answer_questions()
    assert cluster.unended("running")

    fault(cluster)

    cluster.work_until(lambda: not cluster.unended())
    records = Records()
    assert {run.run_id: run.status for run in records.runs(None)} == dict.fromkeys(cluster.names, "completed")
    expected = {f"{action} {name}": 1 for name in cluster.names.values() for action in ("notify", "pay")}
    assert Counter(serving.calls(tmp_path)) == expected
    for run_id in cluster.names:
        records.verify(run_id)
    assert not [host.output for host in (*cluster.servers, *cluster.workers) if "Traceback" in host.output]
