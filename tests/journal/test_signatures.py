"""Whoever can write to the database can't change a record unnoticed, and an honest record is never called altered."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import delete, insert, update

import orchestrator
from orchestrator import InputError, Orchestrator, Records, Tampered, capability
from orchestrator.journal.chain import statement
from orchestrator.journal.journal import Journal
from orchestrator.journal.rows import insert_entries
from orchestrator.journal.signing import Keys
from orchestrator.journal.tables import MESSAGES, PAYLOADS, RUNS, SIGNATURES
from orchestrator.journal.transfer import copy_runs
from orchestrator_contracts.messages import Address
from orchestrator_contracts.people import Answer, Erasure
from orchestrator_contracts.results import Notice
from tests.journal.test_record import tamper
from tests.script import direct, plan

SUM = plan(direct("a", "calculate", expression="20 + 22"))
DAMAGE = {
    "cut": "DELETE FROM orchestrator_messages WHERE kind = 'result'",
    "edited": "UPDATE orchestrator_payloads SET body = replace(body, '42', '43') WHERE seq > 1",
    "lost": "DELETE FROM orchestrator_payloads WHERE seq = 2",
    "unreadable": "UPDATE orchestrator_payloads SET body = '{' WHERE seq = 2",
    "envelope": "UPDATE orchestrator_messages SET time = 'noon', sender = x'ff' WHERE seq = 2",
    "not text": "UPDATE orchestrator_payloads SET body = CAST(x'ff' AS TEXT) WHERE seq = 2",
    "stripped": "DELETE FROM orchestrator_signatures",
}


@pytest.fixture
def paid():
    return []


@pytest.fixture
async def desk(paid):
    def pay(amount: int):
        paid.append(amount)
        return "paid"

    async with Orchestrator(user="maria", capabilities=[capability(effect="write", approval=True)(pay)]) as desk:
        yield desk


@pytest.fixture
async def waiting(desk):
    return await desk.run("Pay twice", plan=plan(direct("a", "pay", amount=1), direct("b", "pay", "a", amount=2)))


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """Makes what is opened from now on belong to another installation."""
    return lambda name="other": monkeypatch.setenv("ORCHESTRATOR_SIGNING_DIR", str(tmp_path / ".state" / name))


@pytest.fixture
def stranger(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("ORCHESTRATOR_SIGNING_DIR", str(tmp_path / ".state/stranger"))
        records = Records()
        records.store.database.check()
        return records


def rewrite(entries, change=str, signer=None):
    """Store these in place of their run's messages, with every hash made anew."""
    chained = []
    for entry in entries:
        chained.append(entry._replace(body=change(entry.body), previous=chained[-1].hash if chained else "").sealed())
    last = chained[-1]
    with Records().store.database.writing() as connection:
        for table in (MESSAGES, PAYLOADS, SIGNATURES) if signer else (MESSAGES, PAYLOADS):
            connection.execute(delete(table))
        insert_entries(connection, chained)
        connection.execute(delete(SIGNATURES).where(SIGNATURES.c.seq > last.seq))
        connection.execute(update(RUNS).values(length=last.seq, head=last.hash, status="running"))
        if signer:
            row = {"run_id": last.run_id, "seq": last.seq, "since": 1, "signature": signer.sign(statement(last, 1))}
            connection.execute(insert(SIGNATURES), row)


def append(run, address, payload):
    entries = Records().record(run.run_id).entries
    journal = Journal(run.run_id, entries)
    journal.say(address, payload)
    rewrite(entries + journal.unsaved)


def approval(run):
    asked = run.pending[0]
    return Answer(question=asked.id, verdict="approved", digest=asked.digest, by="alice", at=datetime.now(UTC))


def state(run):
    return Records().check(run.run_id).state


@pytest.mark.sqlite
@pytest.mark.parametrize("damage", DAMAGE)
def test_every_command_says_that_a_record_was_altered_and_shows_the_rest(cli, damage, elsewhere):
    run_id = orchestrator.run("Add them", plan=SUM).run_id
    tamper(DAMAGE[damage])
    orchestrator.run("Add again", plan=SUM)
    assert [(bool(r["altered"]), r["status"]) for r in cli("runs", "--json").json()] == [
        (False, "completed"),
        (True, "failed"),
    ]
    assert cli("runs").out.splitlines()[-1].split()[-3:] == ["ALTERED", "Add", "them"]
    shown, audited = cli("show", run_id), cli("audit", run_id)
    assert "Record: ALTERED\nRequest: Add them" in shown.out
    assert "20 + 22" in audited.out
    problem = cli("verify", run_id).err
    exported = cli("export", run_id, "run.jsonl")
    assert json.loads(Path("run.jsonl").read_text().splitlines()[0])["altered"] in problem
    elsewhere()
    results = [shown, audited, exported, cli("verify", "run.jsonl"), cli("show", "run.jsonl")]
    assert {(each.status, each.err) for each in results} == {(1, problem)}


