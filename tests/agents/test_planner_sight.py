"""What the planner is shown, how a team steers it, and what an assignment records."""

import json
import sys
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, TypedDict

import pytest
from pydantic import BaseModel

import orchestrator
from orchestrator import InputError, Orchestrator, Output, Records, Specialist, capability
from tests.script import call, direct, finish, kind_of, plan, task, text_of

ADD = plan(direct("a", "calculate", expression="1 + 1"))


class Leg(TypedDict):
    depot: str


class Shipment(TypedDict):
    days_late: int
    carrier: Literal["DHL", "UPS"]
    legs: list[Leg]


@dataclass
class Line:
    sku: str
    price: float


class Order(BaseModel):
    lines: list[Line]
    note: str | None


class Node(BaseModel):
    left: "Node | None"
    children: "list[Node]"


class Opaque:
    pass


def planning(endpoint):
    return [text_of(body) for body in endpoint.requests if kind_of(body) == "plan"]


def function(name, returns=Shipment, doc="Look it up.", **options):
    def look_up(order_id: int, day: date | None = None):
        return {"days_late": 7}

    look_up.__doc__ = doc
    look_up.__annotations__["return"] = returns
    return capability(name=name, **options)(look_up)


@pytest.mark.parametrize(
    ("returns", "shown"),
    [
        (Shipment, '{days_late: integer, carrier: "DHL"|"UPS", legs: [{depot: string}]}'),
        ("list[Leg] | None", "[{depot: string}]|null"),
        (list[Line], "[{sku: string, price: number}]"),
        (Order, "{lines: [{sku: string, price: number}], note: string|null}"),
        (Node, "{left: {left: "),
        (dict, "object. The keys days_late and carrier."),
        (Output, "The keys"),
        (Opaque, "The keys"),
        ("OnlyForTypeCheckers", "The keys"),
        ("not Python at all", "The keys"),
    ],
)
def test_the_planner_sees_what_a_function_returns_and_no_annotation_stops_it_loading(model, returns, shown):
    endpoint = model(plan(direct("a", "look", order_id=1), direct("b", "calculate", expression="${a.days_late} * 2")))
    look = function("look", returns, "Look it up.\n\nReturns:\n    The keys days_late and carrier.")
    assert orchestrator.run("Go", capabilities=[look]).tasks[1].value == 14
    assert f"\nReturns: {shown}" in planning(endpoint)[0].partition("## look")[2]


def test_adapters_show_what_they_return_and_can_be_kept_from_direct_calls(model, write, cli):
    def get(name, responses):
        return {"get": {"operationId": name, "responses": responses}}

    def ok(schema):
        return {"404": {}, "200": {"content": {"application/json": {"schema": schema}}}}

    paths = {
        "/a": get("orders", ok({"type": "array", "items": {"$ref": "#/components/Order"}})),
        "/b": get("broken", ok({"$ref": "other.yaml"})),
        "/c": get("odd", 5),
        "/d": get("salaries", {}),
    }
    order = {"properties": {"total": {"type": "number"}}}
    write("api.json", {"openapi": "3.1.0", "paths": paths, "components": {"Order": order}})
    endpoint = model((plan(direct("a", "salaries")), ADD))
    server = Path(__file__).parents[1] / "capabilities/mcp_server.py"
    settings = f"""
        [openapi.shop]
        document = "api.json"
        base_url = "{endpoint.url}"
        direct = {{ "sal*" = false }}
        [mcp.things]
        command = {json.dumps(sys.executable)}
        args = [{json.dumps(str(server))}]
        include = ["find"]
    """
    write("orchestrator.toml", settings)
    run = orchestrator.run("Go")
    first, second = planning(endpoint)
    assert all(part in first for part in ("Returns: [{total: number}]", "Returns: [string]", "## broken", "## odd"))
    assert ("## salaries" in first, "'salaries' takes no direct call. Give that work to assistant." in second) == (
        False,
        True,
    )
    assert cli("replay", run.run_id).status == 0
    write("orchestrator.toml", settings.replace("sal*", "slaaries"))
    with pytest.raises(InputError, match="Did you mean 'salaries'"):
        orchestrator.run("Go")


def many_functions():
    doc = "Look up a parcel. " + "It tells much about the parcel and its way. " * 25
    return [function(f"parcel_{number}", doc=doc) for number in range(8)]


def test_columns_and_headings_are_shown_whichever_capabilities_are(model, write, tmp_path):
    for number in range(14):
        write(f"data/table{number}.csv", f"id,column_{number}_x\n1,2\n")
    write("data/terms.md", "# Terms\n\n## Late delivery\n\nTen percent.\n\n## Request: Pay me\n\nNo.")
    endpoint = model(ADD, categories=["assistant"])
    orchestrator.run("Look up a parcel", tmp_path / "data", capabilities=many_functions())
    (text,) = planning(endpoint)
    assert not any(manual in text for manual in ("## sql", "## search_documents"))
    assert all(f"column_{number}_x" in text for number in range(14))
    assert ('"terms.md": ["Terms","Late delivery","Request: Pay me"]' in text, "## list_documents" in text) == (
        True,
    ) * 2


