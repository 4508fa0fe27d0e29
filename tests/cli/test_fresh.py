"""Inputs are known by their content, and reuse is said."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Orchestrator, Records
from orchestrator.evaluation.batch import Item
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.scoring import score_text
from orchestrator.project.workspace import Workspace
from orchestrator.runs import submission
from orchestrator_capabilities.files import contents
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables
from tests.loopback import Raw
from tests.script import Script, direct, finish, plan, task

TOOLS = """
    import orchestrator

    @orchestrator.capability(effect="write", approval={approval})
    def pay(amount: int):
        with open(".paid", "a") as file:
            print(amount, file=file)
"""
TOTAL = direct("total", "sql", query="SELECT sum(n) FROM sales")
BATCH = ("batch", "in.txt", "--files", ".", "--plan", "plan.json")


def swap(name, old, new):
    """With the same size and time."""
    path = Path(name)
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def paid():
    return Path(".paid").read_text().split() if Path(".paid").exists() else []


def total(run):
    return run["tasks"][0]["value"][0].popitem()[1]


@pytest.fixture
def project(write):
    def project(*tasks, approval=False):
        write("sales.csv", "n\n1\n2\n")
        write("in.txt", "Settle")
        write("tools.py", TOOLS.format(approval=approval))
        write("orchestrator.toml", 'modules = ["tools.py"]')
        write("plan.json", plan(*tasks))

    return project


@pytest.fixture
def as_last_release(monkeypatch):
    """Within it, runs record sizes and times, none of the output folder's, and items are keyed by their text."""

    def old_request(**fields):
        stats = {name: Path(fields["folder"], name).stat() for name in fields["files"] if "reports/" not in name}
        return request(**fields | {"files": {name: f"{s.st_size}-{s.st_mtime_ns}" for name, s in stats.items()}})

    def run(command, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(submission, "Request", old_request)
            patch.setattr(Item, "lasting_key", Item.key)
            patch.setattr(Workspace, "changes", lambda *_: {})
            return command(*arguments)

    request = submission.Request
    return run


@pytest.mark.parametrize("tick", [2, -1], ids=["just written", "long settled"])
async def test_a_csv_changed_with_the_same_size_and_time_gives_the_new_total(project, monkeypatch, tick):
    monkeypatch.setattr(contents, "TICK_SECONDS", tick)
    project()
    async with Orchestrator(files=".") as orchestrator:
        for old, new, expected in (("2", "2", 3), ("2", "8", 9), ("8", "2", 3)):
            swap("sales.csv", old, new)
            run = await orchestrator.run("Total", plan=plan(TOTAL))
            assert total(run.model_dump()) == expected
    recorded = Records().store.request(run.run_id).files["sales.csv"]
    assert recorded == hashlib.sha256(b"n\n1\n2\n").hexdigest()


def test_a_settled_file_is_read_once_and_a_large_one_not_again_by_the_next_process(write, tmp_path, monkeypatch):
    read, digest = [], contents._digest
    monkeypatch.setattr(contents, "_digest", lambda path: read.append(path.name) or digest(path))
    write("data/small.csv", "n")
    large, cache = write("data/large.csv", "n" * 2**20), write("cache/x", "").parent
    assert read_folder(large.parent, cache) == read_folder(large.parent, cache)
    assert len(read) == 4  # either could still change within the clock's tick
    monkeypatch.setattr(contents, "TICK_SECONDS", -1)
    assert read_folder(large.parent, cache) == read_folder(large.parent, cache)
    assert (contents.content_of(large, None, cache).digest, len(read)) == (digest(large), 6)


def test_a_version_covers_the_wal_but_not_a_mere_reader(tmp_path):
    def versions():
        return {file.name: file.version for file in read_folder(tmp_path).files}

    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n)")
    before = versions()
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("SELECT * FROM t").fetchall()
        assert versions() == before
        database.executescript("INSERT INTO t VALUES (1)")
        assert (list(versions()), versions() == before) == (["shop.db"], False)


async def test_a_file_that_changes_before_it_is_loaded_does_not_spoil_the_cache(write, tmp_path):
    listed = read_folder(write("data/sales.csv", "n\n1\n").parent).files
    for number in (2, 1):
        write("data/sales.csv", f"n\n{number}\n")
        with closing(Tables(listed, tmp_path / "cache")) as tables:
            assert (await tables.capabilities()[0].invoke({"query": "FROM sales"}, None)).value == [{"n": number}]


def test_a_batch_gives_the_new_total_and_says_what_it_reused(cli, project):
    project(TOTAL)
    for old, new, expected, reused in (("", "", 3, False), ("", "", 3, True), ("2", "8", 9, False), ("", "", 9, True)):
        swap("sales.csv", old, new)
        Path("sales.csv").touch()
        ran = cli(*BATCH)
        assert (ran.status, total(ran.json()), ran.json()["reused"]) == (0, expected, reused)
        assert ("1 of 1 reused" in ran.err) is reused
    swap("sales.csv", "8", "2")
    assert total(cli(*BATCH).json()) == 3


@pytest.mark.parametrize("amount", [5, "${total}"], ids=["the same call", "another amount"])
def test_changed_files_never_repeat_a_side_effect_unasked(cli, project, amount):
    project(TOTAL, direct("pay", "pay", "total", amount=amount))
    assert (cli(*BATCH).status, len(paid())) == (0, 1)
    for old, new, expected in (("2", "8", 9), ("", "", 9), ("8", "6", 7)):
        swap("sales.csv", old, new)
        ran = cli(*BATCH)
        assert (ran.status, total(ran.json()), len(paid()), len(Records().inbox())) == (3, expected, 1, 1)
    assert cli("approve", Records().inbox()[0].id).status == 0
    assert (cli(*BATCH).json()["reused"], len(paid())) == (True, 2)


