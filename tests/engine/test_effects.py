"""What a run says of its side effects, whatever its model says."""

import os
import signal

import pytest

from orchestrator import CapabilityError, Orchestrator, Records, capability
from tests.processes import start, wait_for
from tests.script import call, direct, finish, plan, task

REQUEST, CLAIM = "Pay Acme 120 euros", "Paid Acme 120 euros"
ERRAND = plan(task("t", "assistant", "${request}"))
PAY = call("pay", payee="Acme", amount=120)


@pytest.fixture
def paid():
    return []


@pytest.fixture
async def desk(paid):
    @capability(effect="write")
    def pay(payee: str, amount: float) -> str:
        if amount == 13:
            raise CapabilityError("The account is frozen.")
        if amount == 404:
            raise ConnectionError("The line dropped.")
        paid.append((payee, amount))
        return f"Payment {len(paid)}"

    @capability(effect="idempotent")
    def set_iban(supplier: str, iban: str) -> None:
        paid.append(iban)

    @capability(effect="read")
    def balance(payee: str) -> dict:
        if payee != "Acme":
            raise RuntimeError("The ledger is locked")
        return {"owed": 500, "currency": "EUR"}

    async with Orchestrator(capabilities=[pay, set_iban, balance], user="maria") as orchestrator:
        yield orchestrator


def outcomes(run):
    return [(effect.task, effect.action, effect.outcome) for effect in run.effects]


async def replays(desk, run):
    return (await desk.replay(run.run_id)).divergence is None


@pytest.mark.parametrize("before", [[], [call("balance", payee="Acme")]])
async def test_a_claim_with_no_call_is_unsupported_and_contradicted(desk, model, before):
    model(goals={"Pay": [*before, finish(CLAIM)]})
    run = await desk.run(REQUEST, plan=ERRAND)
    assert (run.effects, run.tasks[0].grounded) == ([], False)
    assert run.answer.endswith("[unsupported: 120] (No action was taken.)")


async def test_an_answer_from_a_look_up_is_not_doubted_for_repeating_the_request(desk, model):
    model(goals={"owe": [call("balance", payee="Acme"), finish("Acme is owed 500, which is over 120.")]})
    assert (await desk.run("Do we owe Acme over 120?", plan=ERRAND)).tasks[0].grounded is True


@pytest.mark.parametrize(("amount", "verb", "outcome"), [(13, "approve", "refused"), (120, "deny", "denied")])
async def test_a_claim_about_a_call_that_was_not_made_fails_its_task(desk, model, amount, verb, outcome):
    model(goals={"Pay": [call("pay", payee="Acme", amount=amount), finish(CLAIM)]})
    run = await getattr(desk, verb)((await desk.run(REQUEST, plan=ERRAND)).pending[0].id)
    assert (run.status, run.tasks[0].grounded, outcomes(run)) == ("failed", False, [("t", "pay", outcome)])
    assert (CLAIM in run.answer, f"- Not made: pay (payee Acme, amount {amount})." in run.answer) == (False, True)
    assert await replays(desk, run)


@pytest.mark.parametrize("before", [[], [call("balance", payee="Acme")]])
async def test_the_call_is_reported_and_not_the_claim(desk, model, before):
    model(goals={"Pay": [*before, call("pay", payee="Acme", amount=12), finish(CLAIM)]})
    run = await desk.approve((await desk.run(REQUEST, plan=ERRAND)).pending[0].id)
    assert run.answer == "Payment 1 [pay]\n\nActions:\n- Made: pay (payee Acme, amount 12)."
    assert (run.tasks[0].grounded, run.effects[0].approved_by, run.effects[0].result) == (False, "maria", "Payment 1")


async def test_what_a_task_also_looked_up_is_still_told(desk, model):
    model(goals={"Pay": [call("balance", payee="Acme"), PAY, finish("Acme was owed 500 before the 120.")]})
    run = await desk.approve((await desk.run(REQUEST, plan=ERRAND)).pending[0].id)
    assert run.answer.startswith("Acme was owed 500 before the 120.")
    assert run.answer.endswith("Actions:\n- Made: pay (payee Acme, amount 120).")


@pytest.mark.parametrize("then", [None, call("give_up", reason="Lost"), call("clarify", question="And now?")])
async def test_a_payment_is_reported_when_its_run_goes_wrong_and_trying_again_names_it(desk, model, paid, then):
    model(goals={"Pay": [PAY, then]})
    first = await desk.approve((await desk.run(REQUEST, plan=ERRAND, conversation="c")).pending[0].id)
    first = await desk.cancel(first.run_id) if first.pending else first
    assert (first.status in ("failed", "cancelled"), outcomes(first)) == (True, [("t", "pay", "made")])
    assert "Made: pay (payee Acme, amount 120)" in first.answer
    (question,) = (await desk.run(REQUEST, plan=ERRAND, conversation="c")).pending
    assert f"was already made (run {first.run_id}, task t)" in question.text
    second = await desk.deny(question.id)
    assert (len(paid), outcomes(second)) == (1, [("t", "pay", "denied")])
    (elsewhere,) = (await desk.run(REQUEST, plan=ERRAND, conversation="other")).pending
    assert elsewhere.repeats == []


