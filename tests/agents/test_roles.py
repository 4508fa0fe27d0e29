import orchestrator
from benchmarks import faults
from tests.loopback import Loopback, Raw
from tests.script import Script, call, finish, kind_of, plan, task

PLAN = plan(task("t", "calculator", "Add"))
GOOD = Script([PLAN], {"Add": [call("calculate", expression="2 + 3"), finish(5)]})


def configure(write, small, large, roles):
    models = f'[models.small]\nbase_url = "{small.url}"\nretries = 0\n[models.large]\nbase_url = "{large.url}"'
    write("orchestrator.toml", f"{models}\n[roles]\n{roles}")


def test_each_role_has_its_model(write):
    with Loopback(GOOD) as small, Loopback(GOOD) as large:
        configure(write, small, large, 'default = "small"\nplanner = "large"')
        assert orchestrator.run("Add 2 and 3").status == "completed"
    assert [kind_of(body) for body in large.requests] == ["plan"]
    assert [body["model"] for body in small.requests] == ["small", "small"]


def test_a_fallback_takes_over_from_a_model_that_is_down_or_unreadable(write):
    for broken in (lambda body: Raw(401, {"error": {"message": "Bad key."}}), lambda body: "I would rather chat."):
        with Loopback(broken) as small, Loopback(GOOD) as large:
            configure(write, small, large, 'default = ["small", "large"]')
            assert orchestrator.run("Add 2 and 3").tasks[0].value == 5
        assert len(large.requests) == 3


def test_a_larger_model_takes_over_after_repeated_errors(write):
    clumsy = Script([PLAN], {"Add": [call("calculate", expression="2 +"), call("calculate", expression="3 +")]})
    able = Script(goals={"Add": [None, None, call("calculate", expression="2 + 3"), finish(5)]})
    with Loopback(clumsy) as small, Loopback(able) as large:
        configure(write, small, large, 'default = ["small", "large"]')
        assert orchestrator.run("Add 2 and 3").tasks[0].value == 5
    assert (len(small.requests), len(large.requests)) == (3, 2)


def test_stats_count_by_model_and_agent(model, cli):
    model(
        PLAN,
        goals={
            "Add": [("Hmm.", call("calculate", expression="2 + 3")), "{'action': 'finish', 'params': {'answer': 5}}"]
        },
    )
    orchestrator.run("Add 2 and 3")
    calculator, planner = cli("stats", "--json").json()
    assert (planner["agent"], planner["first_try_valid"]) == ("planner", 1)
    wanted = {"calls": 3, "first_try_valid": 0.5, "repaired": 1, "rejected": 1, "steps_per_task": 2, "tokens": 360}
    assert calculator.items() >= wanted.items()
    assert "FIRST_TRY_VALID" in cli("stats").out


def test_the_reply_cache_is_opt_in(model, write):
    endpoint = model(handler=GOOD)
    counts = []
    for setting in ("", "", "cache_replies = true", "cache_replies = true"):
        write("orchestrator.toml", setting)
        assert orchestrator.run("Add 2 and 3").tasks[0].value == 5
        counts.append(len(endpoint.requests))
    assert counts == [3, 6, 9, 9]


async def test_runs_complete_with_no_wrong_call_although_replies_are_spoiled_and_requests_fail(monkeypatch):
    for name in ("ORCHESTRATOR_MODEL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, "")  # so that what the benchmark sets is undone
    statuses, wrong, endpoint = await faults.measure(40)
    assert (statuses, wrong) == ({"completed": 40}, [])
    assert min(endpoint.injected["failed"], endpoint.injected["spoiled"]) > 10
