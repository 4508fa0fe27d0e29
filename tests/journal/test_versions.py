"""Records outlive the code: what one version writes, another reads and goes on with."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import count

import pytest

import orchestrator
import orchestrator_agents
from orchestrator import Context, InputError, Orchestrator, Records, capability
from orchestrator.engine.version import VERSION
from orchestrator.journal.codec import Codec
from orchestrator.journal.exports import export_lines
from orchestrator.journal.journal import Journal
from orchestrator.journal.tables import INBOX
from orchestrator.runs.answers import Response
from orchestrator_contracts.messages import PAYLOADS
from tests import payroll
from tests.loopback import in_turn
from tests.script import call, direct, finish, plan, task, text_of

PAYING = plan(task("t", "assistant", "Pay"))


class Crash(Exception):
    pass


@pytest.fixture
def paid():
    return []


@pytest.fixture
async def desk(paid, shop):
    @capability(effect="write")
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    @capability(effect="idempotent")
    def book(context: Context) -> str:
        paid.append(context.idempotency_key)
        if len(paid) < 4:
            raise ConnectionError
        return "booked"

    async with Orchestrator(shop, capabilities=[pay, book]) as orchestrator:
        yield orchestrator


@pytest.fixture
def become(monkeypatch):
    def become(version):
        for module in ("runs.runner", "engine.upgrades", "engine.replay"):
            monkeypatch.setattr(f"orchestrator.{module}.VERSION", version)

    return become


@contextmanager
def storing(kind, change):
    """Meanwhile payloads of this kind are stored as `change` leaves them, as by a version with other contracts."""
    encode, read, unchanged = Codec.encode, Codec.payload, {}

    def changed(codec, payload):
        body = encode(codec, payload)
        if kind != payload.KIND:
            return body
        change(data := json.loads(body))
        unchanged[json.dumps(data)] = body
        return json.dumps(data)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Codec, "encode", changed)
        patch.setattr(Codec, "payload", lambda codec, kind, body: read(codec, kind, unchanged.get(body, body)))
        yield


@pytest.mark.parametrize(
    ("kind", "add"),
    [
        ("classification", lambda data: data["guides"].update(pay={"notes": "", "retired": 1})),
        ("request", lambda data: data["models"]["default"][0].update(retired=1)),
        ("prompt", lambda data: data["turns"][0].update(retired=1)),
        ("plan", lambda data: data["tasks"][0].update(retired=1)),
        ("question", lambda data: data.update(retired=1)),
    ],
    ids=["a guide", "a model's settings", "a prompt", "a plan", "a question"],
)
async def test_a_field_that_was_removed_is_ignored_and_still_shown(desk, model, become, paid, kind, add):
    model(handler=in_turn(call("pay", amount=5), finish("Paid.")))
    with storing(kind, add):
        run = await desk.run("Go", plan=PAYING)
    become("next")
    assert (desk.records.verify(run.run_id), desk.records.inbox()) == (run.head, run.pending)
    assert isinstance(desk.records.messages(run.run_id, kind=kind)[0].payload, PAYLOADS[kind])
    assert ((await desk.approve(run.pending[0].id)).status, paid) == ("completed", [5])


def test_audit_shows_removed_fields_and_kinds_as_they_were_stored(model, cli, monkeypatch):
    model(goals={"Add": [finish("Done.")]})
    with storing("prompt", lambda data: data["turns"][0].update(retired=1)):
        run = orchestrator.run("Go", plan=plan(task("t", "calculator", "Add")))
    (prompt,) = Records().messages(run.run_id, kind="prompt")
    shown = cli("audit", run.run_id, "--kind", "prompt", "--jsonl").json()["payload"]
    assert shown["turns"][0] == prompt.payload.turns[0].model_dump() | {"retired": 1}
    assert shown["reply_schema"] == prompt.payload.reply_schema
    before = cli("audit", run.run_id, "--kind", "decision", "--jsonl").out
    monkeypatch.delitem(PAYLOADS, "decision")
    assert cli("audit", run.run_id, "--kind", "decision", "--jsonl").out == before
    assert ("A private thought." in cli("audit", run.run_id).out, cli("verify", run.run_id).status) == (True, 0)


async def test_a_version_that_asks_a_model_less_still_makes_the_approved_payment(desk, model, become, paid):
    endpoint = model(handler=in_turn(finish("It comes to 977."), call("pay", amount=5), finish("It comes to 977.")))
    run = await desk.run("Go", plan=PAYING)
    assert len(endpoint.requests) == 2  # the payment was decided on grounding's second ask
    become("next")
    assert ((await desk.approve(run.pending[0].id)).status, paid) == ("completed", [5])
    assert "/restart1/" in desk.records.messages(run.run_id, kind="decision")[-1].key


@pytest.mark.parametrize("version", [VERSION, "next"], ids=["same version", "next version"])
async def test_a_new_way_to_make_digests_keeps_approvals_and_the_ledger(desk, become, paid, monkeypatch, version):
    run = await desk.run("Go", plan=plan(direct("p", "pay", amount=5)))
    assert desk.records.messages(run.run_id, kind="call")[0].payload.digest == run.pending[0].digest
    become(version)
    monkeypatch.setattr("orchestrator.engine.ledger.digest", lambda value: f"new {value}")
    assert ((await desk.approve(run.pending[0].id)).status, paid) == ("completed", [5])
    assert "already made" in (await desk.fork(run.run_id)).pending[0].text


async def test_a_run_that_is_upgraded_again_and_again_keeps_all_that_was_said_and_done(desk, model, become, paid):
    ask, pay_5, pay_6 = call("clarify", question="How much?"), call("pay", amount=5), call("pay", amount=6)
    endpoint = model(handler=in_turn(ask, pay_5, pay_5, pay_6, ask, pay_5, pay_6, finish("Paid.")))
    run = await desk.run("Go", plan=PAYING)
    become("second")
    run = await desk.answer(run.pending[0].id, "Five, then six")
    become("third")
    run = await desk.approve(run.pending[0].id)
    become(VERSION)
    run = await desk.approve(run.pending[0].id)
    assert (run.status, paid, "Five, then six" in text_of(endpoint.requests[4])) == ("completed", [5, 6], True)
    replayed = await desk.replay(run.run_id)
    assert (replayed.divergence, replayed.versions) == (None, [VERSION, "second", "third", VERSION])


async def test_an_upgrade_after_any_message_repeats_no_write(model, become, tmp_path, monkeypatch):
    def crashing(journal, address, payload):
        if len(journal.messages) == length:
            raise Crash
        return append(journal, address, payload)

    model(handler=payroll.script())
    append, unknown = Journal._append, 0
    for length in count(1):
        folder, seen = tmp_path / f"crash{length}", []
        become("earlier")
        with monkeypatch.context() as patch, suppress(Crash):
            patch.setattr(Journal, "_append", crashing)
            async with Orchestrator(config=payroll.set_up(folder), watch=seen.append) as desk:
                await payroll.settle(desk, (await desk.run(payroll.REQUEST)).run_id, folder)
            break
        become(VERSION)
        async with Orchestrator() as desk:
            run, asked = await payroll.settle(desk, seen[0].run_id, folder)
            payroll.check(run, folder)
            assert (await desk.replay(run.run_id)).divergence is None
        unknown += asked
    assert (length > 40, unknown > 0) == (True, True)


async def test_an_idempotent_call_keeps_its_key(desk, become, paid):
    run = await desk.run("Go", plan=plan(direct("b", "book")))
    become("next")
    assert ((await desk.approve(run.pending[0].id)).status, len(paid), len(set(paid))) == ("completed", 4, 1)


async def test_an_answer_to_a_task_that_could_not_go_on_is_reported(desk, become, paid, monkeypatch):
    def unresolvable(*arguments):
        raise orchestrator.CapabilityError("No longer understood.")

    run = await desk.run("Go", plan=plan(direct("a", "pay", amount=1), direct("b", "pay", amount=2)))
    become("next")
    monkeypatch.setattr("orchestrator.engine.tasks.interpolate", unresolvable)
    for question in run.pending:
        run = await desk.approve(question.id)
    assert (paid, "was not made" in str(run.notices), "was not used" in str(run.notices)) == ([], True, True)


async def test_a_call_that_cannot_be_understood_is_shown_and_never_acted_on(desk, paid):
    with storing("call", lambda data: data.update(effect="irreversible")):
        run = await desk.run("Go", plan=plan(direct("p", "pay", amount=5)))
    assert desk.records.verify(run.run_id) == run.head
    assert desk.records.messages(run.run_id, kind="call")[0].payload.effect == "irreversible"
    with pytest.raises(InputError, match="another version"):
        await desk.approve(run.pending[0].id)
    assert paid == []


async def test_inbox_rows_and_exports_may_hold_more_than_is_known(desk, paid, write):
    run = await desk.run("Go", plan=plan(direct("p", "pay", amount=5)))
    await desk._runner.respond(Response([run.pending[0].id], "approved"))
    with desk.records.store.database.writing() as connection:
        name, body = connection.exec_driver_sql("SELECT id, body FROM orchestrator_inbox").one()
        connection.execute(INBOX.delete())
        for item, kind, text in ((name, "answer", '{"retired":1,' + body[1:]), ("n", "nudge", "{}")):
            signature = desk.records.store.keys.sign(f"orchestrator-inbox/1 {run.run_id} {item} {text}")
            connection.execute(INBOX.insert().values((run.run_id, item, kind, text, signature)))
    run = await desk.resume(run.run_id)
    lines = export_lines(desk.records.record(run.run_id))
    path = write("run.jsonl", "\n".join(json.dumps(json.loads(line) | {"later": 1}) for line in lines))
    assert (run.status, paid, desk.records.verify(path)) == ("completed", [5], run.head)


async def test_what_a_user_gives_is_still_checked_strictly(desk):
    with pytest.raises(InputError, match="retired"):
        await desk.run("Go", plan=plan(task("t", "assistant", "Pay", retired=1)))


def test_the_version_follows_the_prompts_and_not_where_they_lie(tmp_path):
    def version_of_copy():
        code = "from orchestrator.engine.version import VERSION; print(VERSION)"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()

    copy = shutil.copytree(orchestrator_agents.__path__[0], tmp_path / "orchestrator_agents")
    assert version_of_copy() == VERSION
    with next(copy.rglob("*.jinja")).open("a") as prompt:
        prompt.write("Be brief.")
    assert version_of_copy() != VERSION
