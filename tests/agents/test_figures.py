"""A figure's sign, scale, unit and spelling, each through a run."""

import pytest

import orchestrator
from orchestrator import Orchestrator, Output, capability
from tests.script import call, direct, finish, plan, task, text_of

WRONG = [
    (507.5, ["€507.5m", "507.5K", "507.5 million", "507.5 Mio. €", "507.5万", "$507.5bn"]),
    (507.5, ["-507.5", "€-507.5", "−€507.5", "It is –507.5", "利润为-507.5"]),
    ("€2.5m", ["2.5", "€2.5", "2.5 billion", "$2.5m"]),
    ("4.50 euros", ["450%", "4.5%", "4,5 Prozent", "百分之4.5", "$4.50", "4.50 GBP", "4.5美元", "4.50 dollars"]),
    (4.5, ["450%"]),
    ("12%", ["€12", "twelve euros"]),
    (-500, ["A profit of 500", "A loss of 500", "nine hundred euros", "neunhundert Euro", "九百元", "Nine"]),
    ("利润为-500元", ["利润为500元"]),
    ("One manager signs", ["The discount is 100%", "one hundred percent"]),
    ("1 manager signs", ["The discount is 100%"]),
    (1.234, ["1234", "It is 1234."]),
    ("1.234,50", ["1.23", "123450", "50"]),
    ("28.03.2025", ["27 March 2025", "2025年3月27日", "28. April 2025", "三月二十七日"]),
    ("03.04.2025", ["4 March 2025"]),
    ("三十天", ["13天", "四十天", "forty-five days"]),
    ("Invoice INV-101", ["INV-102"]),
]
RIGHT = [
    (507.5, ["€507.50", "507,50 €", "507.5 m of rope", "USD507.5", "507.5元"]),
    (-500, ["-500", "−€500", "€-500", "A loss of 500 (-500)", "利润为-500元"]),
    ("a loss of 500", ["A loss of 500", "five hundred", "fünfhundert Euro", "五百元"]),
    ("100元-200元", ["200元"]),
    (0.125, ["12.5%", "12,5 %", "12.5 per cent", "0,125"]),
    (1, ["100%"]),
    (12, ["12%", "twelve percent", "百分之十二", "douze pour cent"]),
    ("12 percent", ["0.12", "12", "12％"]),
    ("$40", ["40 dollars", "USD 40", "40美元", "CA$40", "40"]),
    ("In 2024 $40 and 50 EUR", ["€50 in 2024"]),
    ("1.234,50", ["1,234.50", "1234.5", "1 234,50", "1'234.50"]),
    (1234, ["Es sind 1.234 Stück", "1 234 commandes", "1.2K"]),
    (1234, ["one thousand two hundred and thirty-four", "一千二百三十四"]),
    (1234567, ["1.234.567", "12,34,567", "1,2 Millionen", "123万", "1.2M"]),
    ("€2.5m", ["2.5 million", "2,500,000 euros", "2,5 Mio. €", "250万欧元", "two million five hundred thousand"]),
    ("28.03.2025", ["28 March 2025", "2025-03-28", "March 28", "28/03/2025", "3/28/2025", "in 2025"]),
    ("2025-03-28", ["28. März 2025", "le 28 mars", "28 de marzo de 2025"]),
    ("2025-03-28", ["2025年3月28日", "二〇二五年三月二十八日", "2025年3月"]),
    ("Pay by March 15.", ["By 15 March", "3月15日", "On day 15"]),
    ("Rope 2 150.00, sail 3 400 EUR; mast,12,30", ["2 at 150.00", "3 at 400", "12 at 30"]),
    ("200 to 300 by 2025-09-21", ["between two hundred and three hundred", "Sept. 21, 2025", "200, twenty-first"]),
    ("三十天", ["30天", "thirty days"]),
    ("一万二千零五元", ["12,005"]),
    ("a thirty-day trial for two", ["30 days for 2"]),
    ("quatre-vingt-dix jours", ["90 days"]),
    (7, ["One of the two is due once, at 7 per cent", "Amount due EUR 7"]),
    (7, ["万一有问题，一般是7天，十分重要", "7 may be late"]),
]


@pytest.mark.parametrize(
    ("value", "answer", "grounded"),
    [(value, answer, rows is RIGHT) for rows in (WRONG, RIGHT) for value, answers in rows for answer in answers],
)
def test_sign_scale_unit_and_spelling(value, answer, grounded):
    look = capability(name="look")(lambda: value)
    model = orchestrator.ScriptedModel(goals={"Find": [call("look"), finish(answer)]})
    run = orchestrator.run("Go", plan=plan(task("t", "assistant", "Find")), capabilities=[look], model=model)
    assert (run.tasks[0].grounded, "unsupported" in run.answer) == (grounded, not grounded)
    assert run.usage.model_calls == 2 + (not grounded)


def test_a_dropped_sign_is_asked_about_and_can_be_mended(model):
    endpoint = model(goals={"Find": [call("change"), finish("It fell by 5"), finish("It fell by 5 (-5)")]})
    change = capability(name="change")(lambda: -5)
    assert orchestrator.run("Go", plan=plan(task("t", "assistant", "Find")), capabilities=[change]).tasks[0].grounded
    assert "minus sign" in text_of(endpoint.requests[2])


