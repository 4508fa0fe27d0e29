"""Approvals, clarifications and reviews."""

import asyncio
import threading
from typing import Annotated

import anyio
import pytest
from pydantic import AfterValidator, Field

from orchestrator import CapabilityError, Context, InputError, Orchestrator, Specialist, capability
from tests.script import call, direct, finish, plan, task, text_of


@pytest.fixture
def paid():
    return []


@pytest.fixture
async def desk(paid, shop):
    @capability(effect="write")
    def pay(amount: Annotated[int, Field(title="Amount in euros")]) -> str:
        paid.append(amount)
        return "paid"

    @capability(effect="write", approval=False, timeout=0.2)
    def post(mode: str) -> str:
        paid.append(mode)
        if mode == "slow":
            threading.Event().wait(2)
        if mode != "fine":
            raise (CapabilityError if mode == "refused" else ConnectionError)("No.")
        return "posted"

    @capability(effect="idempotent")
    def flaky(context: Context) -> str:
        paid.append(context.idempotency_key)
        if len(paid) < 2:
            raise ConnectionError
        return "set"

    async with Orchestrator(shop, capabilities=[pay, post, flaky], user="maria") as orchestrator:
        yield orchestrator


async def test_a_write_waits_while_other_branches_go_on(desk, paid):
    tasks = [direct("p", "pay", amount="5"), direct("after", "calculate", "p", expression="1 + 1")]
    run = await desk.run("Go", plan=plan(*tasks, direct("other", "calculate", expression="2 + 2")))
    (question,) = run.pending
    assert (run.status, [t.status for t in run.tasks], paid) == ("waiting", ["waiting", "pending", "completed"], [])
    assert (question.kind, question.task, question.action, question.params) == ("approval", "p", "pay", {"amount": 5})
    assert desk.records.inbox() == [question]
    assert await desk.resume(run.run_id) == run
    run = await desk.approve(question.id)
    assert (run.status, paid, desk.records.inbox()) == ("completed", [5], [])
    answer = desk.records.messages(run.run_id, kind="answer")[0].payload
    assert (answer.by, answer.digest, answer.at > run.created) == ("maria", question.digest, True)


async def test_parallel_approvals_keep_their_own_answers(desk, paid):
    run = await desk.run("Go", plan=plan(direct("a", "pay", amount=1), direct("b", "pay", amount=2)))
    first, second = sorted(run.pending, key=lambda question: question.task)
    assert (await desk.approve(second.id)).pending == [first]
    for wrong in (
        desk.approve(second.id),
        desk.deny(second.id),
        desk.answer(first.id, "yes"),
        desk.approve(run.run_id),
        desk.approve(""),
    ):
        with pytest.raises(InputError):
            await wrong
    run = await desk.deny(first.id, "Too soon.")
    assert (run.status, paid, run.tasks[0].error) == ("partial", [2], "Denied by maria: Too soon.")


async def test_an_answer_reaches_a_run_that_another_owner_is_driving(paid):
    asked, released = anyio.Event(), anyio.Event()

    @capability(timeout=20)
    async def busy():
        await released.wait()

    @capability(effect="write")
    async def release():
        released.set()

    def watch(message):
        if message.kind == "question":
            asked.set()

    async with Orchestrator(capabilities=[busy, release], watch=watch) as owner, anyio.create_task_group() as group:
        group.start_soon(lambda: owner.run("Go", plan=plan(direct("a", "busy"), direct("b", "release"))))
        await asked.wait()
        async with Orchestrator() as other:
            assert (await other.approve(other.records.inbox()[0].id)).status == "completed"


async def test_an_executor_sees_a_denial_which_is_remembered_and_covers_no_other_call(desk, model, paid):
    endpoint = model(
        goals={"Pay": [call("pay", amount=900), call("pay", amount=900), call("pay", amount=90), finish("ok")]}
    )
    run = await desk.run("Go", plan=plan(task("t", "assistant", "Pay")))
    run = await desk.deny(run.pending[0].id, "One zero too many.")
    assert "One zero too many." in text_of(endpoint.requests[1])
    assert [question.params for question in run.pending] == [{"amount": 90}]
    run = await desk.approve(run.pending[0].id)
    assert (run.status, paid, len(endpoint.requests)) == ("completed", [90], 4)
    assert [effect.outcome for effect in run.effects] == ["denied", "denied", "made"]


