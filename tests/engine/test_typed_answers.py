"""A request's `output`: through the library, the command and a server."""

from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel, Field, ValidationError, field_validator

import orchestrator
from orchestrator import Client, InputError, Orchestrator, Records, capability
from tests.script import call, direct, finish, kind_of, plan, task, text_of

FILL = "Fill in the fields"
SHIPMENT = {"carrier": "Blue Dart", "days_late": 7, "due": "15 March 2026", "price": "€48", "parts": ["lid", "jar"]}
LOOK = direct("look", "shipment")
FEE = direct("fee", "calculate", expression="2 + 3")
BOTH = plan(LOOK, FEE)
RIGHT = {"carrier": "Blue Dart", "days_late": 7}
TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


@capability
def shipment() -> dict:
    """Look the shipment up."""
    return SHIPMENT


@capability
def broken() -> str:
    """Never works."""
    raise orchestrator.CapabilityError("It is down.")


@capability(effect="write")
def refund() -> str:
    """Pay back."""
    return "Refunded"


CAPABILITIES = [shipment, broken, refund]


class Delay(BaseModel):
    carrier: str
    days_late: int = 0

    @field_validator("carrier")
    @classmethod
    def shouted(cls, name):
        return name.upper()


def ask(output, plan=BOTH, **options):
    return orchestrator.run("How is my parcel?", plan=plan, output=output, capabilities=CAPABILITIES, **options)


def test_results_become_an_instance_and_the_planner_knows_the_fields(model, cli):
    endpoint = model(plan(LOOK), goals={FILL: [finish(RIGHT)]})
    run = ask(Delay, plan=None)
    assert (run.status, run.output, run.gaps, [each.id for each in run.tasks]) == ("completed", RIGHT, [], ["look"])
    assert run.output_as(Delay).carrier == "BLUE DART"
    assert "days_late" in next(text_of(body) for body in endpoint.requests if kind_of(body) == "plan")
    assert [cli(command, run.run_id).status for command in ("replay", "audit", "why", "verify")] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("given", "field", "why"),
    [
        (RIGHT | {"days_late": None}, "days_late", "nothing was found"),
        ({"carrier": "Blue Dart"}, "days_late", "nothing was found"),
        (RIGHT | {"days_late": 9}, "days_late", "no source"),
        (RIGHT | {"carrier": "DHL"}, "carrier", "no evidence"),
        (RIGHT | {"carrier": "art"}, "carrier", "no evidence"),
        (RIGHT | {"carrier": " - "}, "carrier", "nothing was found"),
    ],
)
def test_a_field_that_nothing_supports_is_a_gap_and_never_in_an_instance(model, given, field, why):
    model(goals={FILL: [finish(given)]})
    run = ask(Delay)
    (gap,) = run.gaps
    assert (run.status, run.output, field in gap, why in gap) == ("partial", RIGHT | {field: None}, True, True)
    with pytest.raises(ValidationError, match=field):
        run.output_as(Delay)


class Part(BaseModel):
    name: str | None


class Report(BaseModel):
    due: date
    currency: str
    late: bool | None
    mood: Literal["calm", "angry"] | None
    urgency: int | None = Field(ge=1, le=10)
    percent: int | None = Field(ge=0, le=100)
    summary: str | None = Field(json_schema_extra={"format": "prose"})
    parts: list[Part]
    counts: dict[str, int]


REPORT = {
    "due": "2026-03-15",
    "currency": "€",
    "late": True,
    "mood": "angry",
    "urgency": 9,
    "percent": 7,
    "summary": "Sadly it is a week behind: 7 days.",
    "parts": [{"name": "Lid"}],
    "counts": {"jar": 48},
}


def test_judgements_prose_and_other_spellings_are_kept(model):
    model(goals={FILL: [finish(REPORT)]})
    run = ask(Report)
    assert (run.gaps, run.output, run.usage.model_calls) == ([], REPORT, 1)
    assert run.output_as(Report).due == date(2026, 3, 15)


def test_guesses_are_found_in_prose_percentages_lists_and_keys(model):
    guesses = {"percent": 35, "summary": "11 days late.", "parts": [{"name": "spoon"}], "counts": {"cup": 5}}
    model(goals={FILL: [finish(REPORT | guesses)]})
    run = ask(Report)
    assert run.output == REPORT | {"percent": None, "summary": None, "parts": [{"name": None}], "counts": {}}
    assert [gap.split("“")[1].split("”")[0] for gap in run.gaps] == ["percent", "summary", "parts[].name", "counts.*"]
    assert run.output_as(Report).percent is None


def test_after_a_failure_findings_stand_and_judgements_do_not(model):
    model(goals={FILL: [finish(REPORT)]})
    run = ask(Report, plan(LOOK, FEE, direct("down", "broken")))
    assert (run.status, run.output) == ("partial", REPORT | {"late": None, "mood": None, "urgency": None})


def test_a_branch_not_taken_and_a_replaced_task_spare_judgements(model):
    mended = plan(LOOK, direct("pay", "refund") | {"when": "${look.days_late} > 10"})
    model(plan(direct("down", "broken")), mended, goals={FILL: [finish(REPORT)]})
    run = ask(Report, plan=None)
    assert (run.gaps, run.status, run.output) == ([], "completed", REPORT)


def test_an_earlier_task_launders_no_guess(model):
    guess = {"carrier": "DHL", "days_late": 9}
    model(goals={"Find out": [finish("DHL is 9 days late.")], FILL: [finish(guess)]})
    assert ask(Delay, plan(task("t", "assistant", "Find out"))).output == {"carrier": None, "days_late": None}


def test_with_nothing_finished_no_model_is_asked(model):
    model()
    run = ask(Delay, plan(direct("down", "broken")))
    assert (run.status, run.output, run.usage.model_calls) == ("failed", None, 0)


