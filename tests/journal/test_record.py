"""The record is whole, verifiable, replayable, and holds no key."""

import json
import logging
import shutil
from datetime import timedelta

import pytest
import structlog
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import orchestrator
from orchestrator import InputError, Orchestrator, OrchestratorError, Records, Tampered, capability
from orchestrator.display.personal_data import mask
from orchestrator.journal.journal import Journal
from orchestrator.journal.record import Record
from orchestrator.journal.tables import BaseRow
from orchestrator_agents import prompts
from orchestrator_agents.executor import prompt as executor_prompt
from orchestrator_contracts.calls import Observation
from orchestrator_contracts.messages import Address
from orchestrator_contracts.model import Prompt
from tests import payroll
from tests.script import Script, call, direct, finish, plan, task


@pytest.fixture
def endpoint(model):
    return model(
        plan(task("t", "calculator", "Add them")),
        goals={"Add them": [call("calculate", expression="20 + 22"), finish(42)]},
    )


@pytest.fixture
def run(endpoint):
    return orchestrator.run("Add 20 and 22 for Zebedee")


def tamper(script):
    with Records().store.database.writing() as connection:
        for statement in script.split(";"):
            connection.exec_driver_sql(statement)


def stored_bytes(tmp_path):
    """Every row, and SQLite's files, which could also hold what was deleted."""
    with Records().store.database.reading() as connection:
        rows = [connection.execute(table.select()).all() for table in BaseRow.metadata.tables.values()]
    files = [path.read_bytes() for path in (tmp_path / ".state").glob("journal.db*") if path.is_file()]
    return b"".join([*files, str([tuple(row) for table in rows for row in table]).encode()])


def test_the_record_holds_each_exact_prompt_and_says_who_told_whom(run, endpoint):
    messages = Records().messages(run.run_id)
    recorded = [[turn.text for turn in m.payload.turns] for m in messages if m.kind == "prompt"]
    assert recorded == [[turn["content"] for turn in body["messages"]] for body in endpoint.requests]
    (seen,) = (m for m in messages if m.kind == "observation")
    asked = messages[seen.parent - 1]
    assert (asked.kind, asked.sender, asked.recipient, seen.sender) == ("call", "calculator", "calculate", "calculate")
    assert messages[asked.parent - 1].kind == "decision"


def test_each_prompt_part_is_stored_once(run):
    bodies = [entry.body for entry in Records().record(run.run_id).entries]
    assert sum("Reach the goal in steps" in body for body in bodies) == 1


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (
            "UPDATE orchestrator_payloads SET body = replace(body, 'Add them', 'Add this')",
            r"message 4 \(reply.*altered payload",
        ),
        ("UPDATE orchestrator_messages SET sender = 'other' WHERE seq = 5", "message 5 .* was altered"),
        ("DELETE FROM orchestrator_messages WHERE seq = 6", "message 6 is missing"),
        ("DELETE FROM orchestrator_payloads WHERE seq = 7", "message 7 .* lost its payload"),
        ("DELETE FROM orchestrator_messages WHERE seq > 8", "message 9 is missing"),
        ("UPDATE orchestrator_messages SET sender = x'00' WHERE seq = 2", "message 2 .* was altered"),
        ("UPDATE orchestrator_payloads SET salt = salt || '{', body = substr(body, 2)", "message 1 .* altered"),
        ("UPDATE orchestrator_runs SET conversation = 'other'", "list of runs was altered"),
        ("UPDATE orchestrator_runs SET status = 'failed'", "list of runs was altered"),
        ("DELETE FROM orchestrator_runs", "list of runs is missing"),
        ("DELETE FROM orchestrator_messages", "message 1 is missing"),
        (
            "UPDATE orchestrator_messages SET seq = -seq WHERE seq IN (3, 4);"
            "UPDATE orchestrator_messages SET seq = 7 + seq WHERE seq < 0",
            "message 3 .* out of order",
        ),
    ],
)
async def test_verify_names_the_first_bad_message_and_nothing_runs_on(run, script, named):
    tamper(script)
    with pytest.raises(Tampered, match=named):
        Records().verify(run.run_id)
    async with Orchestrator() as desk:
        for refused in (desk.resume, desk.replay, desk.fork):
            with pytest.raises(Tampered):
                await refused(run.run_id)