async def test_a_repeat_in_a_conversation_asks_even_where_no_approval_is_needed(desk, paid):
    change = plan(direct("a", "set_iban", supplier="Acme", iban="DE01"))
    runs = [await desk.run("Go", plan=change, conversation="c") for _ in range(2)]
    assert ([run.status for run in runs], paid) == (["completed", "waiting"], ["DE01"])
    assert await replays(desk, await desk.approve(runs[1].pending[0].id))
    assert paid == ["DE01", "DE01"]


@pytest.mark.parametrize(
    "said", ["balance failed: RuntimeError: The ledger is locked", "The ledger is locked.", "Sorry"]
)
async def test_an_error_is_no_answer(desk, model, said):
    model(goals={"owe": [call("balance", payee="Bolt"), finish(said)]})
    run = await desk.run("What do we owe Bolt?", plan=ERRAND)
    assert (run.status, run.answer.startswith("Not answered"), "ledger is locked" in run.answer) == (
        "failed",
        True,
        True,
    )


async def test_an_idempotent_call_that_the_answer_leaves_out_is_reported(desk, model):
    steps = [call("balance", payee="Acme"), call("set_iban", supplier="Acme", iban="XX99"), finish("It is 500.")]
    model(goals={"owe": steps})
    run = await desk.run("What do we owe Acme?", plan=ERRAND)
    assert run.answer == "It is 500. [balance]\n\nActions:\n- Made: set_iban (supplier Acme, iban XX99)."


async def test_a_fork_does_not_take_an_unknown_outcome_for_a_made_call(desk):
    run = await desk.run("Go", plan=plan(direct("a", "pay", payee="Acme", amount=404)))
    run = await desk.deny((await desk.approve(run.pending[0].id)).pending[0].id)
    assert (run.status, outcomes(run)) == ("failed", [("a", "pay", "unknown")])
    (question,) = (await desk.fork(run.run_id)).pending
    assert ("may have been made" in question.text, "already" in question.text) == (True, False)
    assert (await desk.deny(question.id)).status == "failed"


async def test_each_try_of_a_write_is_reported_as_it_went(desk):
    run = await desk.run("Go", plan=plan(direct("a", "pay", payee="Acme", amount=404)))
    for _ in range(2):
        run = await desk.approve(run.pending[0].id)
    run = await desk.answer(run.pending[0].id, "Found it at the bank")
    assert [(effect.outcome, effect.result) for effect in run.effects] == [
        ("unknown", None),
        ("made", "Found it at the bank"),
    ]


@pytest.fixture
async def twins(desk, model):
    model(plan(*(direct(name, "pay", payee="Acme", amount=120) for name in "ab")))
    return (await desk.run(REQUEST)).pending


async def test_the_second_of_two_like_questions_names_the_first(desk, twins, paid):
    assert ("awaits approval (task a)" in twins[1].text, twins[0].repeats) == (True, [])
    await desk.approve(twins[0].id)
    run = await desk.deny(twins[1].id)
    assert (len(paid), outcomes(run)) == (1, [("a", "pay", "made"), ("b", "pay", "denied")])
    assert await replays(desk, run)


async def test_an_approval_does_not_cover_a_repeat_that_came_about_while_it_waited(desk, twins, paid):
    await desk.approve(twins[1].id)
    (again,) = (await desk.approve(twins[0].id)).pending
    assert (len(paid), "was already made (task b)" in again.text) == (1, True)
    run = await desk.approve(again.id)
    assert (len(paid), run.status, await replays(desk, run)) == (2, "completed", True)


async def test_a_fan_out_that_waits_shows_what_it_has_done(desk, cli):
    run = await desk.run("Go", plan=plan(direct("f", "pay", for_each=list(range(20, 38)), payee="A", amount="${item}")))
    (run,) = await desk.approve_all([question.id for question in run.pending if question.params["amount"] < 35])
    assert [item.status for item in run.tasks[0].items] == ["completed"] * 15 + ["waiting"] * 3
    assert (run.status, run.answer.count("- Made: pay")) == ("waiting", 15)
    why = cli("why", run.run_id, "f[17]").out
    assert ('"amount":37' in why, "Allow pay" in why, "amount: from the request (plan)" in why) == (True, True, True)


async def test_more_effects_than_an_answer_lists_are_counted_and_none_that_failed_is_left_out(desk):
    run = await desk.run(
        "Go", plan=plan(direct("f", "pay", for_each=list(range(220, 0, -1)), payee="A", amount="${item}"))
    )
    (run,) = await desk.approve_all([question.id for question in run.pending])
    assert ("Actions:\n- Not made: pay (payee A, amount 13)" in run.answer, "… and 20 made" in run.answer) == (
        True,
        True,
    )


