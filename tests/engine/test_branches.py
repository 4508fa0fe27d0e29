"""Conditions, and fan-outs of which some items fail."""

import pytest

from orchestrator import CapabilityError, InputError, Orchestrator, capability
from tests.script import call, direct, finish, kind_of, plan, task, text_of

DAYS = {1: 9, 2: 0, 4: 7}
LATE, ON_TIME = "${look.days} > 5 and ${look.carrier} != 'DHL'", "not (${look.days} > 5)"


@pytest.fixture
def done():
    return []


@pytest.fixture
async def desk(done, model):
    @capability
    def shipment(order: int) -> dict:
        if order not in DAYS:
            raise CapabilityError(f"No shipment for order {order}")
        return {"order": order, "days": DAYS[order], "carrier": "UPS"}

    @capability
    def archive(order: int) -> dict:
        return {"order": order, "days": 30}

    @capability(effect="write")
    def refund(order: int) -> str:
        done.append(f"refund {order}")
        return "refunded"

    @capability(effect="write", approval=False)
    def note(text: str) -> str:
        done.append(text)
        return text

    model()
    async with Orchestrator(capabilities=[shipment, archive, refund, note]) as orchestrator:
        yield orchestrator
        for run in orchestrator.records.runs():
            assert (await orchestrator.replay(run.run_id)).divergence is None


def when(condition, entry):
    return entry | {"when": condition}


def statuses(run):
    return {each.id: each.status for each in run.tasks}


def either(order):
    return plan(
        direct("look", "shipment", order=order),
        when(LATE, direct("late", "refund", order=order)),
        when(ON_TIME, direct("fine", "note", text="sorry")),
        direct("books", "note", "look", "late", text="booked"),
        direct("log", "note", text="log ${late|fine}"),
        direct("after", "note", "log", "late", text="after"),
    )


async def test_a_branch_not_taken_is_no_gap_and_a_task_follows_the_one_that_ran(desk, done):
    run = await desk.run("Go", plan=either(2))
    assert (run.status, run.gaps, done) == ("completed", [], ["sorry", "log sorry"])
    assert [name for name, status in statuses(run).items() if status == "skipped"] == ["late", "books", "after"]


async def test_a_branch_waits_resumes_and_forks(desk, done):
    run = await desk.run("Go", plan=either(1))
    assert (run.status, statuses(run)["fine"], done) == ("waiting", "skipped", [])
    run = await desk.approve(run.pending[0].id)
    assert (run.status, sorted(done)) == ("completed", ["after", "booked", "log refunded", "refund 1"])
    fork = await desk.fork(run.run_id, "fine")
    assert (statuses(fork)["fine"], fork.tasks[1].inherited_from, len(done)) == ("skipped", run.run_id, 4)


async def test_a_condition_whose_input_failed_takes_neither_branch(desk, done):
    run = await desk.run("Go", plan=either(3))
    assert (run.status, len(run.gaps), done) == ("failed", 6, [])


async def test_a_condition_on_a_sentence_takes_neither_branch(desk, done, model):
    model(goals={"How late": [finish("Order 9 is on time.")]})
    branches = [
        when(text, direct(name, "note", text=name)) for name, text in (("a", "${t} > 5"), ("b", "not ${t} > 5"))
    ]
    run = await desk.run("Order 9", plan=plan(task("t", "calculator", "How late?"), *branches))
    assert (run.status, done, "can't be compared" in run.tasks[1].error) == ("partial", [], True)


async def test_a_reference_to_a_branch_not_taken_is_a_gap_if_the_other_ran(desk):
    tasks = [*either(2)["tasks"][:3], direct("log", "note", text="${late} ${fine}")]
    run = await desk.run("Go", plan=plan(*tasks))
    assert (run.status, "${A|B}" in run.tasks[3].error) == ("partial", True)


async def test_bad_conditions_are_refused_with_the_graphs_other_errors(desk):
    tasks = [when("__import__('os')", direct("a", "note")), when("${nobody} > 1", direct("b", "nothing"))]
    with pytest.raises(InputError, match=r"'a' has a bad condition.*unknown id 'nobody'.*unknown capability"):
        await desk.run("Go", plan=plan(*tasks))


async def test_a_condition_picks_items_and_a_failed_item_holds_back_only_its_followers(desk, done):
    tasks = plan(
        direct("look", "shipment", for_each=[1, 2, 3, 4], order="${item}"),
        when("${item.days} > 5", direct("tell", "note", for_each="${look}", text="late ${item.order}")),
        direct("again", "note", for_each="${tell}", text="${item}!"),
        direct("all", "note", "look", text="all looked up"),
    )
    run = await desk.run("Go", plan=tasks)
    assert (run.status, sorted(done)) == ("partial", ["late 1", "late 1!", "late 4", "late 4!"])
    assert [(item.status, item.cause, item.item) for item in run.tasks[1].items[1:3]] == [
        ("skipped", "branch", {"order": 2, "days": 0, "carrier": "UPS"}),
        ("skipped", "need", 3),
    ]
    assert (run.tasks[1].value, statuses(run)["all"]) == (["late 1", "late 4"], "skipped")


async def test_a_fan_out_of_which_no_item_meets_the_condition_is_no_gap(desk, done):
    picky = when("${item} > 5", direct("tell", "note", for_each=[1, 2], text="${item}"))
    run = await desk.run("Go", plan=plan(picky, direct("none", "note", for_each=[], text="${item}")))
    assert (run.status, statuses(run), done) == ("completed", {"tell": "skipped", "none": "completed"}, [])


