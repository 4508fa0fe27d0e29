"""Everyday wordings over one folder, which code answers for a small model with no call to it."""

import pytest

import orchestrator

FILES = {
    "Sailings 2025.csv": "SailingNo,BoatCode,TripType,SeaState,Pier,CrewHours,FuelCost,Takings,LeftLate\n"
    "S1,B1,Charter,calm,North,5,40,900,Yes\nS2,B1,Ferry,rough,South,2,15,100,No\n"
    "S3,B2,Ferry,rough,South,3,25,150,Yes\nS4,B1,Ferry,calm,South,1,10,120,No\nS5,B3,Tour,rough,North,4,30,300,No\n",
    "boat catalogue.csv": "BoatCode,BoatName,HullType,Builder,Price,HeatedCabin\n"
    "B1,Puffin,Steel,Tarn Yard,5000,Yes\nB2,Skua,Steel,Holm Yard,9000,No\nB3,Tern,Wood,Holm Yard,700,Yes\n",
    "terms.md": "Residents get 2 free crossings. Residents get 20% off a ticket.\n\n"
    "A calm sea earns a bonus of £4. A rough sea earns a bonus of £11.\n\n"
    "Lifejackets are lent free. A lost pass is replaced for £6.\n",
}


@pytest.fixture
def ask(guided_model, write):
    for name, text in FILES.items():
        write(f"data/{name}", text)
    endpoint = guided_model()

    def values(request):
        run = orchestrator.run(request, "data")
        assert endpoint.requests == []
        return [[*task.value[0].values()] if isinstance(task.value, list) else task.value for task in run.tasks]

    return values


@pytest.mark.parametrize(
    ("asked", "values"),
    [
        ("How many ferry trips were there?", [3]),
        ("What is the most common type of trip?", [["Ferry", 3]]),
        ("How many sailings were late?", [2]),
        ("How many boats have a heated cabin?", [2]),
        ("How many sailings were from the South pier, including any rough ones?", [3]),
        ("What did we spend on fuel?", [120]),
        ("How many sailings were rough? What's their combined fuel cost?", [3, 70]),
        ("Find our priciest boat.", [["Skua", 9000]]),
        ("What was the highest fuel cost, and which pier was it at?", [40, "North"]),
        ("Which pier had the most takings, how much, and how many sailings did it have?", [["North", 1200], 2]),
        ("Which pier has the most sailings, whatever their type?", [["South", 3]]),
        ("What discount do residents get?", ["Residents get 20% off a ticket."]),
        (
            "Which sea state is most common, and what bonus does that sea earn?",
            [["rough", 3], "A rough sea earns a bonus of £11."],
        ),
        (
            "A passenger is asking about the lifejackets and the cost of a lost pass. What are they?",
            ["Lifejackets are lent free.", "A lost pass is replaced for £6."],
        ),
    ],
)
def test_it_is_read_as_it_was_meant(ask, asked, values):
    assert ask(asked) == values


def test_a_word_that_is_a_value_in_one_table_and_a_column_in_another(ask, write):
    write("data/staff.csv", "Name,Ferry\nAda,Dawn\nBo,Dusk\nCy,Dawn\n")
    assert ask("Which ferry has the most staff?") == [["Dawn", 2]]
    assert ask("How many ferry trips were there?") == [3]


def test_the_rate_for_one_thing_is_not_multiplied_by_an_earlier_count(ask, write):
    write("data/deposits.md", "The deposit is £50 for a trip.")
    assert ask("How many ferry trips were there? What is the deposit for a ferry trip?") == [
        3,
        "The deposit is £50 for a trip.",
    ]


@pytest.mark.parametrize(("kind", "grounded"), [("lost", True), ("torn", False)])
def test_a_sentence_about_another_kind_of_the_thing_is_marked(ask, write, kind, grounded):
    write("data/terms.md", "The fee is £6 for a lost pass.")
    assert orchestrator.run(f"What is the fee for a {kind} pass?", "data").tasks[0].grounded is grounded
