"""What depends on a cut result gets the whole, or refuses before it acts, or ends with a gap."""

import json
from pathlib import Path

import pytest

import orchestrator
from orchestrator import Orchestrator, Output, Specialist, capability
from orchestrator_contracts.results import TaskResult
from tests.script import call, direct, finish, kind_of, plan, task, text_of

EVERYONE = "SELECT * FROM staff ORDER BY id"
CLERK = Specialist("clerk", description="Does office work.", capabilities=["sql", "pay"])


@pytest.fixture
def staff(write):
    def make(count):
        rows = (f"{5000 + n},Person {5000 + n} of the northern warehouse,{20_000 + n}\n" for n in range(count))
        return write("files/staff.csv", "id,name,salary\n" + "".join(rows)).parent

    return make


@pytest.fixture
def room(write):
    def allow(chars, guided=False):
        write("orchestrator.toml", f"[models.scripted]\nprompt_chars = {chars}\nguided = {json.dumps(guided)}")

    return allow


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @capability(effect="write", approval=False)
    def pay(to: object) -> str:
        paid.append(to)
        return "paid"

    return pay


def rows():
    return direct("rows", "sql", query=EVERYONE)


def work(model, replies, files, *functions, agent="clerk"):
    endpoint = model(goals={"Work": replies})
    given = {"capabilities": functions, "specialists": [CLERK] if agent == "clerk" else []}
    return orchestrator.run("Go", files, plan=plan(task("t", agent, "Work")), **given), endpoint


@pytest.mark.parametrize(
    "then",
    [
        direct("p", "pay", for_each="${rows}", to="${item.id}"),
        direct("p", "pay", to="${rows}"),
        direct("p", "pay", to="These: ${rows}"),
        task("p", "assistant", "Pay ${item.id}", for_each="${rows}"),
    ],
    ids=["fan-out", "direct call", "inside a text", "fan-out of specialists"],
)
def test_nothing_starts_on_1000_of_1200_rows(model, staff, pay, paid, then):
    endpoint = model()
    run = orchestrator.run("Pay everyone", staff(1200), plan=plan(rows(), then), capabilities=[pay])
    assert (run.status, paid, endpoint.requests, run.tasks[1].status) == ("partial", [], [], "failed")
    assert all(words in run.tasks[1].error for words in ("first 1,000 rows", "Narrow rows"))


def test_an_answer_that_is_a_cut_list_has_a_gap_and_its_first_row_is_whole(model, staff, pay, paid, cli):
    model()
    given = plan(rows(), direct("p", "pay", to="${rows.0.id}"), direct("after", "pay", "rows", to="Ann"))
    run = orchestrator.run("List", staff(1200), plan=given, capabilities=[pay])
    assert (run.status, set(paid), [bool(each.cut) for each in run.tasks]) == (
        "partial",
        {5000, "Ann"},
        [True, False, False],
    )
    (gap,) = run.gaps
    assert ("first 1,000 rows" in gap, gap.partition("). ")[2] in run.answer, cli("replay", run.run_id).status) == (
        True,
        True,
        0,
    )


def test_a_new_plan_that_gets_every_row_leaves_no_gap(model, staff):
    halves = [direct(name, "sql", query=f"FROM staff WHERE id % 2 = {n}") for n, name in enumerate("ab")]
    first = plan(rows(), direct("each", "calculate", for_each="${rows}", expression="${item.id}"))
    endpoint = model(first, plan(*halves) | {"replaces": ["rows", "each"]})
    run = orchestrator.run("Everyone", staff(1200))
    assert (run.status, run.gaps, run.tasks[0].superseded) == ("completed", [], True)
    assert "only part of the data" in text_of(endpoint.requests[-1])


def test_a_replan_sees_whole_results_while_there_is_room(model, staff):
    endpoint = model(
        plan(rows(), direct("bad", "sql", query="FROM nowhere")), plan(direct("b", "sql", query="FROM staff"))
    )
    orchestrator.run("Everyone", staff(100))
    assert "Person 5099" in text_of(endpoint.requests[-1])


def test_a_functions_cut_passes_through_a_fan_out_and_a_specialist(model, pay, paid):
    @capability
    def orders(shop: str) -> Output:
        return Output([1, 2], cut="Only 2 of 90 orders are given." if shop == "b" else None)

    endpoint = model(goals={"Sum": [finish("A few.")]})
    given = plan(
        direct("shops", "shops"),
        direct("each", "orders", for_each="${shops}", shop="${item}"),
        task("sum", "assistant", "Sum up", "each"),
        direct("p", "pay", to="${sum}"),
    )
    run = orchestrator.run("Go", plan=given, capabilities=[orders, pay, capability(name="shops")(lambda: ["a", "b"])])
    assert [each.cut and each.cut.reason for each in run.tasks] == [None, *["Only 2 of 90 orders are given."] * 2, None]
    assert (run.status, paid, "2 of 90" in text_of(endpoint.requests[0])) == ("partial", [], True)


