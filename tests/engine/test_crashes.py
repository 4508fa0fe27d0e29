"""Whatever stops a run, no write is repeated, and the record stays whole."""

import json
import random
import resource
import signal
from contextlib import contextmanager
from itertools import count

import pytest

from orchestrator import Orchestrator, Records
from orchestrator.journal.database import Database
from tests import payroll
from tests.processes import kill_payroll, start, wait_for
from tests.script import direct, plan


class Crash(Exception):
    pass


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_a_crash_at_every_commit_in_turn(model, tmp_path, monkeypatch, lands, postgres):
    endpoint = model(handler=payroll.script())
    Records().runs()
    writing, unknown = Database.writing, 0
    # The first commit accepts the run.
    for fatal in count(2):
        commits, seen = count(1), []

        @contextmanager
        def crashing(self, durable=True, fatal=fatal, commits=commits):
            number = next(commits)
            with writing(self, durable) as connection:
                yield connection
                if number > fatal or (number == fatal and not lands):
                    raise Crash
            if number == fatal:
                raise Crash

        folder = tmp_path / f"crash{fatal}"
        with monkeypatch.context() as patch:
            patch.setattr(Database, "writing", crashing)
            try:
                async with Orchestrator(config=payroll.set_up(folder), watch=seen.append) as orchestrator:
                    run = await orchestrator.run(payroll.REQUEST)
                    await payroll.settle(orchestrator, run.run_id, folder)
                break
            except Crash:
                pass
        if postgres:  # to spare the wait for each lease, which the next test sits out
            with Records().store.database.writing() as connection:
                connection.exec_driver_sql("UPDATE orchestrator_runs SET leased_until = 1 WHERE leased_until > 1")
        unknown += await payroll.resume_and_check(seen[0].run_id, folder, endpoint)
    assert fatal > 15
    assert unknown > 0


async def test_kill_9_at_random_moments(model, tmp_path):
    endpoint = model(handler=payroll.script())
    _, whole, _ = kill_payroll(tmp_path / "whole", None)
    chance, folders = random.Random(4), [tmp_path / f"kill{number}" for number in range(15)]
    # All are killed first, so that on PostgreSQL their leases run out together.
    kills = [kill_payroll(folder, chance.uniform(0, whole)) for folder in folders]
    for folder, (run_id, _, _) in zip(folders, kills, strict=True):
        await payroll.resume_and_check(run_id, folder, endpoint)
    assert any(killed for _, _, killed in kills)


@pytest.fixture
def held(write, tmp_path):
    """A plan of two writes, of which the first goes on until the test lets it end."""
    write("orchestrator.toml", 'modules = ["tools.py"]')
    tools = """
        import time
        from pathlib import Path
        from orchestrator import capability

        @capability(effect="write", approval=False)
        def pay(name: str) -> str:
            with open("paid.txt", "a") as file:
                print(name, file=file)
            while not Path("release").exists():
                time.sleep(0.01)
            return name
    """
    write("tools.py", tools)
    write("plan.json", plan(direct("a", "pay", name="first"), direct("b", "pay", "a", name="second")))
    process = start("run", "Pay", "--plan", "plan.json", "--json")
    wait_for(lambda: (tmp_path / "paid.txt").exists() and (tmp_path / "paid.txt").read_text())
    yield process, Records().runs()[0].run_id, lambda: (tmp_path / "paid.txt").read_text().split()
    process.kill()
    process.communicate()


@pytest.mark.parametrize(
    ("command", "status", "paid"),
    [
        (["approve"], 0, ["first", "first", "second"]),
        (["deny"], 1, ["first"]),
        (["answer", "receipt 7"], 0, ["first", "second"]),
    ],
)
def test_a_kill_inside_a_write_leaves_the_decision_to_a_person(held, cli, write, command, status, paid):
    process, run_id, payments = held
    process.kill()
    process.wait()
    write("release", "")
    for _ in range(2):
        resumed = cli("resume", run_id, "--json")
        assert (resumed.status, resumed.json()["pending"][0]["kind"], payments()) == (3, "unknown_outcome", ["first"])
    assert cli(command[0], resumed.json()["pending"][0]["id"], *command[1:]).status == status
    assert payments() == paid


