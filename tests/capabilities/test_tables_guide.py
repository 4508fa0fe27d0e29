"""What models are told about the tables, and which queries a small one may write."""

import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator_capabilities.folder import list_files
from orchestrator_capabilities.tables import Tables
from orchestrator_contracts.calls import Focus

FILES = {
    "members.csv": "id,name,town,active\n1,Ada Lind,York,yes\n2,Bo O'Hara,New York,no\n3,Cy Roy,York,yes\n",
    "plants.csv": "plant_id,name,group,price,height_cm\n"
    "1,Red Rose,Shrub,10.5,120\n2,White Rose,Shrub,8,90\n3,Mint,Herb,2,30\n",
    "orders.csv": "order_id,member_id,plant_id,placed,quantity,status\n"
    "11,1,1,2023-03-01,2,sent\n12,1,3,2024-03-09,10,sent\n13,2,2,2024-05-02,1,lost\n14,1,3,2024-06-30,5,sent\n",
}
LIBRARY = """CREATE TABLE Band (Ref INTEGER PRIMARY KEY, Name TEXT);
CREATE TABLE Song (Title TEXT, PlayedBy INT REFERENCES band, Seconds INT, Bytes INT);
INSERT INTO Band VALUES (1, 'The Larks'), (2, 'Owls');
INSERT INTO Song VALUES ('Welcome', 1, 400, 5), ('Greatest Day', 1, 200, 5), ('Night', 2, 310, 5);"""


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with closing(sqlite3.connect(folder / "music.sqlite")) as database:
        database.executescript(LIBRARY)
        database.executemany("INSERT INTO Song VALUES (?, 2, 10, 5)", [(f"Etude {n}",) for n in range(70)])
        database.commit()
    with closing(Tables(list_files(folder), tmp_path_factory.mktemp("cache"))) as tables:
        yield tables.capabilities()[0]


def pattern_of(guide):
    return guide.parameters["properties"]["query"]["pattern"]


def test_notes_give_types_keys_and_matching_cells(sql):
    guide = sql.guide(Focus(goal="How many orders came from york?"))
    assert guide.notes.splitlines()[1].startswith("orders, 4 rows: order_id INT, member_id INT -> members.id")
    assert "PlayedBy INT -> Band.Ref" in guide.notes
    assert "members.town = 'York'" in guide.notes
    assert (guide.matched, guide.parameters, guide.opening) == (["order", "york"], None, None)


@pytest.mark.parametrize(("vans", "is_key"), [(["V1", "V2", "V1"], True), (["V1", "V2", "V1", "kg"], False)])
def test_a_first_column_is_a_key_to_one_with_its_name_and_its_values(tmp_path, vans, is_key):
    (tmp_path / "fleet.csv").write_text("unit,colour\nV1,red\nV2,blue\n")
    (tmp_path / "trips.csv").write_text("unit,miles\n" + "".join(f"{van},{n}\n" for n, van in enumerate(vans)))
    with closing(Tables(list_files(tmp_path), tmp_path / ".cache")) as tables:
        assert ("-> fleet.unit" in tables.capabilities()[0].guide(Focus(goal="trips")).notes) is is_key


def test_a_superlative_that_fits_no_column_raises_a_doubt(sql):
    assert sql.guide(Focus(goal="Which order is the heaviest?", guided=True)).doubt


def test_accidental_and_unconnected_words_are_not_matched(sql):
    assert sql.guide(Focus(goal="What is the welcome gift?")).matched == []
    assert sql.guide(Focus(goal="Which members in York sing songs?")).matched == ["member", "york"]


def test_many_tables_are_listed_by_name(tmp_path):
    for name in [*"abcdefghijklm", "zebras"]:
        (tmp_path / f"{name}.csv").write_text("stripes\nsome\n")
    notes = Tables(list_files(tmp_path), tmp_path / ".cache").capabilities()[0].guide(Focus(goal="zebras")).notes
    assert notes.splitlines()[1].startswith("zebras,")
    assert notes.endswith("Others, to DESCRIBE: l, m")


