"""A query that names another table's column gets its joins, where the keys leave one way to read it."""

import re
from contextlib import closing

import pytest

from orchestrator_capabilities.tables.filters import text_filters, without
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.errors import CapabilityError
from tests.capabilities.test_tables import make_database, sql, tables_of

FILES = {
    "clubs.csv": "club_id,club,town\n1,Otters,Leeds\n2,Herons,York\n",
    "members.csv": "member_id,name,club_id,fee\n1,Ada,1,10\n2,Bo,1,20\n3,Cy,2,40\n4,Di,,80\n",
    "visits.csv": "visit_id,member_id,minutes,kind\n1,1,30,swim\n2,1,45,swim\n3,2,60,gym\n4,3,15,swim\n",
    "lockers.csv": "locker_id,member_id,rent\n1,1,5\n2,1,5\n",
    "学生.csv": "学号,姓名\n1,小明\n2,小红\n",
    "选课.csv": "学号,成绩\n1,60\n1,80\n2,90\n",
}


@pytest.fixture(scope="module")
def gym(tmp_path_factory):
    with closing(tables_of(tmp_path_factory.mktemp("gym"), FILES)) as tables:
        yield tables


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT SUM(minutes) FROM visits WHERE clubs.town = 'Leeds'", [[135]]),
        ("SELECT SUM(minutes) FROM visits WHERE town = 'Leeds' AND member_id = 1", [[75]]),
        ("SELECT c.club, COUNT(*) AS n FROM visits GROUP BY c.club ORDER BY n DESC", [["Otters", 3], ["Herons", 1]]),
        ("SELECT club, SUM(fee) FROM members GROUP BY club ORDER BY 2", [["Otters", 30], ["Herons", 40], [None, 80]]),
        ("SELECT COUNT(*), SUM(fee) FROM members WHERE visits.kind = 'swim'", [[2, 50]]),
        ("SELECT name FROM members WHERE visits.minutes IS NULL", [["Di"]]),
        ("SELECT COUNT(*) FROM members WHERE visits.minutes IS NULL", [[1]]),
        ("SELECT COUNT(*) FROM members WHERE visits.kind = 'swim' AND fee IS NOT NULL", [[2]]),
        ("SELECT club_id, COUNT(*) FROM members WHERE kind = 'swim' GROUP BY club_id ORDER BY 1", [[1, 1], [2, 1]]),
        ("SELECT name, COUNT(visits.visit_id) FROM members GROUP BY name ORDER BY 2 LIMIT 1", [["Di", 0]]),
        ("SELECT name, SUM(minutes) FROM members m GROUP BY name ORDER BY 2 DESC LIMIT 1", [["Ada", 75]]),
        ("SELECT v.name FROM visits v JOIN members m ON v.member_id = m.member_id WHERE minutes = 60", [["Bo"]]),
        ("SELECT name FROM members WHERE fee > (SELECT MAX(fee) FROM members WHERE town = 'York')", [["Di"]]),
        ("SELECT 学生.姓名, AVG(成绩) FROM 选课 GROUP BY 学生.姓名 ORDER BY 2", [["小明", 70], ["小红", 90]]),
    ],
)
async def test_the_joins_are_added_and_the_source_shows_what_ran(gym, query, rows):
    output = await sql(gym, query)
    assert [list(row.values()) for row in output.value] == rows
    assert (await sql(gym, output.sources[0].excerpt)).value == output.value
    assert output.sources[0].excerpt != query