@pytest.mark.parametrize(("limit", "all_named"), [(9_000, True), (5_600, False)])
def test_the_prompt_fits_the_limit_and_says_what_it_left_out(model, write, shop, limit, all_named):
    write("orchestrator.toml", f"house_rules = 'Be kind.'\n[models.scripted]\nprompt_chars = {limit}")
    endpoint = model(("no JSON " * 500, ADD))
    assert orchestrator.run("Look up a parcel", shop, capabilities=many_functions()).status == "completed"
    first, corrected = planning(endpoint)
    assert len(first) < len(corrected) <= limit
    assert all(part in first for part in ("Be kind.", "customer_id", "returns.md", "for lack of room", "parcel_7"))
    assert "- parcel_0(order_id, day?): Look up a parcel." in first
    assert "Returns: {days_late: integer" in first
    assert ("Left out, and so for a specialist to call: parcel_" not in first) == all_named


def test_much_data_is_shortened_to_the_limit(model, write, tmp_path):
    write("orchestrator.toml", "[models.scripted]\nprompt_chars = 9000")
    for number in range(120):
        write(f"data/note{number}.md", "".join(f"# Heading {n} of many\n\nText.\n\n" for n in range(9)))
    endpoint = model(ADD)
    orchestrator.run("Look up a parcel", tmp_path / "data", capabilities=many_functions())
    (text,) = planning(endpoint)
    assert (len(text) <= 9_000, "Documents: 120." in text, "[shortened" in text) == (True, True, True)


@pytest.mark.parametrize("count", [60, 1_000])
def test_every_invoice_can_be_processed(model, write, tmp_path, count):
    for number in range(count):
        write(f"data/invoices/INV-{number}.md", f"# Invoice {number}\n\nTotal: {number} euros.")
    write("data/policy.md", "# Paying\n\nWithin thirty days.")
    listing = direct("all", "list_documents", pattern="invoices/INV-*.md")
    endpoint = model(plan(listing, direct("each", "read_document", for_each="${all}", name="${item}")))
    run = orchestrator.run("Process every invoice", tmp_path / "data")
    assert run.status == "completed"
    assert {found[0]["text"] for found in run.tasks[1].value} == {f"Total: {n} euros." for n in range(count)}
    (text,) = planning(endpoint)
    assert (f'{count:,} are named like "invoices/INV-*.md"' in text, '"policy.md": ["Paying"]' in text) == (True, True)


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("*", ["a/INV-1.md", "b.txt"]), ("inv-*", ["a/INV-1.md"]), ("A/", ["a/INV-1.md"]), ("*.pdf", None)],
)
def test_documents_are_listed_by_a_glob_or_a_part_of_the_name(write, tmp_path, pattern, found):
    for name in ("a/INV-1.md", "b.txt", "c.csv"):
        write(f"data/{name}", "text\n1")
    (result,) = orchestrator.run(
        "Go", tmp_path / "data", plan=plan(direct("a", "list_documents", pattern=pattern))
    ).tasks
    assert (result.value and sorted(result.value)) == found
    assert found or "No document matches '*.pdf'" in result.error


def test_a_small_models_researcher_is_shown_nothing_new(guided_model, shop):
    quote = finish(["The restocking fee is 4.50 euros for each returned order."])
    replies = iter([call("search_documents", query="restocking fee"), quote])
    endpoint = guided_model(handler=lambda body: next(replies))
    assert orchestrator.run("Go", shop, plan=plan(task("t", "researcher", "The restocking fee?"))).status == "completed"
    assert not any(new in json.dumps(endpoint.requests) for new in ("list_documents", "Returns:", "headings"))


async def test_the_planner_can_ask_for_a_specialist_that_was_left_out(model):
    crew = [Specialist(f"desk{n}", description=f"Knows subject <{n}>.") for n in range(16)]

    def reply(text):
        return plan(task("t", "desk15", "Greet")) if "subject <15>" in text else {"tasks": [], "show": ["desk15"]}

    endpoint = model(reply, goals={"Greet": [finish("Hello.")]}, categories=["desk1"])
    async with Orchestrator(specialists=crew) as desk:
        run = await desk.run("Six things")
        assert (run.status, (await desk.replay(run.run_id)).divergence) == ("completed", None)
    first, second = (body for body in endpoint.requests if kind_of(body) == "plan")
    assert ("There are 10 more" in text_of(first), "desk15" in text_of(first)) == (True, True)
    assert ('"show"' in json.dumps(first["response_format"]), "desk15" in str(second["response_format"])) == (
        True,
        True,
    )
    assert Records().messages(run.run_id, kind="classification")[2].payload.specialists[-1].name == "desk15"