def test_a_result_too_large_to_keep_is_cut(model):
    model()
    huge = capability(name="huge")(lambda: "x" * 10_000_001)
    run = orchestrator.run("Go", plan=plan(direct("a", "huge")), capabilities=[huge])
    assert (run.status, "10,000,000" in run.gaps[0], "the rest is in the JSON" in run.answer) == ("partial", True, True)


def test_a_result_that_the_first_release_stored_with_a_note_is_cut():
    note = "Only the first 1,000 rows are given. Aggregate or filter to cover the rest."
    stored = {"id": "t", "agent": "sql", "goal": "Rows", "status": "completed", "value": [1], "note": note}
    assert TaskResult.model_validate_json(json.dumps(stored)).cut
    assert not TaskResult.model_validate_json(json.dumps(stored | {"note": "No rows match."})).cut


def save_every_row(model, files, replies):
    endpoint = model(goals={"Save": replies})
    return orchestrator.run("Go", files, plan=plan(rows(), task("w", "writer", "Save every row", "rows"))), endpoint


def test_the_writer_gets_all_400_rows_if_there_is_room(model, staff):
    run, endpoint = save_every_row(model, staff(400), [call("write_report", name="all", text="Rows")])
    assert (text_of(endpoint.requests[0]).count("northern"), run.pending[0].action) == (400, "write_report")


@pytest.mark.parametrize(("chars", "guided"), [(9_000, False), (6_000, True)])
def test_without_room_the_write_is_refused_before_anyone_is_asked(model, staff, room, cli, chars, guided):
    room(chars, guided)
    replies = iter([call("write_report", name="all", text="Rows"), finish("Saved.")])
    endpoint = model(handler=lambda body: next(replies))
    run = orchestrator.run("Go", staff(400), plan=plan(rows(), task("w", "writer", "Save every row", "rows")))
    assert (run.status, run.pending, Path("reports").exists()) == ("partial", [], False)
    assert ("prompt_chars" in run.gaps[0], "was not called" in text_of(endpoint.requests[1])) == (True, True)
    assert all(chars * 0.9 < len(text_of(body)) <= chars for body in endpoint.requests)
    assert cli("replay", run.run_id).status == 0


def test_a_small_model_gets_an_input_of_40_rows_whole(model, staff, room):
    room(6_000, guided=True)
    run, endpoint = save_every_row(model, staff(40), [call("write_report", name="all", text="Rows")])
    assert (run.status, text_of(endpoint.requests[0]).count("northern")) == ("waiting", 40)


@pytest.mark.parametrize("to", ["word " * 200, ["Ann"] * 40], ids=["text", "list"])
def test_a_small_models_write_that_reached_its_bound_is_not_made_or_shortened(model, room, pay, paid, to):
    room(6_000, guided=True)
    replies = iter([call("pay", to=to), call("pay", to="Ann")])
    model(handler=lambda body: next(replies))
    run = orchestrator.run("Go", plan=plan(task("t", "assistant", "Pay them")), capabilities=[pay])
    assert (run.status, run.pending, paid, "larger model" in run.gaps[0]) == ("failed", [], [], True)


@pytest.fixture
def invoice(write):
    lines = (
        f"- Line {n}: part number P-{7000 + n}, a steel bracket for the north wall, at {n}.50 euros."
        for n in range(150)
    )
    return write("files/invoice.md", "\n".join(lines)).parent


def pages(*numbers):
    return [*(call("read_document", name="invoice", page=number) for number in numbers), finish("Brackets.")]


def test_an_invoice_read_page_by_page_is_whole_in_the_prompt(model, invoice, room):
    room(200_000)
    run, endpoint = work(model, pages(1, 2, 3, 4), invoice, agent="researcher")
    last = text_of(endpoint.requests[-1])
    assert (run.status, last.count("steel bracket"), "Page 4 of 4" in last) == ("completed", 150, True)


@pytest.mark.parametrize(("read", "chars"), [((1,), 200_000), ((1, 2, 4), 200_000), ((1, 2, 3, 4), 9_000)])
def test_a_page_that_was_not_read_or_no_longer_fits_is_a_gap(model, invoice, room, read, chars):
    room(chars)
    run, _ = work(model, pages(*read), invoice, agent="researcher")
    assert (run.status, len(run.gaps)) == ("partial", 1)