def test_an_export_verifies_with_the_public_key_alone(cli, monkeypatch, tmp_path, elsewhere, stranger):
    run = orchestrator.run("Add", plan=SUM)
    key = cli("public-key").out.strip()
    assert f"signed by {key}" in cli("verify", run.run_id).out
    assert (cli("export", run.run_id, "run.jsonl").status, "Record: signed" in cli("show", run.run_id).out) == (0, True)
    rewrite(Records().record(run.run_id).entries, lambda body: body.replace("42", "43"), stranger.store.keys)
    stranger.export(run.run_id, "forged.jsonl")
    header, *lines = Path("run.jsonl").read_text().splitlines()
    Path("bare.jsonl").write_text("\n".join([json.dumps(json.loads(header) | {"signatures": []}), *lines]))
    elsewhere()
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "none")
    files = ("run.jsonl", "forged.jsonl", "bare.jsonl")
    assert [cli("verify", file, "--public-key", key).status for file in files] == [0, 1, 1]
    assert [Records().check(file).state for file in files] == ["unknown key", "unknown key", "unsigned"]
    assert cli("verify", "run.jsonl", "--public-key", "abc").status == 2
    assert not (tmp_path / ".state/other").exists()


async def test_each_pause_end_and_erasure_is_signed(desk, waiting, tmp_path):
    run, states = waiting, [state(waiting)]
    while run.pending:
        run = await desk.approve(run.pending[0].id)
        states.append(state(run))
    desk.records.erase(run.run_id)
    record = desk.records.record(run.run_id)
    assert [record.entries[each.seq - 1].kind for each in record.signatures] == ["pause", "pause", "result", "erasure"]
    assert {*states, state(run)} == {"signed"}
    assert (tmp_path / ".state/signing/key").stat().st_mode & 0o077 == 0
    desk.records.prune(timedelta(0))
    assert list(tmp_path.glob(".state/signing/heads/*/*")) == []


def test_a_recomputed_chain_shows_even_where_no_head_is_remembered(elsewhere):
    run = orchestrator.run("Add", plan=SUM)
    rewrite(Records().record(run.run_id).entries, lambda body: body.replace("42", "43"))
    elsewhere()
    assert "recomputed" in Records().get(run.run_id).altered


def test_a_chain_signed_anew_with_another_key_shows(stranger):
    run = orchestrator.run("Add", plan=SUM)
    rewrite(Records().record(run.run_id).entries, lambda body: body.replace("42", "43"), stranger.store.keys)
    assert state(run) == "altered"


async def test_a_run_cut_back_to_a_signed_pause_shows_also_in_a_copy_and_pays_no_more(desk, waiting, paid, tmp_path):
    before = Records().record(waiting.run_id).entries
    await desk.approve(waiting.pending[0].id)
    rewrite(before)
    with pytest.raises(Tampered, match="cut short"):
        await desk.resume(waiting.run_id)
    copy = Records(f"sqlite:///{tmp_path}/.state/copy.db")
    copy_runs(desk.records.store.database, copy.store.database)
    assert (paid, copy.check(waiting.run_id).state) == ([1], "altered")


async def test_an_appended_answer_is_not_acted_on(desk, waiting, paid):
    (asked,) = Records().messages(waiting.run_id, kind="question")
    append(waiting, asked.place.gets("answer", "person"), approval(waiting))
    with pytest.raises(Tampered, match="nobody signed"):
        await desk.resume(waiting.run_id)
    assert (paid, state(waiting)) == ([], "altered")


async def test_an_answer_put_in_the_inbox_is_not_acted_on(desk, waiting, paid):
    desk.records.store.post(waiting.run_id, waiting.pending[0].id, approval(waiting))
    tamper("UPDATE orchestrator_inbox SET signature = NULL")
    with pytest.raises(Tampered, match="nobody signed"):
        await desk.resume(waiting.run_id)
    assert paid == []


async def test_signatures_by_another_key_do_not_let_an_unsigned_answer_in(desk, waiting, paid, stranger):
    rewrite(Records().record(waiting.run_id).entries, signer=stranger.store.keys)
    desk.records.store.post(waiting.run_id, waiting.pending[0].id, approval(waiting))
    tamper("UPDATE orchestrator_inbox SET signature = NULL")
    with pytest.raises(Tampered, match="nobody signed"):
        await desk.resume(waiting.run_id)
    assert paid == []


@pytest.mark.parametrize("change", [{"params": {"amount": 900}}, {"by": "bob"}], ids=str)
async def test_a_signed_answer_does_not_vouch_for_a_changed_copy(desk, waiting, paid, change):
    (asked,), given = Records().messages(waiting.run_id, kind="question"), approval(waiting)
    desk.records.store.post(waiting.run_id, given.question, given)
    append(waiting, asked.place.gets("answer", "person"), given.model_copy(update=change))
    with pytest.raises(Tampered, match="nobody signed"):
        await desk.resume(waiting.run_id)
    assert paid == []


async def test_an_answer_that_lost_a_secret_as_it_was_chained_still_counts(desk, waiting, paid):
    (asked,), given = Records().messages(waiting.run_id, kind="question"), approval(waiting)
    desk.records.store.post(waiting.run_id, given.question, given.model_copy(update={"comment": "[1] is hunter2-key"}))
    append(waiting, asked.place.gets("answer", "person"), given.model_copy(update={"comment": "[1] is [secret]"}))
    await desk.resume(waiting.run_id)
    assert paid == [1]