@pytest.fixture
def people(write):
    rows = "".join(f"{n},{'Oslo' if n % 4 else 'Rome'},90,2024-05-06\n" for n in range(1, 1501))
    return write("data/people.csv", f"id,city,minutes,day\n{rows}").parent


@pytest.mark.parametrize(
    ("selected", "answer", "grounded"),
    [
        ("*", "There are 1000 people", False),
        ("city", "There are 1,000 people", False),
        ("*", "Person 17 lives in Oslo", True),
        ("count(*)", "There are 1500 people", True),
        ('min(city) as "9912"', "Sales were 9912", False),
        ("{'9912': min(city)}", "Sales were 9912", False),
        ('count(*) filter (year(day) = 2024) as "2024"', "2024: 1500", True),
        ("round(100.0 * count(*) filter (where city = 'Rome') / count(*), 1)", "25%", True),
        ("percentile_cont(0.5) within group (order by id)", "750.5", True),
        ("100 * (1 - min(id) / max(id))", "99.9%", True),
        ("sum(id * minutes / 100)", "1,013,175", True),
        ("greatest(-1 * min(id), 0) + sum(1)", "1500", True),
        ("strftime(min(day), '%Y-%m-01')", "1 May 2024", True),
        ("sum(minutes) / 60.0", "2250 hours", True),
        ("sum(id) / 60.0", "18762.5", False),
        ("max(minutes), 60", "60", False),
        ("max(minutes) * 12 / 100", "10.8", False),
        ("max(id) * 12 + 0 * year(max(day))", "18000", False),
        ("min(city), 100 / 1", "100", False),
        ("min(city), 100 + 100, min(id) / max(id)", "200", False),
    ],
)
def test_what_a_query_gives_and_what_it_only_says(model, people, selected, answer, grounded):
    model(goals={"Find": [call("sql", query=f"select {selected} from people"), finish(answer)]})
    (found,) = orchestrator.run("Go", people, plan=plan(task("t", "analyst", "Find"))).tasks
    assert found.grounded is grounded
    assert not grounded or {claim.source.name for claim in found.figures} == {"people.csv"}


def test_a_cut_list_is_not_counted_by_a_later_task_but_may_be_listed(model):
    some = capability(name="some")(lambda: Output([1, 2, 3], cut="There are more."))
    model(goals={"Count": [finish("There are 3")], "List": [finish([1, 2, 3])]})
    tasks = plan(direct("a", "some"), task("b", "assistant", "Count", "a"), task("c", "assistant", "List", "a"))
    assert [t.grounded for t in orchestrator.run("Go", plan=tasks, capabilities=[some]).tasks] == [True, False, True]


@pytest.mark.parametrize(
    ("goal", "grounded"), [("In hours", True), ("In Stunden", True), ("是几小时", True), ("In boxes", False)]
)
def test_a_units_factor_in_any_language(model, goal, grounded):
    model(goals={goal: [call("calculate", expression="90 / 60"), finish(1.5)]})
    assert orchestrator.run("It took 90", plan=plan(task("t", "calculator", goal))).tasks[0].grounded is grounded


@pytest.mark.parametrize(("answer", "unsupported"), [("INV-101", []), ("INV-102", ["102"]), ("It costs 3", ["3"])])
def test_a_heading_is_a_source_and_its_line_is_not(model, write, answer, unsupported):
    folder = write("data/bill.md", "# Invoice INV-101\n\nThe rope is unpaid.\n").parent
    model(goals={"Find": [call("search_documents", query="rope"), finish(answer)]})
    (found,) = orchestrator.run("Go", folder, plan=plan(task("t", "researcher", "Find"))).tasks
    assert (found.unsupported, found.sources[0].name) == (unsupported, "bill.md")


@pytest.mark.parametrize("asks", [call("pay", amount=90), call("clarify", question="How much?")])
async def test_a_denials_reason_is_a_persons_word(model, asks):
    @capability(effect="write")
    def pay(amount: int) -> str:
        return "paid"

    model(goals={"Pay": [asks, finish("It should be 40 euros")]})
    async with Orchestrator(capabilities=[pay], user="maria") as desk:
        run = await desk.run("Go", plan=plan(task("t", "assistant", "Pay")))
        (claim,) = (await desk.deny(run.pending[0].id, "Make it 40 euros")).tasks[0].figures
    assert (claim.text, claim.source.name, claim.source.place) == ("40", "person", "maria")


@pytest.mark.parametrize(
    ("text", "value"), [("1.234,50 €", 1234.5), ("28.03.2026", "2026-03-28"), ("01/02/2026", None)]
)
def test_an_operand_in_another_spelling_is_read_but_never_guessed(text, value):
    tasks = plan(direct("a", "look"), direct("b", "calculate", expression="(${a})"))
    run = orchestrator.run("Go", plan=tasks, capabilities=[capability(name="look")(lambda: text)])
    assert run.tasks[1].value == value