def test_a_crash_never_repeats_a_function_that_names_no_effect(cli, write, tmp_path):
    write("orchestrator.toml", 'modules = ["tools.py"]')
    tools = """
        import time, pathlib, orchestrator
        @orchestrator.capability
        def send_email(to: str) -> str:
            with pathlib.Path("sent.txt").open("a") as file:
                file.write(to)
            time.sleep(60)
    """
    write("tools.py", tools)
    process = start("run", "Go", "--plan", write("plan.json", plan(direct("a", "send_email", to="ann"))))
    wait_for(lambda: (tmp_path / "sent.txt").exists() and (tmp_path / "sent.txt").read_text())
    os.kill(process.pid, signal.SIGKILL)
    process.communicate()
    run = cli("resume", Records().runs()[0].run_id, "--json").json()
    assert ([q["kind"] for q in run["pending"]], [e["outcome"] for e in run["effects"]]) == (
        ["unknown_outcome"],
        ["unknown"],
    )
    assert cli("answer", run["pending"][0]["id"], "sent").status == 0
    assert (tmp_path / "sent.txt").read_text() == "ann"


async def test_a_function_that_names_no_effect_needs_no_approval_and_is_no_action():
    @capability
    def weather() -> str:
        return "fine"

    async with Orchestrator(capabilities=[weather]) as desk:
        run = await desk.run("Go", plan=plan(direct("a", "weather"), direct("b", "weather")), conversation="c")
        again = await desk.run("Go", plan=plan(direct("a", "weather")), conversation="c")
        assert (run.effects, run.usage.capability_calls, again.status) == ([], 2, "completed")
        assert await replays(desk, run)


def test_a_specialist_added_while_a_run_waits_takes_nothing_from_it(cli, write, model, tmp_path):
    tools = """
        from orchestrator import capability
        @capability(effect="write")
        def sign() -> str: return "signed"
        @capability(effect="write", approval=False)
        def pay(payee: str, amount: int) -> str: return "paid"
    """
    write("tools.py", tools)
    write("orchestrator.toml", 'modules = ["tools.py"]')
    model(plan(direct("s", "sign"), task("t", "assistant", REQUEST, "s")), goals={"Pay": [PAY, finish(CLAIM)]})
    waiting = cli("run", REQUEST, "--json").json()
    write("payer.md", "---\ndescription: Pays.\ncapabilities: [pay, sign]\n---\n")
    write("orchestrator.toml", 'modules = ["tools.py"]\nspecialists = ["payer.md"]')
    run = cli("approve", waiting["pending"][0]["id"], "--json").json()
    assert [(effect["action"], effect["outcome"]) for effect in run["effects"]] == [("sign", "made"), ("pay", "made")]


@pytest.mark.parametrize("said", [{"result": CLAIM}, [CLAIM], {"paid": True, "amount": 120}])
async def test_a_claim_in_a_list_or_an_object_is_no_report_either(desk, model, said):
    model(goals={"Pay": [finish(said)]})
    assert (await desk.run(REQUEST, plan=ERRAND)).answer.endswith("(No action was taken.)")
    model(goals={"Pay": [call("pay", payee="Bolt", amount=120), finish(said)]})
    run = await desk.approve((await desk.run(REQUEST, plan=ERRAND)).pending[0].id)
    assert (run.answer.startswith("Payment 1 [pay]"), run.tasks[0].value) == (True, said)


async def test_a_look_up_that_failed_does_not_let_the_claim_stand(desk, model):
    model(goals={"Pay": [call("balance", payee="X"), call("pay", payee="Bolt", amount=120), finish(CLAIM)]})
    run = await desk.approve((await desk.run(REQUEST, plan=ERRAND)).pending[0].id)
    assert run.answer.startswith("Payment 1 [pay]")


async def test_a_repeat_that_was_denied_shows_the_earlier_result_and_not_the_claim(desk, model):
    model(goals={"Pay": [PAY, finish(f"{CLAIM} again")]})
    await desk.approve((await desk.run(REQUEST, plan=ERRAND, conversation="c")).pending[0].id)
    run = await desk.deny((await desk.run(REQUEST, plan=ERRAND, conversation="c")).pending[0].id)
    assert run.answer == "Payment 1 [pay]\n\nActions:\n- Not made: pay (payee Acme, amount 120). Denied by maria."
    assert await replays(desk, run)


async def test_a_fork_does_not_show_the_claim_that_its_parent_withheld(desk, model):
    model(goals={"Pay": [call("pay", payee="Bolt", amount=120), finish(CLAIM)]})
    run = await desk.run(REQUEST, plan=plan(*ERRAND["tasks"], direct("b", "balance", payee="Acme")))
    run = await desk.approve(run.pending[0].id)
    for _ in range(2):
        run = await desk.fork(run.run_id, "b")
        assert (CLAIM in run.answer, "Payment 1" in run.answer, run.effects) == (False, True, [])