async def test_another_keys_answer_counts_once_that_key_is_trusted(desk, waiting, paid, elsewhere, tmp_path):
    elsewhere()
    Records().store.post(waiting.run_id, waiting.pending[0].id, approval(waiting))
    with pytest.raises(InputError, match="unknown key"):
        await desk.resume(waiting.run_id)
    assert paid == []
    (tmp_path / ".state/signing/trusted").write_text(Keys().public)
    await desk.resume(waiting.run_id)
    assert paid == [1]


async def test_a_resume_does_not_vouch_for_an_unsigned_tail(desk, waiting):
    append(waiting, Address("notice/x", "engine", "user"), Notice(text="As an interrupted process leaves it."))
    seq = Records().record(waiting.run_id).length
    assert state(waiting) == "partly signed"
    await desk.approve(waiting.pending[0].id)
    found = Records().check(waiting.run_id, public_keys=[Keys().public])
    assert (found.verified, found.state, f"messages {seq} to {seq}" in found.note) == (True, "partly signed", True)


def test_an_erasure_cannot_be_made_up_to_hide_a_payload():
    run = orchestrator.run("Add", plan=SUM)
    append(run, Address("erasure", "person", "engine"), Erasure(status="completed", by="x", at=datetime.now(UTC)))
    tamper("DELETE FROM orchestrator_payloads WHERE seq = 2")
    assert "lacks its signature" in Records().get(run.run_id).altered


async def test_a_run_goes_on_after_its_key_was_lost_and_says_whose_it_was(tmp_path):
    run = orchestrator.run("Go", plan=plan(direct("a", "write_report", name="a", text="b")))
    old = Keys().public
    shutil.rmtree(tmp_path / ".state/signing")
    async with Orchestrator() as desk:
        assert (await desk.approve(run.pending[0].id)).status == "completed"
    assert Records().check(run.run_id).note == f"It is signed by an unknown key: {old}."


def test_with_nowhere_to_keep_a_key_a_run_is_unsigned_and_says_so(cli, elsewhere, write):
    signed = orchestrator.run("Go", plan=plan(direct("a", "write_report", name="a", text="b")))
    write(".state/file", "")
    elsewhere("file/signing")
    run = orchestrator.run("Add", plan=SUM)
    assert (run.status, state(run), "ORCHESTRATOR_SIGNING_DIR" in run.notices[0]) == ("completed", "unsigned", True)
    for refused in (cli("public-key"), cli("approve", signed.pending[0].id)):
        assert (refused.status, "ORCHESTRATOR_SIGNING_DIR" in refused.err) == (2, True)
    assert Records().get(signed.run_id).pending == signed.pending


def test_a_record_of_an_earlier_release_is_unsigned(cli):
    checked = cli("verify", Path(__file__).with_name("fixtures") / "8b17356/guided.jsonl")
    assert (checked.status, "not signed" in checked.out) == (0, True)


@pytest.mark.parametrize("change", [{"length": float("inf")}, {"run_id": 5}], ids=str)
def test_an_export_with_a_damaged_header_is_refused(cli, change):
    cli("export", orchestrator.run("Add", plan=SUM).run_id, "run.jsonl")
    header, *lines = Path("run.jsonl").read_text().splitlines()
    Path("run.jsonl").write_text("\n".join([json.dumps(json.loads(header) | change), *lines]))
    shown = cli("show", "run.jsonl")
    assert (shown.status, "is not a file that" in shown.err) == (2, True)


def test_a_signature_covers_only_messages_that_exist(cli):
    record = Records().record(orchestrator.run("Add", plan=SUM).run_id)
    signature = Keys().sign(statement(record.entries[-1], -5))
    with Records().store.database.writing() as connection:
        connection.execute(update(SIGNATURES).values(since=-5, signature=signature))
    assert state(record) == "altered"


def test_why_names_the_fault_where_a_key_was_altered(cli):
    run_id = orchestrator.run("Add", plan=SUM).run_id
    tamper("UPDATE orchestrator_messages SET key = 'x' WHERE kind = 'task_result'")
    told = cli("why", run_id)
    assert (told.status, "42" in told.out, told.err) == (1, True, cli("verify", run_id).err)


async def test_show_agrees_with_the_list_about_an_unreadable_answer(desk, waiting, cli):
    desk.records.store.post(waiting.run_id, waiting.pending[0].id, approval(waiting))
    tamper("UPDATE orchestrator_inbox SET body = '{'")
    shown, (listed,) = cli("show", waiting.run_id, "--json"), cli("runs", "--json").json()
    assert (shown.status, shown.json()["altered"]) == (1, listed["altered"])
    assert "Record: ALTERED" in cli("show", waiting.run_id).out


def test_those_who_start_together_share_one_key():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: Keys().public, range(8)))) == 1


def test_reading_an_empty_journal_does_not_load_cryptography():
    code = "import sys, orchestrator.cli; orchestrator.Records().runs(); sys.exit('cryptography' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