@pytest.mark.parametrize(
    ("goal", "values"),
    [
        ("How many members live in New York?", [1]),
        ("How many active members are there?", [2]),
        ("How many orders were not sent?", [1]),
        ("How many members placed orders in 2024?", [2]),
        ("How many roses did we sell?", [3]),
        ("What was the revenue in March 2024?", [20]),
        ("How much did Bo O'Hara spend?", [8]),
        ("Total quantity for 2023 and for 2024", [2023, 2, 2024, 16]),
        ("How many orders were placed after 2024-05-01?", [2]),
        ("What is the average price of shrubs?", [9.25]),
        ("What is the lowest price?", [2]),
        ("What is the most expensive plant?", ["Red Rose", 10.5]),
        ("Which member has the most orders?", ["Ada Lind", 3]),
        ("Top 2 plants by revenue", ["Mint", 30, "Red Rose", 21]),
        ("Number of plants per group", ["Herb", 1, "Shrub", 2]),
        ("What is the status of order 13?", ["lost"]),
        ("Which town does Lind live in?", ["York"]),
        ("List the plants under $5", ["Mint"]),
        ("Count the songs longer than five minutes", [2]),
        ("How many songs do The Larks have?", [2]),
        ("How long is Greatest Day?", [200]),
        ("How many orders were placed in 2024 or later?", [3]),
        ("How many orders have a quantity of 5 or greater?", [2]),
        ("How many orders have a quantity not over 5?", [3]),
        ("How many orders were neither sent nor lost?", [0]),
        ("What is the average price, to two decimals, of shrubs?", [9.25]),
        ("How many orders have a quantity below their price?", [2]),
        ("Which member placed more orders than any other?", ["Ada Lind", 3]),
        ("What is the name of the cheapest one of the plants?", ["Mint", 2]),
        ("How many plants are taller than one metre?", [1]),
        ("How many orders were placed on 9 March 2024?", [1]),
        ("How many orders were placed from 10 March to 30 June 2024?", [2]),
        ("How many orders were placed between the 1st and 8th of March 2024?", [0]),
        ("How many orders were placed in the first half of 2024?", [3]),
        ("How many orders were placed since the second quarter of 2024?", [2]),
        ("How many orders were placed before the second half of 2023?", [1]),
        ("How many orders were placed on or after 2 May 2024?", [2]),
        ("How many orders were placed by 2 May 2024?", [3]),
        ("How many orders were placed from November to March 2024?", [1]),
    ],
)
async def test_a_plain_goal_leaves_one_query(sql, goal, values):
    guide = sql.guide(Focus(goal=goal, guided=True))
    assert guide.opening, guide.parameters
    output = await sql.invoke(guide.opening, None)
    assert [value for row in output.value for value in row.values()] == values
    assert re.fullmatch(pattern_of(guide), guide.opening["query"])


async def test_a_sentence_defines_a_term(sql):
    facts = ["Look up: bulk? An order with a quantity of 5 or more is a bulk order."]
    guide = sql.guide(Focus(goal="How many orders count as bulk?", facts=facts, guided=True))
    assert (await sql.invoke(guide.opening, None)).value == [{"count": 2}]


async def test_a_value_comes_from_an_earlier_result(sql):
    focus = Focus(goal="How many members live in that town?", facts=["Which town is first? York"], guided=True)
    assert (await sql.invoke(sql.guide(focus).opening, None)).value == [{"count": 2}]


@pytest.mark.parametrize(
    ("goal", "value"),
    [
        ("How many of those were in 2024?", 2),
        ("What quantity is that in total?", 17),
        ("How many of them were lost?", 1),
    ],
)
async def test_an_earlier_goal_lends_its_conditions_unless_this_one_has_its_own(sql, goal, value):
    guide = sql.guide(Focus(goal=goal, facts=["How many orders were sent? 3"], guided=True))
    assert [*(await sql.invoke(guide.opening, None)).value[0].values()] == [value]


@pytest.mark.parametrize(
    ("goal", "unread"),
    [
        ("How many urgent orders were sent?", "urgent"),
        ("How many members have retired?", "retired"),
        ("How many songs do members in York have?", "York|songs"),
        ("How many orders were placed in spring 2024?", "spring"),
        ("How many orders were placed on 9/3/2024?", "9/3"),
        ("How many orders were placed on 2 and 9 March 2024?", "2"),
        ("How many orders were placed in the 30 days before 9 March 2024?", "days"),
        ("How many sent orders were placed since 10 March?", ".*10 march"),
        ("How many members have we signed?", ""),
        ("How many sent orders were logged?", ""),
    ],
)
def test_a_word_that_could_change_the_query_raises_a_doubt(sql, goal, unread):
    assert re.fullmatch(f".*“({unread})”" if unread else "", sql.guide(Focus(goal=goal, guided=True)).doubt)


def test_an_open_choice_goes_to_the_model_with_its_filter_required(sql):
    guide = sql.guide(Focus(goal="How many members live in Atlantis?", guided=True))
    assert guide.opening is None
    assert re.fullmatch(pattern_of(guide), "SELECT COUNT(*) FROM members WHERE town = 'Atlantis'")
    assert not re.fullmatch(pattern_of(guide), "SELECT COUNT(*) FROM members")
    assert not re.search(r"\\[a-zA-Z ]|\(\?", pattern_of(guide))


@pytest.mark.parametrize(
    "goal",
    [
        "What percentage of orders were lost?",
        "Count members with more than 2 orders",
        "Count orders that are lost or over 5 in quantity",
    ],
)
def test_a_goal_beyond_the_shapes_is_not_forced_into_one(sql, goal):
    guide = sql.guide(Focus(goal=goal, guided=True))
    assert (guide.parameters, guide.opening) == (None, None)
    assert "Table orders(" in guide.notes


PIECES = (
    "how many|total|average|which|who|top 3|most|cheapest|latest|per|each month|orders|members|songs|price|town|York|"
    "Mint|Owls|in Zed|not|over 5|between 1 and 2|in 2024|since March 2024|q1 2023|order 11|active|revenue|than that|"
    "'|İ|多少|?"
)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=7).map(" ".join))
async def test_any_wording_gives_a_guide_whose_query_runs(sql, goal):
    guide = sql.guide(Focus(goal=goal, facts=["Most? 4"], guided=True))
    if guide.opening:
        assert re.fullmatch(pattern_of(guide), guide.opening["query"])
        await sql.invoke(guide.opening, None)