@pytest.mark.parametrize("reply", [finish("Late."), call("clarify", question="Which?"), call("give_up", reason="No")])
def test_filling_never_waits_for_a_person(model, cli, reply):
    model(goals={FILL: [reply]})
    run = ask(Delay)
    assert (run.status, run.pending, run.output, "no output" in run.gaps[0]) == ("partial", [], None, True)
    assert cli("replay", run.run_id).status == 0


def test_one_specialist_fills_the_fields_itself(model):
    model(goals={"parcel": [call("shipment"), finish(RIGHT | {"carrier": "DHL"})]})
    run = ask(Delay, plan=None, specialist="assistant")
    assert (run.status, run.output, run.usage.model_calls) == ("partial", RIGHT | {"carrier": None}, 2)
    model(goals={"parcel": [finish("Late.")]})
    run = ask(Delay, plan=None, specialist="assistant")
    assert (run.status, run.pending, "does not fit" in run.gaps[0]) == ("failed", [], True)
    with pytest.raises(InputError, match="Did you mean 'assistant'"):
        ask(Delay, plan=None, specialist="asistant")


def test_a_small_model_is_told_the_fields_only_when_there_are_some(guided_model, shop):
    def reply(body):
        if kind_of(body) == "plan":
            return plan(
                direct("a", "sql", query="SELECT count(*) AS n FROM customers") | {"goal": "How many customers?"}
            )
        assert "- total" in text_of(body)
        return finish({"total": 8})

    endpoint = guided_model(handler=reply)
    assert orchestrator.run("How many customers?", shop, output=TOTAL).output == {"total": 8}
    orchestrator.run("How many customers?", shop)
    typed, untyped = (body["messages"] for body in endpoint.requests if kind_of(body) == "plan")
    assert typed[:-1] == untyped[:-1]
    assert typed[-1]["content"] == untyped[-1]["content"] + "\nWanted: total"


@pytest.mark.anyio
async def test_a_run_stays_typed_through_a_wait_a_replay_and_a_fork(model):
    model(goals={FILL: [finish(RIGHT)]})
    paying = plan(LOOK, FEE, direct("pay", "refund", "look"))
    async with Orchestrator(capabilities=CAPABILITIES) as first:
        run = await first.run("Refund", plan=paying, output=Delay, key="k")
        assert (run.status, run.output, (await first.replay(run.run_id)).divergence) == ("waiting", None, None)
        assert (await first.run("Refund", plan=paying, output=Delay, key="k")).run_id == run.run_id
        with pytest.raises(InputError, match="another request"):
            await first.run("Refund", plan=paying, output=Report, key="k")
    async with Orchestrator(capabilities=CAPABILITIES) as second:
        await second.approve(run.pending[0].id)
        fork = await second.fork(run.run_id, "fee")
        assert (fork.status, fork.output) == ("completed", RIGHT)
        assert [(await second.replay(each.run_id)).divergence for each in (run, fork)] == [None, None]
    records = Records()
    assert records.get(run.run_id).output_as(Delay).days_late == 7
    records.close()


def test_the_command_takes_a_schema_and_a_row_that_fits_costs_no_call(cli, model, write, shop):
    model(goals={"Count": [call("sql", query="SELECT count(*) FROM customers"), finish({"total": 8})]})
    counting = write("plan.json", plan(direct("a", "sql", query="SELECT count(*) AS total FROM customers")))
    given = ("run", "Count", "--files", shop, "--output", write("schema.json", TOTAL), "--json")
    ran = cli(*given, "--plan", counting)
    assert (ran.status, ran.json()["output"], ran.json()["usage"]["model_calls"]) == (0, {"total": 8}, 0)
    assert cli(*given, "--specialist", "analyst").json()["output"] == {"total": 8}


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ("{", "Expecting"),
        ([1], "an object"),
        ({"type": "array"}, "an object"),
        ({}, "no `properties`"),
        ({"properties": {"a": {"type": "money"}}}, "not valid"),
        ({"properties": {"a": {"pattern": "("}}}, "regex"),
        ({"properties": []}, "not of type"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "not followed"),
        ({"properties": {"a": {"$ref": "#/$defs/b"}}}, "leads nowhere"),
        ({"properties": {"a": {"$ref": "#/properties/a"}}}, "only to itself"),
        ({"properties": {f"field{n}": {"type": "string"} for n in range(1_000)}}, "20,000"),
    ],
)
def test_a_bad_schema_is_refused_before_a_run_starts(cli, write, schema, problem):
    ran = cli("run", "Go", "--plan", write("plan.json", plan(FEE)), "--output", write("schema.json", schema))
    assert (ran.status, problem in ran.err, cli("runs", "--json").json()) == (2, True, [])


@pytest.mark.parametrize("output", [int, 5, Delay(carrier="x"), "missing.json"])
def test_the_library_refuses_what_is_no_schema(output):
    with pytest.raises(InputError, match="output schema"):
        ask(output)


def test_over_http(serve, model):
    class Total(BaseModel):
        total: int

    model(goals={FILL: [finish({"total": 5})], "Add": [call("calculate", expression="2 + 3"), finish({"total": 5})]})
    with Client(serve().url) as client:
        assert client.run("Sum", plan=plan(FEE), output=Total, key="k").output_as(Total).total == 5
        assert client.run("Add 2 and 3", specialist="calculator", output=TOTAL).output == {"total": 5}
        with pytest.raises(InputError, match="another request"):
            client.run("Sum", plan=plan(FEE), output=TOTAL, key="k")
        with pytest.raises(InputError, match="output schema"):
            client.run("Sum", output={"type": "array"})
