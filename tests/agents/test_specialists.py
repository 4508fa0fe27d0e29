import functools
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, Field

import orchestrator
from orchestrator import (
    Context,
    InputError,
    Orchestrator,
    Output,
    Records,
    ScriptedModel,
    Source,
    Specialist,
    capability,
)
from tests.loopback import Loopback
from tests.script import Script, call, direct, finish, plan, task

NO_LABELS = [
    "two thousand",
    "half a ton",
    "十万",
    "minus 5",
    "负五",
    "the other one",
    "上一个炉",
    "furnace 1A",
    "10²",
    "twenty one",
]


class Grade(BaseModel):
    label: str
    confidence: float = Field(ge=0, le=1)
    tags: list[str] = ["untagged"]


@capability
def stamp(grade: Grade) -> str:
    return f"{grade.label} {grade.tags}"


async def test_a_typed_output_is_validated_retried_and_passed_on_as_data(tmp_path):
    model = ScriptedModel(
        goals={"Grade": [finish({"label": "A", "confidence": 7}), finish('{"label": "A", "confidence": 0.9}')]}
    )
    grader = Specialist("grader", description="Grades.", output=Grade)
    async with Orchestrator(model=model, specialists=[grader], capabilities=[stamp]) as desk:
        run = await desk.run("Go", plan=plan(task("g", "grader", "Grade it"), direct("s", "stamp", grade="${g}")))
        desk.records.export(run.run_id, "run.jsonl")
    assert "confidence: Input should be less than or equal to 1" in model.prompts[1]
    assert (run.tasks[1].value, run.tasks[0].grounded, len(model.prompts)) == ("A ['untagged']", None, 2)
    assert (await Orchestrator().replay("run.jsonl")).divergence is None


def test_a_file_sets_examples_model_limits_and_output(write):
    write("tools.py", "from pydantic import BaseModel\nclass Total(BaseModel):\n    euros: int")
    text = """\
        ---
        description: Adds.
        capabilities: [calculate]
        examples:
          - goal: Add apples to pears
            calls: [{action: calculate, params: {expression: <sum>}}]
        model: own
        limits: {task_steps: 2}
        output: Total
        ---
        Be exact.
    """
    write("adder.md", text)
    with Loopback(Script(goals={"Add": [call("calculate", expression=f"{n} + 1") for n in range(5)]})) as own:
        write(
            "orchestrator.toml", f'modules = "tools.py"\nspecialists = "adder.md"\n[models.own]\nbase_url = "{own.url}"'
        )
        run = orchestrator.run("Go", plan=plan(task("t", "adder", "Add")))
    system = own.requests[0]["messages"][0]["content"]
    assert all(part in system for part in ("Be exact.", "Add apples to pears", "<sum>", "euros"))
    assert (len(own.requests), run.tasks[0].cause) == (2, "stuck")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("capabilities:\n  - sql\n  - calculte", r"a.md, line 5: .* Did you mean 'calculate'\?"),
        ("capabilites: [sql]", r"line 3: .* Did you mean 'capabilities'\?"),
        ("model: embeded", r"line 3: .* Did you mean 'embedded'\?"),
        ("limits:\n  task_step: 3", r"line 4: .* Did you mean 'task_steps'\?"),
        ("limits: {shown: 0}", "line 3: limits.shown"),
        ("output: Nothing", "line 3: no module defines"),
        ("output: {type: thing}", "line 3: output is not a JSON Schema"),
        ("examples:\n  - {goal: G, calls: [{action: sql}]}", "line 4: an example calls 'sql'"),
        ("examples: [{goal: G}]", "line 3: .*either calls or an answer"),
        ("quotes: true\ninstructions: a: b", "line 4: mapping values"),
        ("capabilities: 5", "line 3: capabilities"),
    ],
)
def test_a_mistake_in_a_file_is_reported_with_its_line_and_the_nearest_name(write, lines, said):
    write("orchestrator.toml", 'specialists = ["a.md"]')
    write("a.md", f"---\ndescription: Uses sql.\n{lines}\n---\n")
    with pytest.raises(InputError, match=said):
        orchestrator.run("Go")


def test_a_package_adds_capabilities_and_specialists_through_entry_points(write, tmp_path, monkeypatch, cli):
    plugin = """
        from pathlib import Path
        from orchestrator import Specialist, capability

        @capability
        def tide(port: str) -> str:
            return "high"

        pilot = Specialist("pilot", description="Knows tides.", capabilities=[tide])
        FILES = Path(__file__).with_name("crew")
    """
    write("site/harbour.py", plugin)
    write("site/crew/mate.md", "---\ndescription: Helps.\ncapabilities: [tide]\n---\n")
    write("site/harbour-1.0.dist-info/METADATA", "Name: harbour\nVersion: 1.0")
    write("site/harbour-1.0.dist-info/entry_points.txt", "[orchestrator.plugins]\na = harbour\nb = harbour:FILES")
    monkeypatch.syspath_prepend(tmp_path / "site")
    listed = {each["name"]: each["capabilities"] for each in cli("specialists", "--json").json()}
    assert (listed["pilot"], listed["mate"], "assistant" in listed) == (["tide"], ["tide"], False)


@capability(normalise={"furnace": "number", "note": str.upper, "owner": lambda value, context: context.user})
def reading(furnace: int, day: date, note: str = "", owner: str = "", **more):
    return [furnace, day, note, owner, more]


