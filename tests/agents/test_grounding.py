import pytest

import orchestrator
from tests.script import call, direct, finish, plan, task, text_of

TOTAL = call("sql", query="SELECT SUM(amount) FROM sales")


@pytest.fixture
def folder(write):
    write("data/policy.md", "# Policy\n\nThe discount is 12 percent. Returns take 45 days.\n")
    write("orchestrator.toml", 'specialists = ["all.md"]')
    write("all.md", "---\ndescription: Reads everything.\ncapabilities: [sql, '*_document*', calculate]\n---\n")
    return write("data/sales.csv", "item,amount,day\nrope,100.25,2024-03-15\nsail,56.23,2024-04-01\n").parent


@pytest.mark.parametrize(
    ("steps", "answer", "grounded"),
    [
        ([TOTAL], "The total is $156.48.", True),
        ([TOTAL], "About 156.5", True),
        ([TOTAL], "1. Total: 156.48 (sales.csv, line 2)", True),
        ([TOTAL], "The total is 165.48.", False),
        ([], "You asked about 17 things.", True),
        ([], "Nothing to check.", None),
        ([], "USD9999", False),
        ([], "42. That is the total", False),
        ([], "[42]", False),
        ([call("sql", query="SELECT MIN(day) FROM sales")], "On March 15", True),
        ([call("sql", query="SELECT MIN(day) FROM sales")], "On March 16", False),
        ([call("sql", query="SELECT item FROM sales WHERE amount > 99")], "rope", True),
        ([call("calculate", expression="1250")], 1250, False),
        ([call("calculate", expression="100")], 100, False),
        ([call("calculate", expression="1000 + 250")], 1250, False),
        ([call("sql", query="SELECT 1250")], 1250, False),
        ([call("sql", query="SELECT SUM(amount) * 0.3 FROM sales")], 46.94, False),
        ([TOTAL, call("calculate", expression="156.48 * 12 / 100")], 18.78, False),
        (
            [TOTAL, call("search_documents", query="discount"), call("calculate", expression="156.48 * 12 / 100")],
            18.78,
            True,
        ),
        (
            [TOTAL, call("search_documents", query="discount"), call("calculate", expression="156.48 * 0.88")],
            137.7,
            True,
        ),
        ([call("search_documents", query="discount 99")], "It is 99 percent.", False),
        ([call("calculate", expression="17 * 1250"), call("calculate", expression="21250 + 17")], 21267, False),
    ],
)
def test_a_figure_needs_a_source_and_so_do_the_params_behind_it(model, folder, steps, answer, grounded):
    model(plan(task("t", "all", "Use 1250")), goals={"Use 1250": [*steps, finish(answer)]})
    run = orchestrator.run("I have 17 questions", folder)
    assert (run.status, run.tasks[0].grounded) == ("completed", grounded)
    assert ("unsupported" in run.answer) is (grounded is False)
    assert run.usage.model_calls == 2 + len(steps) + (grounded is False)


def test_an_unsupported_figure_is_asked_about_once_and_can_be_mended(model, folder):
    endpoint = model(goals={"Total": [finish("It is 999."), TOTAL, finish("It is 156.48.")]})
    run = orchestrator.run("Go", folder, plan=plan(task("t", "all", "Total")))
    assert "no source: 999" in text_of(endpoint.requests[1])
    assert run.answer == "It is 156.48. [sales.csv]"


def test_an_unsupported_figure_stays_so_downstream(model, folder):
    tasks = plan(task("a", "all", "Guess"), direct("b", "calculate", expression="${a} * ${a}"))
    model(tasks, goals={"Guess": [finish(999)]})
    assert [t.grounded for t in orchestrator.run("Go", folder).tasks] == [False, False]


def test_documents_that_disagree_are_reported(model, folder, write):
    write("data/old.md", "The discount is 10 percent.")
    model(goals={"Find": [call("search_documents", query="discount"), finish("12%")]})
    run = orchestrator.run("Go", folder, plan=plan(task("t", "researcher", "Find")))
    assert run.conflicts == [
        "policy.md says “The discount is 12 percent.” but old.md says “The discount is 10 percent.”"
    ]


def test_what_was_never_traced_is_no_source_for_a_later_task_or_turn(model, folder):
    goals = {"Hint": [finish("ninety, see line 4321")], "Use": [finish("90 and 4321")]}
    model(plan(task("a", "all", "Hint"), task("b", "all", "Use", "a")), goals=goals)
    assert orchestrator.run("Go", folder, conversation="c").tasks[1].unsupported == ["90", "4321"]
    assert orchestrator.run("Again", folder, conversation="c").tasks[1].unsupported == ["90", "4321"]


def test_keys_can_hold_figures(model):
    years = orchestrator.capability(name="years")(lambda: {"2023": 10, "2024": "Rs.500"})
    model(goals={"Read": [call("years"), finish("2024: 500")]})
    assert orchestrator.run("Go", plan=plan(task("t", "assistant", "Read")), capabilities=[years]).tasks[0].grounded