def test_a_kept_head_shows_a_chain_that_was_cut_short_with_care(run, tmp_path):
    shutil.rmtree(tmp_path / ".state/signing/heads")  # as on a machine that doesn't remember the run
    tamper(
        "DELETE FROM orchestrator_signatures;"
        "DELETE FROM orchestrator_messages WHERE seq > 5;"
        "UPDATE orchestrator_runs SET length = 5, status = 'running',"
        " head = (SELECT hash FROM orchestrator_messages WHERE seq = 5)",
    )
    assert Records().verify(run.run_id) != run.head
    with pytest.raises(Tampered, match="cut short"):
        Records().verify(run.run_id, head=run.head)


async def test_replay_makes_no_call_and_shows_the_first_divergence(run, endpoint, monkeypatch):
    async with Orchestrator() as desk:
        replayed = await desk.replay(run.run_id)
        assert (replayed.run, replayed.divergence, len(endpoint.requests)) == (run, None, 3)
        render = prompts.render
        monkeypatch.setattr(executor_prompt, "_start", executor_prompt._start.__wrapped__)
        monkeypatch.setattr(
            prompts, "render", lambda name, **more: render(name, **more).replace("Reach the", "Meet the")
        )
        divergence = (await desk.replay(run.run_id)).divergence
    assert divergence.key == "task/t/step1/try1/prompt"
    assert "+Meet the goal" in divergence.detail


async def test_an_export_verifies_and_replays_with_no_database_modules_or_model(model, tmp_path, monkeypatch):
    endpoint = model(handler=payroll.script())
    project = tmp_path / "project"
    async with Orchestrator(config=payroll.set_up(project)) as desk:
        run, _ = await payroll.settle(desk, (await desk.run(payroll.REQUEST)).run_id, project)
        desk.records.export(run.run_id, "run.jsonl")
    shutil.rmtree(tmp_path / ".state", ignore_errors=True)
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "none")
    (project / "tools.py").write_text("raise SystemExit('An export must not load code.')")
    endpoint.requests.clear()
    async with Orchestrator() as desk:
        assert desk.records.verify("run.jsonl") == run.head
        replayed = await desk.replay("run.jsonl")
        assert (replayed.run, replayed.divergence, endpoint.requests) == (run, None, [])
        (tmp_path / "run.jsonl").write_text((tmp_path / "run.jsonl").read_text().replace("250", "950"))
        with pytest.raises(Tampered, match="message 1 "):
            desk.records.verify("run.jsonl")


async def test_erased_payloads_are_gone_from_the_disk_and_the_chain_verifies(run, tmp_path):
    records = Records()
    assert b"Zebedee" in stored_bytes(tmp_path)
    records.erase(run.run_id)
    assert b"Zebedee" not in stored_bytes(tmp_path)
    assert records.verify(run.run_id, head=run.head)
    assert [(each.status, each.answer) for each in records.runs()] == [("completed", "")]
    async with Orchestrator() as desk:
        assert (await desk.resume(run.run_id)).status == "completed"
        with pytest.raises(InputError, match="erased"):
            await desk.replay(run.run_id)


async def test_pruning_spares_recent_and_waiting_runs_and_those_that_forks_cite():
    async with Orchestrator() as desk:
        done = await desk.run("Go", plan=plan(direct("a", "calculate", expression="1 + 1")))
        waiting = await desk.run("Go", plan=plan(direct("a", "write_report", name="a", text="b")))
        with pytest.raises(InputError, match="not ended"):
            desk.records.erase(waiting.run_id)
        parent = await desk.deny(waiting.pending[0].id)
        fork = await desk.fork(parent.run_id)
        assert (desk.records.prune(timedelta(days=1)), desk.records.prune(timedelta(0))) == ([], [done.run_id])
        await desk.cancel(fork.run_id)
        assert (desk.records.prune(timedelta(0)), desk.records.runs()) == ([fork.run_id, parent.run_id], [])