def test_pages_that_a_plan_reads_make_a_whole(model, invoice):
    model(goals={"Sum": [finish("Brackets.")]})
    read = [direct(f"p{n}", "read_document", name="invoice", page=n) for n in (1, 2, 3, 4)]
    run = orchestrator.run("Go", invoice, plan=plan(*read, task("s", "researcher", "Sum up", *(t["id"] for t in read))))
    assert (run.status, run.tasks[-1].cut) == ("completed", None)


def test_a_search_shows_its_best_passages_and_loses_nothing(model, invoice):
    steps = [call("read_document", name="invoice"), call("search_documents", query="P-7140"), finish("140.50 euros")]
    assert work(model, steps, invoice, agent="researcher")[0].status == "completed"


def test_a_small_model_sums_up_all_of_a_page(model, write, room):
    room(6_000, guided=True)
    files = write("files/rules.md", " ".join(f"Rule {n} holds." for n in range(20))).parent
    replies = iter([call("read_document", name="rules"), finish("They hold.")])
    endpoint = model(handler=lambda body: next(replies))
    reader = Specialist("reader", description="Reads.", capabilities=["read_document"])
    run = orchestrator.run("Go", files, plan=plan(task("t", "reader", "Sum up")), specialists=[reader])
    assert (run.status, text_of(endpoint.requests[1]).count(" holds.")) == ("completed", 20)


@pytest.mark.parametrize("chars", [20_000, 200_000], ids=["shortened too", "cut by sql"])
@pytest.mark.parametrize(
    ("then", "to", "status"),
    [
        ("SELECT id FROM staff WHERE salary = 21100", 6100, "completed"),
        ("SELECT count(*) FROM staff", [5000, 5001], "partial"),
        (None, 5000, "partial"),
    ],
    ids=["narrower", "another query launders nothing", "no other query"],
)
def test_after_a_cut_look_up_only_what_is_whole_may_be_acted_on(model, staff, room, pay, paid, chars, then, to, status):
    room(chars)
    queries = [call("sql", query=query) for query in (EVERYONE, then) if query]
    run, _ = work(model, [*queries, call("pay", to=to), finish(to)], staff(1200), pay)
    assert (run.status, paid) == (status, [to] if status == "completed" else [])


def test_an_executor_that_fetches_the_rest_has_the_whole(model, staff, room, pay, paid):
    room(200_000)
    steps = [call("sql", query=EVERYONE), call("sql", query=f"{EVERYONE} OFFSET 1000"), call("pay", to=[5000, 6199])]
    run, _ = work(model, [*steps, finish("Done.")], staff(1200), pay)
    assert (run.status, paid) == ("completed", [[5000, 6199]])


@pytest.mark.parametrize(
    "then", [f"{EVERYONE} LIMIT 50 OFFSET 1000", f"{EVERYONE} OFFSET 1199", "SELECT count(*) FROM staff"]
)
def test_some_of_the_rest_is_not_the_whole_whatever_the_executor_says(model, staff, room, pay, paid, then):
    room(200_000)
    steps = [call("sql", query=EVERYONE), call("sql", query=then), call("pay", to=[5000, 5999])]
    run, _ = work(model, [*steps, finish("Paid all.")], staff(1200), pay)
    assert (run.status, paid) == ("partial", [])


def test_a_look_at_one_thing_in_a_long_list_is_whole(model):
    listing = capability(name="listing")(lambda: [f"ticket-{n}" for n in range(9_000)])
    ticket = capability(name="ticket")(lambda name: "open")
    steps = [call("listing"), call("ticket", name="ticket-3"), finish("ticket-3 is open")]
    assert work(model, steps, None, listing, ticket, agent="assistant")[0].status == "completed"


async def test_what_was_not_shown_is_remembered_across_a_pause(model, staff, room):
    room(9_000)

    @capability(approval=True)
    def look() -> str:
        return "Seen."

    endpoint = model(goals={"Check": [call("look") | {"final": True}]})
    async with Orchestrator(staff(400), capabilities=[look]) as library:
        run = await library.run("Go", plan=plan(rows(), task("t", "assistant", "Check them", "rows")))
        run = await library.approve(run.pending[0].id)
    assert (run.status, [kind_of(body) for body in endpoint.requests]) == ("partial", ["decision"])


def test_an_item_and_its_list_are_two_inputs(model):
    endpoint = model(goals={"Rank": [finish("ok")]})
    given = plan(direct("all", "names"), task("t", "assistant", "Rank ${item} in ${all}", for_each="${all}"))
    orchestrator.run("Go", plan=given, capabilities=[capability(name="names")(lambda: ["a", "b"])])
    inputs = [line for line in text_of(endpoint.requests[0]).splitlines() if line.startswith("Input all")]
    assert [line.endswith('["a","b"]') for line in inputs] == [True, False]