@pytest.mark.parametrize(
    ("mode", "pending"), [("slow", ["unknown_outcome"]), ("broken", ["unknown_outcome"]), ("refused", [])]
)
async def test_only_a_clean_refusal_says_that_a_write_did_not_happen(desk, paid, mode, pending):
    run = await desk.run("Go", plan=plan(direct("a", "post", mode=mode)))
    assert ([question.kind for question in run.pending], paid) == (pending, [mode])


async def test_an_idempotent_call_is_repeated_under_its_key(desk, paid):
    run = await desk.run("Go", plan=plan(direct("a", "flaky")))
    await desk.run("Go", plan=plan(direct("a", "flaky")))
    assert (run.status, paid[0] == paid[1] != paid[2]) == ("completed", True)


@pytest.mark.parametrize(("respond", "times"), [("deny", 1), ("approve", 2)])
async def test_a_replan_asks_before_it_repeats_a_write(desk, model, paid, respond, times):
    model(
        plan(direct("a", "post", mode="fine"), direct("b", "calculate", expression="1/0")),
        plan(direct("c", "post", mode="fine")),
    )
    run = await desk.run("Go")
    assert ("already made" in run.pending[0].text, paid) == (True, ["fine"])
    run = await getattr(desk, respond)(run.pending[0].id)
    assert (run.tasks[-1].value, len(paid)) == ("posted", times)


async def test_a_model_that_repeats_a_write_needs_a_person_but_a_users_plan_does_not(desk, model, paid):
    model(goals={"Post": [call("post", mode="fine")]})
    assert ((await desk.run("Go", plan=plan(task("t", "assistant", "Post")))).status, len(paid)) == ("waiting", 1)
    twice = plan(direct("a", "post", mode="fine"), direct("b", "post", mode="fine"))
    assert ((await desk.run("Go", plan=twice)).status, len(paid)) == ("completed", 3)


async def test_a_fork_reuses_what_it_can_and_inherits_no_approval(desk, model, paid):
    endpoint = model(goals={"Name": [finish("first")], "Rate": [(finish("low"), finish("high"))]})
    tasks = plan(
        task("name", "calculator", "Name"), task("rate", "calculator", "Rate"), direct("p", "pay", "rate", amount=3)
    )
    parent = await desk.approve((await desk.run("Go", plan=tasks)).pending[0].id)
    async with Orchestrator(capabilities=desk._runner._program.given, model="other") as elsewhere:
        fork = await elsewhere.fork(parent.run_id, "rate")
    assert [(t.value, t.inherited_from) for t in fork.tasks[:2]] == [("first", parent.run_id), ("high", None)]
    assert ([body["model"] for body in endpoint.requests[2:]], fork.status, paid) == (["other"], "waiting", [3])
    assert desk.records.messages(fork.run_id)[0].payload.fork.head == parent.head == desk.records.verify(parent.run_id)
    assert ((await desk.deny(fork.pending[0].id)).tasks[2].value, paid) == ("paid", [3])
    assert (await desk.replay(fork.run_id)).divergence is None
    assert "already made" in (await desk.fork(fork.run_id)).pending[0].text


async def test_a_question_expires(write, paid):
    write("orchestrator.toml", "limits.question_seconds = 0.001")
    async with Orchestrator() as desk:
        run = await desk.run("Go", plan=plan(direct("a", "write_report", name="a", text="b")))
        await anyio.sleep(0.01)
        with pytest.raises(InputError, match="expired"):
            await desk.approve(run.pending[0].id)
        run = await desk.resume(run.run_id)
        assert (run.status, "expired" in run.answer, (await desk.replay(run.run_id)).divergence) == (
            "failed",
            True,
            None,
        )


async def test_cancelling_a_waiting_run_closes_its_questions(desk, paid):
    waiting = await desk.run("Go", plan=plan(direct("a", "pay", amount=1)))
    run = await desk.cancel(waiting.run_id)
    with pytest.raises(InputError, match="cancelled"):
        await desk.approve(waiting.pending[0].id)
    assert (run.status, run.pending, desk.records.inbox(), paid) == ("cancelled", [], [], [])
    assert (await desk.replay(run.run_id)).divergence is None


