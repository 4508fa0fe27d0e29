import pytest

from orchestrator_contracts.graph import InvalidPlan, dependents, needs_of, read_plan
from orchestrator_contracts.references import UnresolvedReference, resolve
from tests.script import direct, plan, task


def read(*tasks):
    return read_plan(plan(*tasks), ["analyst"], ["sql"])


def test_all_errors_come_at_once():
    with pytest.raises(InvalidPlan) as raised:
        read(
            task("a", "analyst", "A", "b"),
            task("b", "analyst", "B", "a"),
            task("c", "analist", "C", "fetch9"),
            task("c", "analyst", "Again"),
            direct("d", "sqll"),
            task("e", "analyst", "E", "e"),
            {"id": "f", "agent": "analyst"},
        )
    for expected in (
        "cycle: a -> b -> a",
        "cycle: e -> e",
        "'c' is a duplicate",
        "unknown id 'fetch9'",
        "unknown specialist 'analist'. Did you mean 'analyst'?",
        "unknown capability 'sqll'",
        "number 7 is malformed (goal: Field required)",
    ):
        assert expected in str(raised.value)


@pytest.mark.parametrize("data", [None, [], {}, {"tasks": []}, {"tasks": "x"}, {"tasks": [1]}])
def test_a_plan_needs_tasks(data):
    with pytest.raises(InvalidPlan):
        read_plan(data, [], [])


def test_references_imply_needs():
    tasks = read(
        task(1, "analyst", "List"), direct("b", "sql", for_each="${1}", query="${item} ${c.x}"), direct("c", "sql")
    ).tasks
    assert needs_of(tasks[1]) == ["1", "c"]
    assert dependents(tasks, "c") == {"b", "c"}


RESULTS = {"rows": [{"name": "Ann", "total": 2.5}], "n": 7, "cell": [{"sum": 3}], "none": None}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${n}", 7),
        ("${rows}", RESULTS["rows"]),
        ("${rows.0.total}", 2.5),
        ("${rows[0].name}", "Ann"),
        ("${rows.total}", 2.5),
        ("${n} * ${cell} costs $2", "7 * 3 costs $2"),
        ("$${n}", "${n}"),
        ({"deep": ["${n}"]}, {"deep": [7]}),
    ],
)
def test_references_resolve_with_their_types(written, meant):
    assert resolve(written, RESULTS) == meant


@pytest.mark.parametrize("written", ["${n} ${rows.1}", "${rows.0.age}", "${gone}", "x ${none}", "${n.0}"])
def test_a_reference_resolves_whole_or_not_at_all(written):
    with pytest.raises(UnresolvedReference):
        resolve(written, RESULTS)
