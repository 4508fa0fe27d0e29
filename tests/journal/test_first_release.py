"""Runs that commit 8b17356 wrote, in the project beside them, open whole and go on. Never edit a fixture."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Orchestrator, Records
from tests.script import call, finish, kind_of, plan, task, text_of

FIXTURES = Path(__file__).with_name("fixtures") / "8b17356"
GUIDED = "How many orders were returned, and what is that times 4?"
GUIDED_PAYMENT = "How many orders were returned? Pay 7."


@pytest.fixture
def runs(tmp_path, cli):
    """By their request."""
    shutil.copytree(FIXTURES / "project", tmp_path, dirs_exist_ok=True)
    (tmp_path / "calls.txt").touch()
    with closing(sqlite3.connect(tmp_path / "released.db")) as database:
        database.executescript((FIXTURES / "journal.sql").read_text(encoding="utf-8"))
    assert cli("copy-journal", "released.db").status == 0
    return {run.request: run for run in Records().runs(None)}


@pytest.fixture
def today(model):
    """Starts a model that makes these decisions, whatever it is shown, and then finishes."""

    def start(*decisions, plans=()):
        replies = {"decision": iter(decisions), "plan": iter(plans)}
        last = {"decision": finish("Done."), "plan": plan(task("t", "assistant", "Do it"))}
        return model(handler=lambda body: next(replies[kind_of(body)], last[kind_of(body)]))

    return start


@pytest.fixture
async def desk(runs):
    async with Orchestrator(user="maria") as orchestrator:
        yield orchestrator
        for run in orchestrator.records.runs(None):
            orchestrator.records.verify(run.run_id)


def made():
    return Path("calls.txt").read_text().splitlines()


def shown(endpoint):
    return "\n".join(map(text_of, endpoint.requests))


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part


def test_every_run_opens_whole_verifies_and_exports(runs, cli):
    assert sorted(run.status for run in runs.values()) == ["completed"] * 3 + ["queued"] + ["waiting"] * 11
    assert len(Records().inbox()) == 13
    for run in runs.values():
        exported = f"{run.run_id}.jsonl"
        commands = (["export", run.run_id], ["verify", run.run_id], ["verify", exported], ["why", exported])
        assert [cli(*command).status for command in commands] == [0] * 4
        assert "(no payload)" not in cli("audit", run.run_id).out + cli("audit", run.run_id, "--full").out
        lines = map(json.loads, cli("audit", run.run_id, "--jsonl").out.splitlines())
        for line, entry in zip(lines, Records().record(exported).entries, strict=True):
            stored = json.loads(entry.body)
            assert stored.keys() <= line["payload"].keys() if entry.kind == "prompt" else holds(line["payload"], stored)


def test_a_run_that_the_rules_planned_shows_their_routing(runs, cli):
    for run in (runs[GUIDED].run_id, FIXTURES / "guided.jsonl"):
        assert (cli("verify", run).status, Records().get(run).tasks[-1].value) == (0, 8)
        assert cli("audit", run, "--kind", "routing", "--jsonl").json()["payload"]["evidence"][0]["analyst"]["matched"]


def test_replay_names_the_version_that_wrote_the_run(runs, cli):
    for run in runs.values():
        replayed = cli("replay", run.run_id)
        assert (replayed.status in (0, 1), "written by version 0.1.0." in replayed.out) == (True, True)
    assert cli("replay", FIXTURES / "guided.jsonl", "--json").json()["versions"] == ["0.1.0"]


async def test_resuming_keeps_the_same_questions_and_calls_nothing(runs, desk, today):
    endpoint = today()
    inbox = desk.records.inbox()
    for run in (run for run in runs.values() if run.pending):
        resumed = await desk.resume(run.run_id)
        assert (resumed.status, resumed.pending, await desk.resume(run.run_id)) == ("waiting", run.pending, resumed)
    assert (desk.records.inbox(), endpoint.requests, made()) == (inbox, [], [])


@pytest.mark.parametrize(
    "decisions",
    [[], [call("pay", amount=5)], [call("notify", name="Ann"), call("pay", amount=5)]],
    ids=["nothing", "the same", "all over again"],
)
async def test_an_approved_call_is_made_once_whatever_the_model_now_decides(runs, desk, today, decisions):
    endpoint, old = today(*decisions), runs["Tell Ann, and pay 5"]
    run = await desk.approve(old.pending[0].id)
    assert (run.status, made(), run.tasks[0]) == ("completed", ["pay 5"], old.tasks[0])
    assert ("receipt-A" in text_of(endpoint.requests[0]), "notified" in text_of(endpoint.requests[0])) == (True, True)
    assert any("took over from 0.1.0" in notice for notice in run.notices)
    assert (await desk.replay(run.run_id)).divergence is None


async def test_an_approval_covers_no_other_params_and_no_second_payment(runs, desk, today):
    today(call("pay", amount=6), call("pay", amount=5), call("pay", amount=5))
    (other,) = (await desk.approve(runs["Tell Ann, and pay 5"].pending[0].id)).pending
    (again,) = (await desk.deny(other.id)).pending
    assert (other.params, "already made" in again.text, made()) == ({"amount": 6}, True, ["pay 5"])


def test_a_guided_run_goes_on_from_the_command_line(runs, today, cli):
    today()
    run = cli("approve", runs[GUIDED_PAYMENT].pending[0].id, "--json").json()
    assert (run["status"], run["tasks"][0]["value"], made()) == ("completed", 2, ["pay 7"])


async def test_a_guided_run_is_told_its_answer(runs, desk, today):
    endpoint = today(call("pay", amount=31))
    (question,) = (await desk.answer(runs["Pay the plumber."].pending[0].id, "31 euros")).pending
    assert (question.params, "31 euros" in shown(endpoint)) == ({"amount": 31}, True)
    assert ((await desk.approve(question.id)).status, made()) == ("completed", ["pay 31"])


async def test_an_approval_that_lay_in_the_inbox_is_honoured(runs, desk, today):
    endpoint = today()
    assert ((await desk.resume(runs["Pay 9"].run_id)).status, made()) == ("completed", ["pay 9"])
    assert "13" in shown(endpoint)  # the read that led up to it


@pytest.mark.parametrize("decisions", [[], [call("clarify", question="Which number?")]], ids=["knows", "asks again"])
async def test_an_answer_given_after_the_upgrade_is_known(runs, desk, today, decisions):
    endpoint = today(*decisions, call("calculate", expression="217 + 217"), finish(434))
    (done,) = (await desk.answer(runs["Double my number"].pending[0].id, "217")).tasks
    assert (done.value, done.grounded, "217" in text_of(endpoint.requests[0])) == (434, True, True)


async def test_an_answer_given_before_the_upgrade_is_known(runs, desk, today):
    endpoint = today(call("clarify", question="How much is it?"), call("pay", amount=64))
    run = await desk.approve(runs["Pay my bill"].pending[0].id)
    assert (run.status, made(), "It is 64" in text_of(endpoint.requests[0])) == ("completed", ["pay 64"], True)


async def test_planning_starts_again_with_its_answer(runs, desk, today):
    endpoint = today(plans=[{"question": "What is the usual?"}])
    run = await desk.answer(runs["Do the usual"].pending[0].id, "Watering the ferns")
    assert (run.status, "Watering the ferns" in text_of(endpoint.requests[0])) == ("completed", True)
    assert desk.records.messages(run.run_id, kind="prompt")[1].key.startswith("planning1/restart1/")
    assert (await desk.replay(run.run_id)).divergence is None


async def test_denials_hold_from_before_and_after_the_upgrade(runs, desk, today):
    endpoint = today(call("pay", amount=8), finish("Not paid."), call("pay", amount=5))
    before = await desk.answer(runs["Pay 8"].pending[0].id, "Nothing")
    after = await desk.deny(runs["Tell Ann, and pay 5"].pending[0].id)
    assert (before.pending, after.pending, made(), "Too much." in text_of(endpoint.requests[0])) == ([], [], [], True)


@pytest.mark.parametrize(("verb", "given", "calls"), [("approve", [], 1), ("deny", [], 0), ("answer", ["sent"], 0)])
async def test_an_unknown_outcome_is_settled_as_the_person_says(runs, desk, today, verb, given, calls):
    today(call("post", letter="A"))
    run = await getattr(desk, verb)(runs["Post the letter"].pending[0].id, *given)
    assert (run.pending, made()) == ([], ["post A"] * calls)


@pytest.mark.parametrize(("verb", "given", "ends"), [("answer", 4, ("completed", 4)), ("deny", "No", ("failed", None))])
async def test_a_review_ends_its_task_with_no_model(runs, desk, today, verb, given, ends):
    endpoint = today()
    run = await getattr(desk, verb)(runs["Grade the essay"].pending[0].id, given)
    assert ((run.status, run.tasks[0].value), endpoint.requests) == (ends, [])


@pytest.mark.parametrize(("text", "amounts"), [("Pay 1 and 2", (2, 1)), ("Pay the invoices", (13, 12))])
async def test_the_calls_of_a_step_and_the_items_of_a_fan_out_go_on_one_by_one(runs, desk, today, text, amounts):
    today()
    first, second = sorted(runs[text].pending, key=lambda question: -question.params["amount"])
    assert ((await desk.approve(first.id)).pending, made()) == ([second], [f"pay {amounts[0]}"])
    assert ((await desk.approve(second.id)).status, made()) == ("completed", [f"pay {n}" for n in amounts])
    assert (await desk.replay(runs[text].run_id)).divergence is None


async def test_a_waiting_run_can_be_cancelled(runs, desk, today):
    today()
    for text in ("Tell Ann, and pay 5", "Do the usual", "Pay the invoices"):
        assert ((await desk.cancel(runs[text].run_id)).status, made()) == ("cancelled", [])


async def test_an_approved_call_that_can_no_longer_be_made_is_reported(runs, desk, today, write):
    today()
    write("tools.py", (FIXTURES / "project/tools.py").read_text().replace("def pay", "def transfer"))
    run = await desk.approve(runs["Tell Ann, and pay 5"].pending[0].id)
    assert [(e.outcome, e.approved_by) for e in run.effects if e.action == "pay"] == [("refused", "maria")]
    assert "Not made: pay (amount 5). pay was removed" in run.answer


async def test_a_fork_is_a_run_of_this_version_that_knows_the_old_side_effects(runs, desk, today):
    today(call("calculate", expression="2 * 4"), finish(8))
    fork = await desk.fork(runs[GUIDED].run_id, "t2")
    assert (fork.status, fork.tasks[0].inherited_from) == ("completed", runs[GUIDED].run_id)
    assert (await desk.replay(fork.run_id)).note == ""
    today(call("notify", name="Bob"))
    (question,) = (await desk.fork(runs["Notify Bob"].run_id, "t")).pending
    assert ("already made" in question.text, made()) == (True, [])


async def test_a_conversation_remembers_its_old_turns(runs, today):
    endpoint = today()
    async with Orchestrator("files", user="operator") as desk:
        run = await desk.run("And once more?", conversation="sums")
    assert (run.status, "Add 2 and 3" in shown(endpoint)) == ("completed", True)


async def test_runs_that_it_stored_after_the_migration_still_verify(desk, runs):
    with desk.records.store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE orchestrator_runs SET project = '', tenant = '', owner = ''")
    assert all(desk.records.verify(run.run_id) for run in runs.values())