@pytest.mark.parametrize(
    "query",
    [
        "SELECT SUM(fee), SUM(minutes) FROM members",
        "SELECT name, SUM(rent), SUM(minutes) FROM members GROUP BY name",
        "SELECT SUM(fee), MAX(visits.minutes) FROM members JOIN clubs USING (club_id)",
        "SELECT SUM(rent) FROM lockers GROUP BY visits.kind",
        "SELECT AVG(fee) FROM visits",
        "SELECT MEDIAN(fee), MAX(minutes) FROM members",
        "SELECT SUM(CASE WHEN visits.kind = 'swim' THEN fee ELSE 0 END) FROM members",
        "SELECT 100.0 * COUNT(*) FILTER (visits.kind = 'swim') / COUNT(*) FROM members",
        "SELECT COUNT(*) FROM members WHERE visits.kind = 'swim' OR fee > 50",
        "SELECT name FROM members WHERE EXISTS (FROM visits WHERE member_id = members.member_id AND town = 'York')",
        "SELECT members.town FROM members",
        "SELECT clubs.name FROM members",
        "SELECT member_id FROM clubs",
        "SELECT 姓名 FROM members",
        "SELECT profit FROM members",
    ],
)
async def test_a_query_that_would_count_rows_twice_or_has_no_one_reading_fails(gym, query):
    with pytest.raises(CapabilityError, match=r"no column|not in the FROM"):
        await sql(gym, query)


async def test_a_column_that_was_not_said_to_be_another_tables_is_named_for_it(gym):
    assert (await sql(gym, "SELECT town FROM members WHERE name = 'Cy'")).value == [{"clubs_town": "York"}]


async def test_two_keys_to_one_table_are_not_chosen_between(tmp_path):
    script = """CREATE TABLE ports (id INTEGER PRIMARY KEY, port TEXT); INSERT INTO ports VALUES (1, 'A'), (2, 'B');
    CREATE TABLE trips (source REFERENCES ports, target REFERENCES ports); INSERT INTO trips VALUES (1, 2);"""
    make_database(tmp_path, script).close()
    with (
        closing(tables_of(tmp_path)) as tables,
        pytest.raises(CapabilityError, match=r"not in the FROM.* trips\.target = ports\.id"),
    ):
        await sql(tables, "SELECT ports.port FROM trips")


@pytest.mark.parametrize(
    ("query", "is_admitted"),
    [
        ("SELECT members.name, SUM(minutes) AS total FROM visits GROUP BY members.name ORDER BY total DESC LIMIT 1", 1),
        ("SELECT 100.0 * COUNT(*) FILTER (kind = 'O''Neil') / COUNT(*) FROM visits;", 1),
        ("SELECT name FROM members WHERE fee = (SELECT MAX(fee) FROM members) AND name NOT IN ('Bo', 'Cy')", 1),
        ("SELECT SUM(CASE WHEN minutes BETWEEN 1 AND 30 THEN 1 ELSE 0 END) FROM visits", 1),
        ("SELECT name FROM members LIMIT 5", 1),
        ("SELECT name FROM members WHERE fee > 1 INTERSECT SELECT name FROM members", 1),
        ("SELECT name fee FROM members", 0),
        ("SELECT surname FROM members", 0),
        ("SELECT name FROM people", 0),
        ("SELECT m.name FROM members m", 0),
        ("SELECT name FROM members JOIN visits ON members.member_id = visits.member_id", 0),
    ],
)
def test_a_small_models_query_is_held_to_the_names_that_it_is_shown(gym, query, is_admitted):
    guide = gym.capabilities()[0].guide(Focus(goal="Which member's visits took the most minutes?", guided=True))
    assert bool(re.match(guide.pattern, query)) == is_admitted


@pytest.mark.parametrize(
    ("query", "rest"),
    [
        ("SELECT a FROM t WHERE b = 'x'", "SELECT a FROM t"),
        ("SELECT a FROM t WHERE c > 1 AND b = 'x' AND d < 2", "SELECT a FROM t WHERE c > 1 AND d < 2"),
        ("SELECT a FROM t WHERE (b = 'x' OR b = 'y') AND c > 1", "SELECT a FROM t WHERE c > 1"),
    ],
)
def test_a_filter_on_text_can_be_taken_out(query, rest):
    (found,) = text_filters(query, "DuckDB")
    assert without(query, "DuckDB", found.text) == rest


def test_a_condition_that_is_not_only_on_text_is_no_such_filter():
    others = "(b = 'x' OR c) AND b <> 'x' AND d >= date('now') AND e IN (SELECT 'x')"
    assert text_filters(f"SELECT COUNT(*) FILTER (b = 'x') FROM t WHERE {others}", "DuckDB") == []