@pytest.mark.parametrize(
    ("furnace", "day", "days_ago"),
    [
        ("furnace no. 1", "yesterday", 1),
        ("1号炉", "昨天", 1),
        ("一号炉", "3 days ago", 3),
        ("No.１", "The day before yesterday", 2),
        (1, "Today", 0),
    ],
)
def test_normalisers_run_before_validation_by_the_runs_clock(write, furnace, day, days_ago):
    write("orchestrator.toml", 'timezone = "Pacific/Kiritimati"')
    tasks = plan(direct("a", "reading", furnace=furnace, day=day, note="x", owner="me", extra=1))
    run = orchestrator.run("Go", plan=tasks, capabilities=[reading], user="maria")
    now = Records().messages(run.run_id)[0].payload.now
    assert now.utcoffset() == datetime.now(ZoneInfo("Pacific/Kiritimati")).utcoffset()
    assert run.tasks[0].value == [1, str(now.date() - timedelta(days_ago)), "X", "maria", {"extra": 1}]


@pytest.mark.parametrize(
    ("furnace", "day"),
    [
        ("1 or 2", "today"),
        ("the big one or 2", "today"),
        ("一百号", "today"),
        (1, "20260315"),
        *((text, "today") for text in NO_LABELS),
        (1, "01/02/2026"),
        (1, "soon"),
    ],
)
def test_a_normaliser_never_guesses(furnace, day):
    run = orchestrator.run("Go", plan=plan(direct("a", "reading", furnace=furnace, day=day)), capabilities=[reading])
    assert "Invalid params" in run.tasks[0].error


def test_caller_data_reaches_a_capability_and_a_model_cannot_set_it():
    @capability
    def whoami(context: Context, **more):
        return Output([context.user, context.tenant], [Source(name="directory")])

    model = ScriptedModel(goals={"Who": [call("whoami", context={"tenant": "other"}, tenant="other"), finish("acme")]})
    tasks = plan(task("t", "assistant", "Who"))
    run = orchestrator.run(
        "Go", plan=tasks, caller={"tenant": "acme"}, user="maria", model=model, capabilities=[whoami]
    )
    assert '["maria","acme"]' in model.prompts[1]
    assert run.answer == "acme [directory]"


async def test_a_capabilitys_model_calls_are_journaled_validated_and_not_repeated():
    tries = []

    @capability(effect="idempotent")
    async def judge(context: Context) -> str:
        grade = await context.ask("Judge this essay", Grade)
        tries.append(await context.ask("Name the author"))
        if len(tries) == 1:
            raise ConnectionError
        return f"{grade.label} for {tries[-1]}"

    good = {"answer": {"label": "B", "confidence": 1}}
    model = ScriptedModel(goals={"Judge this": [({"answer": "B"}, good)], "Name the": [{"answer": "Ann"}]})
    async with Orchestrator(model=model, capabilities=[judge]) as desk:
        run = await desk.run("Go", plan=plan(direct("a", "judge")))
        assert (run.tasks[0].value, run.usage.model_calls, len(model.prompts), len(tries)) == ("B for Ann", 3, 3, 2)
        assert (await desk.replay(run.run_id)).divergence is None


def test_a_decorator_above_the_mark_is_not_bypassed_and_a_bound_method_can_be_marked():
    class Till:
        def total(self, context: Context | None = None) -> str:
            return context.task

    @functools.wraps(stamp)
    def guarded(**params):
        raise PermissionError("Not you.")

    tasks = plan(direct("a", "stamp", grade={"label": "A", "confidence": 1}), direct("b", "total"))
    run = orchestrator.run("Go", plan=tasks, capabilities=[guarded, capability(Till().total)])
    assert ("Not you." in run.tasks[0].error, run.tasks[1].value) == (True, "b")


@pytest.mark.parametrize("order", ['"first.py", "second.py"', '"second.py", "first.py"'])
def test_modules_may_import_each_other(write, cli, order):
    write("first.py", "import orchestrator\n@orchestrator.capability\ndef one(): ...")
    write("second.py", "from first import one")
    write("orchestrator.toml", f"modules = [{order}]")
    assert cli("capabilities", "--json").json()[-1]["name"] == "one"


def test_a_built_in_capability_that_is_taken_from_its_specialist_goes_to_no_other(write, cli):
    write("orchestrator.toml", 'specialists = "writer.md"')
    write("writer.md", "---\ndescription: Writes nothing.\n---\n")
    assert "write_report" not in cli("specialists").out


def test_a_bounded_amount_is_still_a_figure():
    output = {"type": "object", "properties": {"amount": {"type": "number", "minimum": 0, "maximum": 1_000_000}}}
    clerk = Specialist("clerk", description="Reads invoices.", output=output)
    model = ScriptedModel(goals={"Read": [finish({"amount": 98765})]})
    run = orchestrator.run("Go", plan=plan(task("t", "clerk", "Read")), model=model, specialists=[clerk])
    assert run.tasks[0].grounded is False


def test_equal_params_make_the_same_side_effect_however_they_are_written():
    @capability(effect="write", approval=False)
    def send(amount: Decimal, to: set[str], kind: Literal[1, 2]): ...

    calls = [
        call("send", amount=10, to=list("abcdef"), kind=1),
        call("send", amount="10.00", to=list("fedcba"), kind="1"),
    ]
    model = ScriptedModel(goals={"Send": calls})
    (question,) = orchestrator.run(
        "Go", plan=plan(task("t", "assistant", "Send")), model=model, capabilities=[send]
    ).pending
    assert ("already made" in question.text, question.params["to"]) == (True, list("abcdef"))