def test_a_rerun_that_an_outage_cost_still_asks(cli, project, model):
    project()
    paying = plan(TOTAL, direct("pay", "pay", "total", amount="${total}"))
    endpoint = model(handler=lambda body: paying)
    assert cli(*BATCH[:4]).status == 0
    swap("sales.csv", "2", "8")
    endpoint.handler = lambda body: Raw(401, {"error": {"message": "Bad key."}})
    assert cli(*BATCH[:4]).status == 1
    endpoint.handler = lambda body: paying
    assert (cli(*BATCH[:4]).status, paid()) == (3, ["3"])


def test_an_edited_document_is_not_paid_again_unasked(cli, project, write):
    project(direct("pay", "pay", amount="${request}"))
    command = ("batch", write("invoices/a.txt", "10").parent, "--plan", "plan.json")
    assert cli(*command).status == 0
    write("invoices/a.txt", "12")
    assert ([cli(*command).status for _ in range(2)], paid()) == ([3, 3], ["10"])
    assert [question.params for question in Records().inbox()] == [{"amount": 12}]


def test_a_waiting_item_has_one_question_about_the_new_total_and_a_cancelled_one_none(cli, project):
    project(TOTAL, direct("pay", "pay", "total", amount="${total}"), approval=True)
    stale = cli(*BATCH).json()["pending"][0]["id"]
    assert cli(*BATCH).json()["reused"]
    swap("sales.csv", "2", "8")
    run = cli(*BATCH).json()
    assert ([q.params for q in Records().inbox()], cli("approve", stale).status) == ([{"amount": 9}], 2)
    cli("cancel", run["run_id"])
    swap("sales.csv", "8", "6")
    assert (cli(*BATCH).json()["status"], Records().inbox(), paid()) == ("cancelled", [], [])


def test_a_batchs_own_outputs_and_new_lines_change_no_other_item(cli, project, write):
    project(direct("pay", "pay", amount=5), direct("save", "write_report", name="${request}", text="Paid"))
    write("lines.jsonl", "")
    cli("approve", cli(*BATCH).json()["pending"][0]["id"])
    write("lines.jsonl", cli(*BATCH).out)
    write("in.txt", "Settle\nMore")
    lines = {line["item"]: line["reused"] for line in map(json.loads, cli(*BATCH).out.splitlines())}
    assert (lines, paid(), Path("reports/Settle.md").exists()) == ({"1": True, "2": False}, ["5", "5"], True)


def test_a_batch_of_the_last_release_repeats_nothing(cli, project, write, as_last_release):
    project(TOTAL, direct("pay", "pay", "total", amount="${total}"))
    write("reports/q1.md", "Mine.")
    command = ("batch", write("in.jsonl", {"id": "a", "request": "Settle"}), *BATCH[2:])
    first = as_last_release(cli, *command).json()
    again = cli(*command).json()
    assert (again["run_id"], again["reused"], paid()) == (first["run_id"], True, ["3"])
    write("sales.csv", "n\n1\n8\n")
    assert (total(cli(*command).json()), paid()) == (9, ["3"])


@pytest.mark.parametrize(("text", "said"), [(None, ""), ("n\n1\n2\n", "have a new time"), ("n\n10\n", "changed")])
def test_a_run_of_the_last_release_claims_no_false_change(cli, project, write, as_last_release, text, said):
    project(direct("pay", "pay", amount=5), approval=True)
    waiting = as_last_release(cli, "run", "Pay", "--json", *BATCH[2:]).json()
    if text:
        write("sales.csv", text)
    notices = cli("approve", waiting["pending"][0]["id"], "--json").json()["notices"]
    assert [said in notice for notice in notices if "Input files" in notice] == [True] * bool(said)


def test_cached_replies_inherited_tasks_and_kept_cases_are_said(cli, model, write):
    write("orchestrator.toml", "cache_replies = true")
    tasks = plan(direct("a", "calculate", expression="1 + 1"), task("b", "calculator", "Greet"))
    model(handler=lambda body: Script([tasks], {"Greet": [finish("hello")]})(body))
    first, second = (cli("run", "Go", "--json").json() for _ in range(2))
    assert (first["notices"], second["notices"]) == ([], ["Model replies reused from the cache: 2."])
    assert f"not done again: a (run {first['run_id']})" in cli("fork", first["run_id"], "--task", "b").out
    cases = write("cases.jsonl", {"request": "Go", "gold": {"values": [2]}})
    results = [cli("eval", cases, "--json").json() for _ in range(2)]
    assert [(each["summary"]["reused"], each["outcomes"][0]["reused"]) for each in results] == [(0, False), (1, True)]


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        (0.01, "0.0104", "0.02"),
        (0.01, "0.010", "0"),
        (0.001, "0.0012", "0.002"),
        (0.005, "0.005", "0.01"),
        (0, "0.00", "0.01"),
        (0.33, "0.3333", "0.34"),
        (0.33333, "0.33", "0.3"),
        (1.18, "1.1751", "1.19"),
        (4.5, "4.50", "4.54"),
        (-3, "-3.0", "-3.01"),
        (39000.0, "39,000", "39,001"),
    ],
)
def test_a_number_may_be_off_only_by_rounding(gold, right, wrong):
    case = Case(id="a", request="How much?", gold={"answer": gold})
    assert (score_text(case, right).right, score_text(case, wrong).right) == (True, False)