def test_ctrl_c_lets_a_write_finish_and_the_run_resumes(held, cli, write):
    process, run_id, payments = held
    process.send_signal(signal.SIGINT)
    with pytest.raises(Exception, match="timed out"):
        process.wait(0.5)
    first_lease = Records().store.listed(run_id).leased_until
    wait_for(lambda: Records().store.listed(run_id).leased_until > first_lease)
    write("release", "")
    _, err = process.communicate(timeout=60)
    assert (process.returncode, err.strip()) == (130, f"Interrupted. `orchestrator resume {run_id}` continues the run.")
    assert (cli("resume", run_id).status, payments()) == (0, ["first", "second"])


def test_cancel_stops_a_run_from_another_process(held, write):
    process, run_id, payments = held
    canceller = start("cancel", run_id, "--json")
    wait_for(lambda: Records().messages(run_id, kind="cancel"))
    write("release", "")
    results = [json.loads(each.communicate(timeout=60)[0]) for each in (process, canceller)]
    assert [[task["status"] for task in result["tasks"]] for result in results] == [["completed", "cancelled"]] * 2
    assert (process.returncode, canceller.returncode, results[0]["status"], payments()) == (
        1,
        0,
        "cancelled",
        ["first"],
    )


def test_a_frozen_owner_that_wakes_up_can_write_nothing(held, cli, write, monkeypatch):
    process, run_id, payments = held
    with Records().store.database.writing() as connection:
        process.send_signal(signal.SIGSTOP)
        connection.exec_driver_sql(
            "UPDATE orchestrator_runs SET leased_until = 1"
        )  # as the passing of the lease would leave it
    write("release", "")
    question = cli("resume", run_id, "--json").json()["pending"][0]
    head = cli("answer", question["id"], "first", "--json").json()["head"]
    process.send_signal(signal.SIGCONT)
    _, err = process.communicate(timeout=60)
    assert (process.returncode, "took over" in err, "Traceback" in err) == (1, True, False)
    assert (Records().verify(run_id), payments()) == (head, ["first", "second"])


def test_processes_that_race_to_approve_and_resume_act_once(cli, write, tmp_path):
    payroll.set_up(tmp_path)
    write("plan.json", plan(direct("p", "pay", amount=5)))
    run = cli("run", "Pay", "--plan", "plan.json", "--json").json()
    racers = [start("approve", run["pending"][0]["id"]) for _ in range(3)] + [
        start("resume", run["run_id"]) for _ in "ab"
    ]
    errors = [racer.communicate(timeout=120)[1] for racer in racers]
    assert sorted(racer.returncode for racer in racers[:3]) == [0, 2, 2], errors
    assert {racer.returncode for racer in racers[3:]} <= {0, 3}
    assert (payroll.calls(tmp_path), cli("verify", run["run_id"]).status) == ({"write pay 5": 1}, 0)


@pytest.mark.sqlite
def test_a_full_disk_gives_a_clear_error_and_a_resumable_run(cli, write):
    write("orchestrator.toml", 'modules = ["tools.py"]')
    write(
        "tools.py",
        "import orchestrator\n@orchestrator.capability(effect='read')\ndef big():\n    return 'word ' * 400_000",
    )
    write("plan.json", plan(direct("a", "big")))
    limit = (1_000_000, 1_000_000)
    process = start(
        "run",
        "Go",
        "--plan",
        "plan.json",
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    _, err = process.communicate(timeout=60)
    run_id = Records().runs()[0].run_id
    assert (process.returncode, len(err.splitlines())) == (1, 1), err
    assert "disk has room" in err
    assert f"orchestrator resume {run_id}" in err
    assert (cli("resume", run_id).status, cli("verify", run_id).status) == (0, 0)
