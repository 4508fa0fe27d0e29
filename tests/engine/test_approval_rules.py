"""Which calls wait for a person: a small model's side effects, and those that a rule picks."""

import time
from decimal import Decimal
from pathlib import Path

import pytest

from orchestrator import Orchestrator, capability
from tests.loopback import Loopback, in_turn
from tests.script import call, direct, finish, kind_of, plan, task

TOOLS = """
    from pathlib import Path

    from orchestrator import capability

    def define(name, **options):
        def act(amount: int) -> str:
            Path("made.txt").write_text(name)
            return "made"
        globals()[name] = capability(name=name, **options)(act)

    define("notify", effect="write", approval=False)
    define("book", effect="idempotent")
    define("pay", effect="write")
    define("tip", effect="write", approval=lambda params, context: params["amount"] > 10)
    define("look")
"""
SMALL = "[models.scripted]\nguided = true\n"


@pytest.fixture
def ask(write, model, cli):
    """Has a specialist make one call, under these settings."""

    def ask(action, settings, amount=5, planned=False):
        write("tools.py", TOOLS)
        write("orchestrator.toml", f'modules = ["tools.py"]\n{settings}')
        write("plan.json", tasks := plan(task("t", "assistant", f"{action} {amount}")))
        decide = in_turn(call(action, amount=amount), finish("Done."))
        model(handler=lambda body: tasks if kind_of(body) == "plan" else decide(body))
        return cli("run", f"{action} {amount}", "--json", *([] if planned else ["--plan", "plan.json"]))

    return ask


@pytest.mark.parametrize("action", ["notify", "book"])
def test_a_small_models_side_effect_waits_and_the_question_says_why(ask, cli, action):
    (question,) = ask(action, SMALL).json()["pending"]
    assert ("small model" in question["text"], Path("made.txt").exists()) == (True, False)
    run = cli("approve", question["id"], "--json").json()
    assert (run["status"], Path("made.txt").read_text()) == ("completed", action)
    assert cli("replay", run["run_id"]).status == 0


@pytest.mark.parametrize(
    ("action", "amount", "settings", "waits"),
    [
        ("notify", 5, "", False),
        ("look", 5, SMALL, False),
        ("notify", 5, f'unattended = ["not*"]\n{SMALL}', False),
        ("book", 5, f'unattended = ["notify"]\n{SMALL}', True),
        ("pay", 5, f'unattended = ["pay"]\n{SMALL}', True),
        ("tip", 5, SMALL, False),
        ("tip", 50, f'unattended = ["tip"]\n{SMALL}', True),
        ("tip", 50, "", True),
        ("notify", 5, 'roles.assistant = ["large", "small"]\n[models.large]\n[models.small]\nguided = true', True),
    ],
)
def test_what_waits(ask, action, amount, settings, waits):
    assert (ask(action, settings, amount).status, Path("made.txt").exists()) == (3 if waits else 0, not waits)


@pytest.mark.parametrize("planned", [True, False])
def test_a_small_planner_counts_only_in_a_run_that_it_planned(ask, planned):
    settings = 'roles.planner = "small"\n[models.small]\nguided = true'
    assert ask("notify", settings, planned=planned).status == (3 if planned else 0)


def test_a_small_planners_plan_counts_in_a_fork_with_a_large_model(ask, cli, model, write):
    run = ask("notify", SMALL, planned=True).json()
    cli("cancel", run["run_id"])
    write("orchestrator.toml", 'modules = ["tools.py"]')
    model(handler=in_turn(call("notify", amount=5), finish("Done.")))
    (question,) = cli("fork", run["run_id"], "--task", run["tasks"][0]["id"], "--json").json()["pending"]
    assert "small model" in question["text"]


def test_a_direct_call_in_a_users_plan_is_no_models_decision(ask, write, cli):
    ask("look", SMALL)
    assert cli("run", "Go", "--plan", write("direct.json", plan(direct("n", "notify", amount=5)))).status == 0


def test_an_unattended_name_that_matches_nothing_is_an_error(ask):
    refused = ask("notify", 'unattended = ["notfy"]')
    assert (refused.status, "'notfy'" in refused.err, "notify" in refused.err) == (2, True, True)


@pytest.mark.parametrize(("setting", "waits"), [('effect = "idempotent"', True), ("approval = false", False)])
def test_only_an_adapters_explicit_setting_lifts_it(ask, setting, waits):
    with Loopback(lambda body: "sent") as service:
        table = f'description = "Send"\nmethod = "POST"\nurl = "{service.url}"\nparams.amount = "integer"\n{setting}'
        ran = ask("send", f"{SMALL}[http.send]\n{table}")
    assert (ran.status, len(service.requests)) == ((3, 0) if waits else (0, 1))


async def over_the_limit(params, context):
    return params["amount"] > Decimal(context.caller["limit"])


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (over_the_limit, "rule asks"),
        (lambda params, context: params["amout"], "rule failed: KeyError"),
        (lambda params, context: time.sleep(1), "did not decide"),
        (lambda params, context: params.clear(), None),
    ],
    ids=["async", "raises", "hangs", "meddles"],
)
async def test_a_rule_sees_typed_params_and_the_context_and_fails_safe(rule, says):
    paid = []

    @capability(effect="write", approval=rule, timeout=0.5)
    def pay(amount: Decimal) -> None:
        paid.append(amount)

    async with Orchestrator(capabilities=[pay]) as desk:
        run = await desk.run("Go", plan=plan(direct("p", "pay", amount="10.5")), caller={"limit": "10"})
        if says:
            assert (says in run.pending[0].text, paid) == (True, [])
            run = await desk.approve(run.pending[0].id)
    assert (run.status, paid) == ("completed", [Decimal("10.5")])