async def test_a_specialist_is_given_the_items_that_completed_and_has_a_gap(desk, model):
    endpoint = model(goals={"Sum up": [finish("Two are late.")]})
    looks = direct("look", "shipment", for_each=[1, 3, 4], order="${item}")
    run = await desk.run("Go", plan=plan(looks, task("sum", "assistant", "Sum up", "look")))
    assert (run.status, run.tasks[1].value, bool(run.tasks[1].cut)) == ("partial", "Two are late.", True)
    assert "1 of 3 items did not complete" in text_of(endpoint.requests[0])


@pytest.mark.parametrize("replaces", [["look"], ["look[2]"], None])
async def test_a_replan_keeps_the_items_that_completed(desk, model, replaces):
    first = plan(direct("look", "shipment", for_each=[1, 2, 3, 4], order="${item}"))
    rest = direct("each", "note", for_each="${look}", text="saw ${item.order}")
    endpoint = model(first, plan(direct("old", "archive", order=3), rest) | {"replaces": replaces})
    run = await desk.run("How late are orders 1, 2, 3 and 4?")
    assert "look[2] failed, for the item 3: No shipment for order 3" in text_of(endpoint.requests[-1])
    assert (run.status, run.gaps, [each["days"] for each in run.tasks[0].value]) == ("completed", [], [9, 0, 7])
    assert (run.tasks[2].value, all(str(days) in run.answer for days in (9, 7, 30))) == (
        ["saw 1", "saw 2", "saw 4"],
        True,
    )


@pytest.mark.parametrize("replaces", [["look"], None])
async def test_a_replan_that_passes_an_item_over_leaves_its_gap(desk, model, replaces):
    first = plan(direct("look", "shipment", for_each=[1, 3, 4, 5], order="${item}"))
    model(first, plan(direct("old", "archive", order=5)) | {"replaces": replaces})
    run = await desk.run("How late are orders 1, 3, 4 and 5?")
    assert (run.status, "order 3" in " ".join(run.gaps), len(run.tasks[0].value)) == ("partial", True, 2)


async def test_a_replan_is_told_what_people_have_answered(desk, model):
    goals = {"Find": [call("clarify", question="Which depot?"), call("give_up", reason="No luck")]}
    plans = [
        {"question": "Which ledger?"},
        plan(task("t", "assistant", "Find it")),
        plan(direct("u", "archive", order=1)),
    ]
    endpoint = model(*plans, goals=goals)
    run = await desk.answer((await desk.run("Look it up")).pending[0].id, "The green one")
    assert (await desk.answer(run.pending[0].id, "Leeds")).status == "completed"
    replan = text_of([body for body in endpoint.requests if kind_of(body) == "plan"][-1])
    assert all(text in replan for text in ("Which ledger?", "The green one", "Which depot?", "Leeds", "No luck"))


async def test_a_condition_on_a_figure_with_no_source_takes_neither_branch(desk, done, model):
    model(goals={"How late": [finish(77)]})
    asking = task("t", "assistant", "How late?", output={"type": "number"})
    run = await desk.run("Go", plan=plan(asking, when("${t} > 5", direct("a", "note", text="late"))))
    assert (run.status, done, "77 has no source" in run.tasks[1].error) == ("partial", [], True)


async def test_either_of_two_branches_is_refused_if_both_ran(desk, done):
    tasks = plan(
        direct("look", "shipment", for_each=[1, 2], order="${item}"),
        when("${item.days} > 5", direct("late", "note", for_each="${look}", text="late")),
        when("${item.days} <= 5", direct("fine", "note", for_each="${look}", text="fine")),
        direct("log", "note", for_each="${late|fine}", text="log ${item}"),
    )
    run = await desk.run("Go", plan=tasks)
    assert (run.status, sorted(done), "late and fine ran" in run.gaps[0]) == ("partial", ["fine", "late"], True)


async def test_an_item_never_takes_the_position_of_one_that_failed(desk, model):
    model(goals={"Write": [finish("Written")]})
    look = direct("look", "shipment", for_each=[3, 4], order="${item}")
    run = await desk.run("Go", plan=plan(look, task("first", "assistant", "Write about order ${look.0.order}")))
    assert (statuses(run)["first"], run.usage.model_calls) == ("skipped", 0)


@pytest.mark.parametrize("output", [{"type": "int"}, {"type": "string", "pattern": "("}, {"properties": 5}])
async def test_a_tasks_bad_output_is_refused_with_the_graphs_other_errors(desk, output):
    with pytest.raises(InputError, match=r"unknown id 'nobody'.*'a' has an output that is no JSON Schema"):
        await desk.run("Go", plan=plan(task("a", "assistant", "Count", "nobody") | {"output": output}))


async def test_a_task_follows_what_a_new_plan_puts_in_a_failed_branchs_place(desk, done, model):
    look, late, _, _, log, _ = either(2)["tasks"]
    first = plan(look, late, when(ON_TIME, direct("fine", "shipment", order=3)), log)
    model(first, plan(direct("other", "note", text="sorry"), direct("log", "note", text="log ${late|other}")))
    run = await desk.run("Orders 2 and 3")
    assert (run.status, done) == ("completed", ["sorry", "log sorry"])


async def test_each_item_of_a_literal_list_has_its_own_source(desk):
    squares = direct("f", "calculate", for_each=["${a.days}", "${b.days}"], expression="${item} * ${item}")
    run = await desk.run("Go", plan=plan(direct("a", "shipment", order=1), direct("b", "shipment", order=4), squares))
    assert [(item.value, item.grounded) for item in run.tasks[2].items] == [(81, True), (49, True)]