async def test_the_planner_and_an_executor_can_ask(desk, model):
    steps = [call("clarify", question="By what factor?"), call("calculate", expression="21 * 3"), finish(63)]
    endpoint = model(
        {"tasks": [], "question": "Which number?"}, plan(task("t", "calculator", "Multiply")), goals={"Multiply": steps}
    )
    run = await desk.run("Multiply my number")
    assert [(q.kind, q.task, q.text) for q in run.pending] == [("clarification", None, "Which number?")]
    with pytest.raises(InputError, match="answer it"):
        await desk.approve(run.pending[0].id)
    run = await desk.answer(run.pending[0].id, "21")
    assert [(q.task, q.text) for q in run.pending] == [("t", "By what factor?")]
    run = await desk.answer(run.pending[0].id, "3")
    assert (run.tasks[0].value, run.tasks[0].grounded, len(endpoint.requests)) == (63, True, 5)
    assert (await desk.replay(run.run_id)).divergence is None


async def test_code_asks_for_a_missing_param_by_its_label(desk, model):
    model(goals={"Pay": [call("pay"), call("pay"), call("pay", amount=7)]})
    run = await desk.run("Go", plan=plan(task("t", "assistant", "Pay")))
    assert (run.pending[0].kind, "Amount in euros" in run.pending[0].text) == ("clarification", True)
    assert (await desk.answer(run.pending[0].id, "7")).pending[0].params == {"amount": 7}


@pytest.mark.parametrize(
    ("question", "status"), [("What is the restocking fee?", "completed"), ("Which colour do you like?", "waiting")]
)
async def test_an_executor_looks_for_evidence_before_it_asks(desk, model, question, status):
    model(goals={"Find it": [call("clarify", question=question), finish("4.50")]})
    assert (await desk.run("Go", plan=plan(task("t", "researcher", "Find it")))).status == status


@pytest.mark.parametrize("supplied", [True, False])
async def test_a_result_that_keeps_failing_validation_goes_to_review(model, write, supplied):
    write("orchestrator.toml", 'specialists = ["grader.md"]')
    output = "{type: object, properties: {grade: {type: integer}}, required: [grade]}"
    write("grader.md", f"---\ndescription: Grades.\ncapabilities: []\noutput: {output}\n---\n")
    endpoint = model(goals={"Grade": [finish({"grade": "fine"})]})
    async with Orchestrator() as desk:
        run = await desk.run(
            "Go", plan=plan(task("g", "grader", "Grade"), direct("next", "calculate", expression="${g.grade} + 1"))
        )
        (question,) = desk.records.inbox()
        assert (question.kind, question.draft, len(endpoint.requests), run.tasks[1].status) == (
            "review",
            {"grade": "fine"},
            3,
            "pending",
        )
        with pytest.raises(InputError, match="stays open"):
            await desk.answer(question.id, '{"grade": "good"}')
        run = await (desk.answer(question.id, '{"grade": 4}') if supplied else desk.deny(question.id))
    assert [t.value or t.status for t in run.tasks] == ([{"grade": 4}, 5] if supplied else ["failed", "skipped"])


async def test_resume_survives_edits_and_says_that_a_file_changed(model, write, monkeypatch):
    folder = write("data/sales.csv", "amount\n1\n").parent
    write("orchestrator.toml", 'specialists = ["team"]')
    write("team/clerk.md", "---\ndescription: Files things.\ncapabilities: [write_report]\n---\nBe brief.")
    endpoint = model(
        plan(task("t", "clerk", "File")), goals={"File": [call("write_report", name="a", text="b"), finish("Filed.")]}
    )
    async with Orchestrator(folder) as desk:
        run = await desk.run("Go")
    write("team/clerk.md", "---\ndescription: Files things.\ncapabilities: [write_report]\n---\nBe thorough.")
    write("team/new.md", "---\ndescription: New here.\ncapabilities: [sql]\n---\n")
    write("data/sales.csv", "amount\n1\n2\n")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("ORCHESTRATOR_MODEL")
    async with Orchestrator() as desk:
        run = await desk.approve(run.pending[0].id)
        divergence = (await desk.replay(run.run_id)).divergence
    assert (run.status, len(endpoint.requests), (folder.parent / "reports/a.md").read_text()) == ("completed", 3, "b")
    assert ["changed" in notice and "sales.csv" in notice for notice in run.notices] == [True]
    assert '+   "instructions": "Be thorough."' in divergence.detail