def test_text_that_a_store_cannot_hold_is_cleaned_where_it_enters(model):
    dirty = capability(name="dirty")(lambda: {"id\x00name": ["a\x00b", "\ud800", float("nan")]})
    model(goals={"Read": [call("dirty"), '{"action": "finish", "params": {"answer": "x\\ud800\\u0000"}}']})
    run = orchestrator.run("Go \udcff\x00", plan=plan(task("t", "assistant", "Read")), capabilities=[dirty])
    (seen,) = Records().messages(run.run_id, kind="observation")
    assert seen.payload.value == {"id\ufffdname": ["a\ufffdb", "\ufffd", "nan"]}
    assert (run.request, run.tasks[0].value) == ("Go \ufffd\ufffd", "x\ufffd\ufffd")


def test_keys_reach_neither_the_journal_nor_the_log(model, monkeypatch, tmp_path, caplog):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("ORCHESTRATOR_LOG_PAYLOADS", "1")
    endpoint = model(goals={"Read": [call("leak"), finish(f"It is {key}")]})
    caplog.set_level(logging.INFO, "orchestrator")
    leak = capability(name="leak")(lambda: f"Bearer {key}")
    run = orchestrator.run(f"Use {key}", plan=plan(task("t", "assistant", "Read")), capabilities=[leak])
    assert (run.tasks[0].value, endpoint.headers[0]["authorization"]) == ("It is [secret]", f"Bearer {key}")
    assert "[secret]" in caplog.text
    assert key not in caplog.text + json.dumps(endpoint.requests) + stored_bytes(tmp_path).decode(errors="replace")


def test_every_message_is_an_event_in_the_hosts_structlog(endpoint):
    try:
        with structlog.testing.capture_logs() as events:
            run = orchestrator.run("Add 20 and 22")
    finally:
        structlog.reset_defaults()
    assert [(e["seq"], e["event"]) for e in events] == [(m.seq, m.kind) for m in Records().messages(run.run_id)]
    reply = [event for event in events if event["event"] == "reply"][-1]
    assert (
        reply.items()
        >= {
            "run": run.run_id,
            "task": "t",
            "sender": "model",
            "recipient": "calculator",
            "tokens": 120,
            "attempt": 1,
        }.items()
    )
    assert reply["latency_ms"] > 0


def test_the_library_leaves_logging_alone(endpoint, capfd):
    before = (list(logging.root.handlers), logging.root.level)
    orchestrator.run("Add 20 and 22")
    assert (structlog.is_configured(), (logging.root.handlers, logging.root.level), capfd.readouterr()) == (
        False,
        before,
        ("", ""),
    )


def test_masking_hides_personal_data_and_keeps_figures():
    personal = "a.b@example.org, +44 20 7946 0958, (202) 555-0142, 电话13800138000, 078-05-1120, 4111 1111 1111 1111"
    assert mask(personal) == "[email], [phone], [phone], 电话[phone], [number], [number]"
    ordinary = "1,234,567.89 on 2026-03-01 at 10:30:00, order 1001, 0.1234567891"
    assert mask(ordinary) == ordinary


def test_the_migrations_build_the_tables_that_the_code_declares():
    with Records().store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "orchestrator_version"})
        assert compare_metadata(context, BaseRow.metadata) == []


def test_a_journal_from_a_later_release_is_left_alone(run):
    tamper("UPDATE orchestrator_version SET version_num = '9999'")
    with pytest.raises(OrchestratorError, match="later release"):
        Records().runs()


def test_nothing_can_be_added_after_a_run_has_ended(run):
    record = Records().record(run.run_id)
    journal = Journal(run.run_id, record.entries)
    journal.say(Address("forged", "aggregator", "user"), run.model_copy(update={"answer": "9"}))
    forged = Record(run.run_id, record.entries + journal.unsaved, record.length + 1, journal.unsaved[0].hash)
    with pytest.raises(Tampered, match="after the run's end"):
        forged.verified()


