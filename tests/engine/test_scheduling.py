import time

import anyio
import pytest

import orchestrator
from orchestrator import CapabilityError, Orchestrator, capability
from tests.script import call, direct, finish, plan, task


@capability
def echo(value: int | str | list | None = None):
    return value


@capability
def refuse():
    raise CapabilityError("Out of order.")


def run(*tasks, files=None):
    return orchestrator.run("Go", files, plan=plan(*tasks), capabilities=[echo, refuse])


async def test_a_task_starts_when_its_own_needs_finish():
    reached = anyio.Event()

    @capability(timeout=10)
    async def slow():
        await reached.wait()

    @capability
    async def signal():
        reached.set()

    async with Orchestrator(capabilities=[slow, signal, echo]) as o:
        result = await o.run("Go", plan=plan(direct("slow", "slow"), direct("a", "echo"), direct("b", "signal", "a")))
    assert result.status == "completed"


async def test_no_more_tasks_run_at_once_than_the_limit(write):
    write("orchestrator.toml", "limits.concurrency = 3")
    running, peaks, full = set(), [], anyio.Event()

    @capability(timeout=10)
    async def work(n: int):
        running.add(n)
        peaks.append(len(running))
        if len(running) == 3:
            full.set()
        await full.wait()
        await anyio.sleep(0.02)
        running.remove(n)

    tasks = [direct("list", "echo", value=list(range(8))), direct("each", "work", for_each="${list}", n="${item}")]
    async with Orchestrator(capabilities=[work, echo]) as o:
        await o.run("Go", plan=plan(*tasks, direct("other", "work", n=9)))
    assert (len(peaks), max(peaks)) == (9, 3)


def test_a_failure_skips_only_its_dependents():
    result = run(
        direct("a", "refuse"), direct("b", "echo", "a"), direct("c", "echo", "b"), direct("d", "echo", value=1)
    )
    assert [t.status for t in result.tasks] == ["failed", "skipped", "skipped", "completed"]
    assert [t.error for t in result.tasks[:3]] == ["Out of order.", *["It needs a, which failed."] * 2]
    assert (result.status, len(result.gaps), result.answer.count("Not answered")) == ("partial", 3, 1)
    assert "“a (refuse)”, “b (echo)”, “c (echo)” – Out of order." in result.answer


def test_a_fan_out_runs_once_for_each_item_and_its_text_stays_data(write):
    folder = write("data/sales.csv", "country,amount\nCôte d'Ivoire,5\nPeru,7\nPeru,1\nx' OR '1'='1,2\n").parent
    result = run(
        direct("all", "sql", query="SELECT DISTINCT country FROM sales ORDER BY 1"),
        direct("each", "sql", for_each="${all}", query="SELECT SUM(amount) s FROM sales WHERE country = '${item}'"),
        direct("last", "calculate", expression="${each.0} + ${each.1.s}"),
        files=folder,
    )
    assert result.tasks[1].value == [[{"s": 5}], [{"s": 8}], [{"s": 2}]]
    assert (result.tasks[2].value, result.tasks[2].grounded) == (13, True)


def test_a_fan_out_can_give_each_item_to_a_specialist(model):
    model(goals={f"Double {n}": [call("calculate", expression=f"{n} + {n}"), finish(2 * n)] for n in (3, 4)})
    result = run(direct("list", "echo", value=[3, 4]), task("each", "calculator", "Double ${item}", for_each="${list}"))
    assert (result.tasks[1].value, result.tasks[1].grounded) == ([6, 8], True)
    assert "Double …:\n- 3: 6\n- 4: 8" in result.answer


def test_a_failed_item_fails_the_fan_out_but_keeps_the_others():
    each = direct("each", "calculate", for_each="${list}", expression="10 / ${item}")
    result = run(direct("list", "echo", value=[5, 0]), each, direct("after", "echo", "each"))
    assert [t.status for t in result.tasks] == ["completed", "failed", "skipped"]
    assert [item.value for item in result.tasks[1].items] == [2, None]


@pytest.mark.parametrize(("value", "status"), [([], "completed"), ("text", "failed"), (list(range(1001)), "failed")])
def test_a_fan_out_takes_a_list_of_bounded_length(value, status):
    result = run(direct("list", "echo", value=value), direct("each", "echo", for_each="${list}"))
    assert result.tasks[1].status == status


def test_an_unresolved_reference_fails_the_task():
    result = run(direct("a", "echo", value=[1]), direct("b", "echo", value="${a.0} and ${a.5}"))
    assert (result.tasks[1].cause, result.usage.capability_calls) == ("reference", 1)


def test_a_long_chain_runs():
    result = run(direct("t0", "echo", value=1), *(direct(f"t{n + 1}", "echo", value=f"${{t{n}}}") for n in range(150)))
    assert (result.status, result.tasks[-1].value) == ("completed", 1)


@pytest.mark.parametrize(
    ("setting", "name"),
    [("limits.steps = 2", "step"), ("limits.tokens = 200", "token"), ("limits.cost = 0.0002", "cost")],
)
def test_a_budget_ends_a_run_with_what_it_has(model, write, setting, name):
    write("orchestrator.toml", f"{setting}\n[models.scripted]\ninput_price = 1\noutput_price = 1")
    endless = [call("calculate", expression=f"{n} + 1") for n in range(9)]
    endpoint = model(goals={"First": [finish("hello there")], "Second": endless})
    result = run(task("a", "calculator", "First"), task("b", "calculator", "Second", "a"))
    assert (result.status, len(endpoint.requests), result.usage.cost) == ("partial", 2, 0.00024)
    assert "hello there" in result.answer
    assert f"The {name} budget ran out" in result.answer


async def test_the_time_budget_cuts_short_a_model_call_and_a_read(model, write):
    @capability
    async def hang():
        await anyio.sleep_forever()

    write("orchestrator.toml", "limits.seconds = 1")
    model(goals={"Think": [lambda text: time.sleep(30)]})
    tasks = plan(direct("a", "echo", value=1), direct("b", "hang"), task("c", "calculator", "Think"))
    async with Orchestrator(capabilities=[echo, hang]) as o:
        result = await o.run("Go", plan=tasks)
        assert (result.status, [t.cause for t in result.tasks]) == ("partial", [None, "budget", "budget"])
        assert (await o.replay(result.run_id)).divergence is None


def test_tasks_that_disagree_are_reported(model):
    model(goals={"Find the rate": [(finish("high"), finish("low"))]})
    result = run(task("a", "calculator", "Find the rate"), task("b", "calculator", "Find the rate"))
    assert len(result.conflicts) == 1
    assert all(word in result.answer for word in ("Conflict", "high", "low"))