async def test_a_begun_task_keeps_a_capability_that_a_new_specialist_lists(model, paid):
    @capability
    def pay() -> str:
        paid.append(1)
        return "paid"

    model(goals={"Pay": [call("clarify", question="Now?"), call("pay"), finish("Paid.")]})
    async with Orchestrator(capabilities=[pay]) as desk:
        run = await desk.run("Go", plan=plan(task("t", "assistant", "Pay")))
    async with Orchestrator(specialists=[Specialist("bursar", description="Pays.", capabilities=[pay])]) as desk:
        run = await desk.answer(run.pending[0].id, "Yes.")
    assert (run.status, paid) == ("completed", [1])


async def test_a_validator_that_changes_a_value_runs_once():
    @capability(effect="write")
    def pay(cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]) -> int:
        return cents

    async with Orchestrator(capabilities=[pay]) as desk:
        (question,) = (await desk.run("Go", plan=plan(direct("a", "pay", cents=5)))).pending
        assert (question.params, (await desk.approve(question.id)).tasks[0].value) == ({"cents": 5}, 500)


async def test_a_fork_knows_what_its_siblings_did_even_when_they_are_erased(desk, model, paid):
    model(goals={"Check": [(call("give_up", reason="No."), finish("ok"))]})
    failed = await desk.run("Go", plan=plan(task("a", "calculator", "Check"), direct("b", "post", "a", mode="fine")))
    first, second = await desk.fork(failed.run_id), await desk.fork(failed.run_id)
    assert (first.status, second.status, paid) == ("completed", "waiting", ["fine"])
    with pytest.raises(InputError, match="not ended"):
        await desk.fork(second.run_id)
    desk.records.erase(first.run_id)
    assert "erased" in (await desk.fork(failed.run_id)).pending[0].text
    assert (await desk.cancel(second.run_id)).status == "cancelled"


async def test_a_run_keeps_its_model_after_a_pause(model):
    endpoint = model(goals={"Ask": [call("clarify", question="Which?"), finish("ok")]})
    async with Orchestrator(model="private") as desk:
        run = await desk.run("Go", plan=plan(task("t", "calculator", "Ask")))
    async with Orchestrator() as desk:
        await desk.answer(run.pending[0].id, "That one")
    assert [body["model"] for body in endpoint.requests] == ["private", "private"]


async def test_an_answer_from_a_program_without_the_capability_is_refused_and_not_stored(desk, paid):
    run = await desk.run("Go", plan=plan(direct("a", "pay", amount=1)))
    async with Orchestrator() as bare:
        with pytest.raises(InputError, match="Nothing was stored"):
            await bare.approve(run.pending[0].id)
    assert ((await desk.resume(run.run_id)).status, paid) == ("waiting", [])
    assert ((await desk.approve(run.pending[0].id)).status, paid) == ("completed", [1])
    async with Orchestrator() as bare:
        with pytest.raises(InputError, match="Pass them again"):
            await bare.fork(run.run_id)
    assert len(desk.records.runs()) == 1


@pytest.mark.parametrize("given", ["[" * 220 + "]" * 220, '"\\ud800"', "NaN"], ids=["deep", "surrogate", "nan"])
async def test_any_supplied_result_can_be_stored(desk, given):
    run = await desk.run("Go", plan=plan(direct("a", "post", mode="broken")))
    assert (await desk.answer(run.pending[0].id, given)).status == "completed"


async def test_a_cancelled_run_says_that_an_outcome_is_unknown(desk):
    run = await desk.cancel((await desk.run("Go", plan=plan(direct("a", "post", mode="broken")))).run_id)
    assert [(effect.task, effect.outcome) for effect in run.effects] == [("a", "unknown")]
    assert "Not known whether made: post (mode broken)" in run.answer


@pytest.mark.parametrize(
    ("effect", "errors"), [("write", [asyncio.CancelledError]), ("idempotent", [OSError, *[CapabilityError] * 2])]
)
async def test_an_outcome_stays_unknown(effect, errors):
    remaining = iter(errors)

    @capability(effect=effect, approval=False)
    async def send():
        raise next(remaining)

    async with Orchestrator(capabilities=[send]) as desk:
        run = await desk.run("Go", plan=plan(direct("a", "send"), direct("b", "calculate", expression="1 + 1")))
    assert ([q.kind for q in run.pending], run.tasks[1].value) == (["unknown_outcome"], 2)
