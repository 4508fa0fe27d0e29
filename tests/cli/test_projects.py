import json
import signal
import subprocess
import sys

import pytest

from orchestrator import Records
from tests.loopback import Raw
from tests.processes import start, wait_for
from tests.script import Script, direct, finish, plan, task


def test_init_makes_a_working_project_and_overwrites_nothing(cli, tmp_path, monkeypatch):
    assert (cli("init", "new").status, cli("init", "new").status) == (0, 2)
    monkeypatch.chdir(tmp_path / "new")
    assert "1 passed" in subprocess.check_output([sys.executable, "-m", "pytest", "-q"], text=True)
    assert all(name in cli("specialists").out for name in ("courier", "analyst", "parcel_status"))
    assert cli("specialists", "Track my parcel", "--files", "data", "--json").json()[0]["name"] == "courier"
    assert cli("capabilities", "Track my parcel", "--json").json()[0]["name"] == "parcel_status"
    assert "write, needs approval" in cli("capabilities").out


def lines(ran):
    return {line["item"]: line for line in map(json.loads, ran.out.splitlines())}


@pytest.fixture
def sums(write):
    return write("plan.json", plan(direct("a", "calculate", expression="${request} + 1")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_batch_runs_each_line_once(cli, sums, tmp_path, encoding):
    (tmp_path / "in.txt").write_bytes("1\r\n\r\n 2 \r\n1\r\n".encode(encoding))
    first = cli("batch", "in.txt", "--plan", sums)
    assert {item: line["tasks"][0]["value"] for item, line in lines(first).items()} == {"1": 2, "3": 3, "4": 2}
    assert (first.status, "[3/3]" in first.err) == (0, True)
    sums.write_text(sums.read_text() + "\n")
    (tmp_path / "in.txt").write_text("5\n1\n2\n1\n")
    assert (len(lines(cli("batch", "in.txt", "--plan", sums))), len(Records().runs())) == (4, 4)
    cli("batch", "in.txt", "--plan", sums, "--name", "again")
    assert len(Records().runs()) == 8


def test_a_bad_item_costs_only_itself_and_a_bad_set_up_is_said_once(cli, sums, write):
    write("in.jsonl", '{"id": "x", "Request": "1"}\nnot json\n{"request": " "}\n')
    ran = cli("batch", "in.jsonl", "--plan", sums)
    assert (ran.status, {item: line["status"] for item, line in lines(ran).items()}) == (
        4,
        {"x": "completed", "2": "refused", "3": "refused"},
    )
    for arguments in (
        ["in.jsonl", "--files", "nowhere"],
        ["none.txt"],
        [write("empty.txt", "\n")],
        [write("a.csv", "x")],
    ):
        ran = cli("batch", *arguments)
        assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)


def test_a_killed_batch_resumes_where_it_stopped(cli, write, tmp_path):
    tools = """
        import pathlib, time, orchestrator

        @orchestrator.capability(effect="read")
        def work(n: int):
            while n > 3 and not pathlib.Path("release").exists():
                time.sleep(0.01)
            with open("done.txt", "a") as file:
                print(n, file=file)
    """
    write("tools.py", tools)
    write("orchestrator.toml", 'modules = ["tools.py"]')
    write("plan.json", plan(direct("a", "work", n="${request}")))
    command = ["batch", write("in.txt", "\n".join("12345678")), "--plan", "plan.json", "--concurrency", 3]
    process = start(*command)
    wait_for(lambda: len(Records().runs()) == 6)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    write("release", "")
    assert (cli(*command).status, len(Records().runs())) == (0, 8)
    assert sorted((tmp_path / "done.txt").read_text().split()) == list("12345678")


def test_runs_that_an_outage_cost_are_tried_again_next_time(cli, model, write):
    endpoint = model(handler=lambda body: Raw(401, {"error": {"message": "Bad key."}}))
    write("in.txt", "Say hello")
    assert [cli("batch", "in.txt").status for _ in range(2)] == [1, 1]
    endpoint.handler = Script([plan(task("t", "calculator", "Greet"))], {"Greet": [finish("hello")]})
    assert ([cli("batch", "in.txt").status for _ in range(2)], len(endpoint.requests)) == ([0, 0], 4)