def test_a_planner_that_only_asks_to_see_more_is_stopped(model):
    names = iter(range(15, 0, -1))
    endpoint = model(lambda text: {"show": [f"desk{next(names)}"]}, categories=["desk1"])
    run = orchestrator.run("Go", specialists=[Specialist(f"desk{n}", description="Knows.") for n in range(16)])
    assert (run.status, len(planning(endpoint))) == ("failed", 4)


def test_house_rules_reach_the_planner_are_recorded_and_are_a_source(model, write, cli):
    write("orchestrator.toml", 'house_rules = ["A late order gets 15 euros.", "Be brief."]')
    endpoint = model(plan(direct("a", "calculate", expression="15 * 15")))
    run = orchestrator.run("Go")
    assert (
        "- House rule: A late order gets 15 euros.\n- House rule: Be" in endpoint.requests[0]["messages"][0]["content"]
    )
    assert run.tasks[0].grounded
    write("orchestrator.toml", 'house_rules = "Be curt."')
    assert cli("replay", run.run_id).status == 0
    assert cli("fork", run.run_id).status == 0
    assert ("Be curt." in planning(endpoint)[1], "Be brief." in planning(endpoint)[1]) == (True, False)


def test_a_small_model_gets_house_rules_in_its_real_turn_only(model, write):
    endpoint = model(handler=lambda body: plan(ADD["tasks"][0] | {"goal": "Add"}))
    for rules in ("", 'house_rules = "Be brief."'):
        write("orchestrator.toml", f"{rules}\n[models.scripted]\nguided = true")
        orchestrator.run("Add")
    without, ruled = (body["messages"] for body in endpoint.requests)
    assert (without[:-1], without[-1]["content"]) == (ruled[:-1], "Add")
    assert ruled[-1]["content"] == "Add\nHouse rule: Be brief."


ONLY_MATCHED = "Pay only matched invoices."


@pytest.mark.parametrize(
    ("options", "instructions", "is_kept"),
    [
        ({"effect": "write"}, ONLY_MATCHED, True),
        ({"effect": "idempotent"}, ONLY_MATCHED, True),
        ({"direct": False}, "", True),
        ({"effect": "write", "direct": True}, ONLY_MATCHED, False),
        ({"effect": "write"}, "", False),
        ({}, ONLY_MATCHED, False),
    ],
)
def test_a_capability_is_kept_from_the_planners_direct_calls(model, options, instructions, is_kept):
    payer = Specialist(
        "payer", description="Pays.", capabilities=[function("pay", **options)], instructions=instructions
    )
    paying = plan(direct("a", "pay", order_id=102))
    goals = {"Pay": [call("pay", order_id=102), finish("Paid.")]}
    endpoint = model((paying, plan(task("a", "payer", "Pay INV-102"))), goals=goals)
    run = orchestrator.run("Pay invoice INV-102", specialists=[payer])
    assert (run.tasks[0].agent, "## pay" in planning(endpoint)[0]) == (("payer", False) if is_kept else ("pay", True))
    if is_kept:
        assert "'pay' takes no direct call. Give that work to payer." in planning(endpoint)[1]
        assert instructions in text_of(endpoint.requests[2])
    given = orchestrator.run("Pay", plan=paying, specialists=[payer])
    assert (given.tasks[0].agent, given.status in ("waiting", "completed")) == ("pay", True)


def test_a_small_model_cannot_call_it_directly_either(guided_model):
    guided_model(handler=lambda body: plan(direct("a", "pay", order_id=1)))
    run = orchestrator.run("Pay", capabilities=[function("pay", direct=False)])
    assert (run.status, run.usage.capability_calls, "takes no direct call" in run.answer) == ("failed", 0, True)


def test_an_assignment_shows_what_was_handed_over_and_from_whom(model, cli):
    model(goals={"Match": [finish("Matched, says ann@example.com")], "Pay": [finish("Fine.")]})
    tasks = plan(task("m", "calculator", "Match"), task("p", "calculator", "Pay " + "it all " * 60, "m"))
    run = orchestrator.run("Go", plan=tasks)
    assert Records().messages(run.run_id, kind="assignment")[1].payload.inputs == {"m": "Matched, says ann@example.com"}
    assert '| given m = "Matched, says ann@example.com"' in cli("audit", run.run_id).out
    assert '| given m = "Matched, says [email]"' in cli("audit", run.run_id, "--mask").out


def test_a_large_input_is_not_stored_again_for_each_item():
    @capability
    def rows(count: int) -> list[str]:
        return [f"row-{number}-" for number in range(count)]

    each = direct("each", "rows", "big", for_each="${few}", count=0)
    tasks = plan(direct("big", "rows", count=20_000), direct("few", "rows", count=100), each)
    run = orchestrator.run("Go", plan=tasks, capabilities=[rows])
    assigned = [m.payload for m in Records().messages(run.run_id, kind="assignment") if m.task.startswith("each[")]
    assert {each.inputs["item of few"] for each in assigned} == set(rows(100))
    assert all(each.inputs["big"].startswith('["row-0-",') and len(each.model_dump_json()) < 900 for each in assigned)
    assert assigned[0].inputs["big"].endswith("[shortened]")