def test_one_damaged_run_does_not_hide_the_others(run):
    tamper("UPDATE orchestrator_payloads SET body = 'x'")
    orchestrator.run("Add again")
    assert [each.status for each in Records().runs()] == ["completed", "failed"]


def test_redaction_spares_ordinary_values_and_catches_late_and_cut_keys(monkeypatch, write, tmp_path):
    monkeypatch.setenv("PRIMARY_KEY", "order_id")
    monkeypatch.setenv("LATE_TOKEN", "")
    write("orchestrator.toml", 'modules = ["tools.py"]')
    tools = """
        import os, orchestrator
        os.environ["LATE_TOKEN"] = "tok-1234567890-abcdefgh"

        @orchestrator.capability
        def fail(padding: int):
            raise orchestrator.CapabilityError("order_id" + "." * padding + os.environ["LATE_TOKEN"])
    """
    write("tools.py", tools)
    run = orchestrator.run("Go", plan=plan(direct("a", "fail", padding=1), direct("b", "fail", padding=575)))
    assert (run.tasks[0].error, b"tok-1234" in stored_bytes(tmp_path)) == ("order_id.[secret]", False)


def test_a_key_that_json_escapes_is_caught_in_values_and_in_schemas(model, monkeypatch, tmp_path):
    key = 'a"b\\c-0123456789'
    monkeypatch.setenv("ODD_TOKEN", key)
    endpoint = model(goals={"Read": [call("leak"), finish(f"It is {key}")]})
    leak = capability(name="leak")(lambda token=key: {token: token})
    run = orchestrator.run("Go", plan=plan(task("t", "assistant", "Read")), capabilities=[leak])
    assert run.tasks[0].value == "It is [secret]"
    assert b"0123456789" not in json.dumps(endpoint.requests).encode() + stored_bytes(tmp_path)


@pytest.mark.parametrize(
    ("value", "stored"),
    [(float("nan"), "nan"), (-float("inf"), "-inf"), ("a\x00", "a\ufffd"), ("\ud800", "\ufffd"), (10**30, 10**30)],
)
def test_each_odd_value_alone_is_stored_as_plain_json(value, stored):
    seen = Journal("run").say(Address("seen", "a", "b"), Observation(status="ok", value=[value]))
    assert seen.value == [stored]


@pytest.mark.parametrize(
    ("value", "stored"),
    [(10**5000, '"10000'), (json.loads("[" * 220 + "]" * 220), "[nested too deeply]")],
    ids=["huge", "deep"],
)
def test_what_could_not_be_read_back_is_tamed(value, stored):
    journal = Journal("run")
    payloads = [Observation(status="ok", value=value), Prompt(turns=[], schema_name="plan", reply_schema={"a": value})]
    live = [journal.say(Address(payload.KIND, "a", "b"), payload) for payload in payloads]
    assert [message.payload for message in Journal("run", journal.unsaved).messages] == live
    assert all(stored in payload.model_dump_json() for payload in live)


def test_a_lone_task_has_stored_all_before_each_call(model):
    def last_stored():
        return Records().messages(Records().runs()[0].run_id)[-1].kind

    def handler(body):
        before_replies.append(last_stored())
        return script(body)

    before_replies, script = [], Script([], {"Look": [call("last_stored"), finish("Done.")]})
    model(handler=handler)
    run = orchestrator.run(
        "Go", plan=plan(task("t", "assistant", "Look")), capabilities=[capability(effect="read")(last_stored)]
    )
    (seen,) = Records().messages(run.run_id, kind="observation")
    assert (before_replies, seen.payload.value) == (["prompt", "prompt"], "call")


def test_the_plan_is_stored_before_tasks_that_run_together_start(model):
    plans = capability(name="plans")(lambda: len(Records().messages(Records().runs()[0].run_id, kind="plan")))
    model(plan(direct("a", "plans"), direct("b", "plans")))
    assert [each.value for each in orchestrator.run("Go", capabilities=[plans]).tasks] == [1, 1]
