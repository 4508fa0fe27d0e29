import json
import shutil
import signal
import threading
from pathlib import Path

import pytest

from orchestrator import Records
from orchestrator.evaluation.cases import Case, read_cases
from orchestrator.evaluation.results import wilson
from orchestrator.evaluation.scoring import score_text
from tests.loopback import Raw
from tests.processes import start, wait_for
from tests.script import Script, call, direct, finish, kind_of, plan, task, text_of

TOOLS = """
    import pathlib, orchestrator

    @orchestrator.capability(effect="write")
    def pay(amount: float, to: str):
        pathlib.Path("paid").touch()
"""
GOOD = '{"id": "a", "request": "Add 1", "gold": {"answer": 2}}'


def sums(body):
    """Plans "Add N" as N + 1."""
    number = text_of(body).rpartition("Add ")[2][0]
    return plan(direct("a", "calculate", expression=f"{number} + 1"))


@pytest.fixture
def cases(write):
    def cases(**golds):
        """The case `n3` asks "Add 3"."""
        lines = (json.dumps({"id": id, "query": f"Add {id[1]}", "gold": gold}) for id, gold in golds.items())
        return write("cases.jsonl", "\n".join(lines))

    return cases


def right(ran):
    return [outcome["id"] for outcome in ran.json()["outcomes"] if outcome["right"]]


def run_ids(ran):
    return [outcome["run_id"] for outcome in ran.json()["outcomes"]]


def test_a_failure_shows_what_was_expected_and_found_and_leads_to_its_run(cli, model, cases):
    model(handler=sums)
    ran = cli("eval", cases(n1={"answer": 2}, n2={"values": [3, 7]}))
    assert (ran.status, "Wrong: n1" in ran.out) == (1, False)
    for text in ("Wrong: n2", '{"values":[3,7]}', "missing   7\n", "got       3\n", "1 of 2 right: 50%", "9% to 91%"):
        assert text in ran.out
    assert "2 + 1" in cli(*ran.out.split("`")[1].split()[1:]).out


def test_the_example_cases_have_the_right_gold(cli, model, shop):
    def sql(id, query):
        return direct(id, "sql", query=query)

    def search(query):
        return direct("d", "search_documents", query=query)

    plans = {
        "spain": [sql("a", "SELECT count(*) FROM customers WHERE country = 'Spain'")],
        "return-window": [search("send goods back")],
        "refund-approver": [search("approve refund")],
        "top-country": [sql("a", "SELECT mode(country) FROM customers"), search("parcels Spain")],
        "restocking": [
            sql("a", "SELECT count(*) FROM orders WHERE status = 'returned'"),
            search("restocking fee"),
            direct("c", "calculate", "a", expression="${a} * 4.50"),
        ],
        "open-total": [sql("a", "SELECT sum(total) FROM orders WHERE status = 'open'")],
    }
    source = shop.with_name("shop-cases.jsonl")
    model(handler=lambda body: next(plan(*plans[c.id]) for c in read_cases(source) if c.request in text_of(body)))
    ran = cli("eval", source, "--files", shop, "--json")
    assert (ran.status, right(ran), ran.json()["summary"]["model_calls_per_case"]) == (0, list(plans), 1)


def test_only_what_the_tasks_found_counts(cli, model, cases, write):
    write("data/spain.csv", "n\n5\n6\n")
    first = direct("a", "sql", query='SELECT min(n) AS "Italy", max(n) FROM spain') | {"goal": "Above 77?"}
    echo = {"Is it 88?": [finish("Is it 88? It is 5 or 6.")]}
    model(handler=lambda body: Script([plan(first, task("b", "calculator", "Is it 88?", "a"))], echo)(body))
    golds = {"n1": {"values": [5, 6]}, "n2": {"answer": 6}, "n3": {"answer": 5}}
    golds |= {"n4": {"answers": [77, 88, "Spain", "Italy"]}, "n5": {"values": [5], "max_chars": 10}}
    assert right(cli("eval", cases(**golds), "--files", "data", "--json")) == ["n1", "n2"]


def test_marked_answers_are_counted_apart_for_wrong_and_right(cli, model, cases):
    model(handler=lambda body: plan(task("t", "calculator", "Guess")) if kind_of(body) == "plan" else finish("41"))
    summary = cli("eval", cases(n1={"answer": 41}, n2={"answer": 3}, n3={"answer": 4}), "--json").json()["summary"]
    assert (summary["right"], summary["right_marked"], summary["wrong_marked"]) == (1, 1, 2)


@pytest.mark.parametrize(
    ("gold", "text", "expected"),
    [
        ({"values": [1250.5, 12]}, "$1,250.50 at 12%", True),
        ({"values": [18.78]}, "18.791", True),
        ({"values": [18.78]}, "18.792", False),
        ({"values": [0.005], "tolerance": 0}, "0.01", False),
        ({"values": [5]}, "-5, 15 or 5.5", False),
        ({"values": [-5]}, "−5", True),
        ({"values": ["4.50", "2013"]}, "4.5 on 8 May 2013", True),
        ({"values": ["007"]}, "7 or 1007", False),
        ({"values": ["USA"]}, "a thousand", False),
        ({"values": ["Sales  Manager", "C++"]}, "the SALES\nmanager, in c++.", True),
        ({"answers": ["无", "英吉利海峡"]}, "还有英吉利海峡也是", True),
        ({"answer": 0}, "3 - 3 = 0.", True),
        ({"answer": 3}, "3 - 3 = 0.", False),
        ({"values": [99]}, "Is it 99? No.", False),
    ],
)
def test_a_plain_answer_is_scored(gold, text, expected):
    assert score_text(Case(id="a", request="Is it 99?", gold=gold), text).right is expected


def test_the_interval_is_wilsons():
    assert [wilson(16, 20), wilson(0, 10), wilson(10, 10)] == [(0.584, 0.9193), (0, 0.2775), (0.7225, 1)]


def test_a_side_effect_is_expected_but_never_approved(cli, model, cases, write):
    write("tools.py", TOOLS)
    write("orchestrator.toml", 'modules = ["tools.py"]')
    model(handler=lambda body: plan(direct("a", "pay", amount=5, to="Ann")))
    source = cases(
        n1={"status": "waiting", "calls": [{"action": "pay", "params": {"to": "ann"}}]},
        n2={"calls": [{"action": "pay", "params": {"amount": 6}}]},
        n3={"calls": []},
        n4={"status": "completed"},
    )
    assert right(cli("eval", source, "--json")) == ["n1"]
    assert ("Waiting for a person: 4" in cli("eval", source).out, Path("paid").exists()) == (True, False)


def test_a_killed_evaluation_repeats_no_finished_case(cli, model, cases):
    release = threading.Event()

    def held(body):
        if "Add 3" in text_of(body):
            release.wait(60)
        return sums(body)

    endpoint = model(handler=held)
    command = [
        "eval",
        cases(**{f"n{n}": {"answer": n + 1} for n in range(1, 5)}),
        "--concurrency",
        1,
        "--out",
        "r.json",
    ]
    process = start(*command)
    wait_for(lambda: len(endpoint.requests) == 3)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    release.set()
    assert not Path("r.json").exists()
    ran = cli(*command)
    assert (ran.status, len(Records().runs()), len(endpoint.requests), "3 of 4 cases kept" in ran.err) == (
        0,
        4,
        5,
        True,
    )


def test_edited_gold_is_rescored_and_an_edited_request_is_run(cli, model, cases):
    endpoint = model(handler=sums)
    assert cli("eval", cases(n1={"answer": 9}, n2={"answer": 3})).status == 1
    assert cli("eval", "cases.jsonl", "--tolerance", 7).status == 0
    source = cases(n1={"answer": 2}, n2={"answer": 3})
    assert (cli("eval", source).status, len(endpoint.requests)) == (0, 2)
    source.write_text(source.read_text().replace("Add 2", "Add 5"))
    assert (right(cli("eval", source, "--json")), len(endpoint.requests)) == (["n1"], 3)


@pytest.mark.parametrize(
    "change", ["data/a.csv", "orchestrator.toml", "tools.py", "lib/rates.py", "team/clerk.md", "--model", "--name"]
)
def test_a_changed_set_up_gets_fresh_runs(cli, model, cases, write, change):
    model(handler=sums)
    write("data/a.csv", "n\n1\n")
    write("tools.py", TOOLS)
    write("lib/rates.py", "")
    write("team/clerk.md", "---\ndescription: Pays.\ncapabilities: [pay]\n---\nPay.\n")
    write("orchestrator.toml", 'modules = ["tools.py"]\nspecialists = ["team"]\n')
    command = ["eval", cases(n1={"answer": 2}), "--files", "data", "--json"]
    first = run_ids(cli(*command))
    assert run_ids(cli(*command)) == first
    if change.startswith("--"):
        command += [change, "other"]
    else:
        write(change, Path(change).read_text() + "cache_replies = true\n" * change.endswith("toml") + "# 2\n")
    assert run_ids(cli(*command)) != first


def test_an_outage_is_never_right_and_is_tried_again_with_the_calls_before_it_kept(cli, model, cases):
    both = plan(direct("a", "calculate", expression="1 + 1"), task("b", "calculator", "Greet"))
    down = Raw(401, {"error": {"message": "Bad key."}})
    endpoint = model(handler=lambda body: down)
    ran = cli("eval", cases(n1={"calls": []}))
    assert (ran.status, "could not be reached for 1" in ran.out) == (1, True)
    source = cases(n1={"values": ["hello"], "calls": [{"action": "calculate"}]})
    endpoint.handler = lambda body: both if kind_of(body) == "plan" else down
    assert cli("eval", source).status == 1
    endpoint.handler = lambda body: finish("hello")
    assert cli("eval", source).status == 0


def test_two_results_are_compared_case_by_case(cli, model, cases):
    model(handler=sums)
    yes, no = {"status": "completed"}, {"status": "failed"}
    before = run_ids(cli("eval", cases(n1=yes, n2=no, n3=yes, n4=no), "--out", "before.json", "--json"))
    source = cases(n1=no, n2=yes, n4=no, n5=yes)
    ran = cli("eval", source, "--name", "new", "--out", "after.json", "--baseline", "before.json", "--json")
    compared = cli("compare", "before.json", "after.json", "--json")
    assert (ran.status, compared.status, ran.json()["comparison"]) == (1, 1, compared.json())
    text = cli("compare", "before.json", "after.json").out
    assert f"Broken: n1\n  before  run {before[0]}, right\n  after   run {run_ids(ran)[0]}, missing status" in text
    assert all(line in text for line in ("Fixed: n2", "Only before: n3", "Only after: n5", "1 unchanged"))
    assert cli("eval", source, "--baseline", "after.json").status == 0
    assert cli("eval", source, "--only", "n5", "--baseline", "before.json").status == 2


def test_some_cases_can_be_chosen(cli, model, cases):
    model(handler=sums)
    source = cases(**{f"n{n}": {"answer": n + 1} for n in range(1, 7)})
    choices = (["--limit", 2], ["--only", "n5", "--only", "n3"], ["--sample", 2], ["--sample", 3])
    first, named, two, three = (right(cli("eval", source, "--json", *choice)) for choice in choices)
    assert (first, named, len(two), set(two) < set(three)) == (["n1", "n2"], ["n3", "n5"], 2, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cases_may_be_saved_in_any_usual_way(cli, model, encoding):
    model(handler=sums)
    text = '\r\n{"ID": 7, "Query": " Add 1 é", "GOLD": {"Answer": "2", "Status": "Completed ", "x": 1}, "y": 1}\r\n\r\n'
    Path("cases.jsonl").write_bytes(text.encode(encoding))
    assert right(cli("eval", "cases.jsonl", "--json")) == ["7"]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (GOOD, "line 1 is also the case 'a'"),
        (GOOD[:-1], "not one whole JSON object"),
        (f"[{GOOD}]", "JSON array"),
        ("7", "not a JSON object"),
        ('{"a":' * 100_000, "line 3"),
        ('{"request": "x"}', '"gold"'),
        ('{"gold": {"answer": 1}}', '"request"'),
        ('{"request": " ", "gold": {"answer": 1}}', "request:"),
        ('{"request": "x", "gold": {"values": [], "note": [1]}}', "expects nothing"),
        ('{"request": "x", "gold": {"values": [3], "anwser": 9}}', 'write "answer"'),
        ('{"request": "x", "gold": {"values": [""]}}', "gold.values.0"),
        ('{"request": "x", "gold": {"answer": NaN}}', "NaN"),
        ('{"request": "x", "gold": {"status": "done"}}', "'completed'"),
        ('{"request": "x", "gold": {"calls": [{"action": "a", "param": {}}]}}', "gold.calls.0.param"),
        ('{"request": "x", "gold": {"answer": 1}, "calls": []}', 'move "calls"'),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named_before_anything_runs(cli, model, write, line, advice):
    endpoint = model(handler=sums)
    ran = cli("eval", write("cases.jsonl", f"{GOOD}\n\n{line}"))
    assert (ran.status, ran.out, "line 3: " in ran.err, advice in ran.err) == (2, "", True, True)
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("none.jsonl", "can't be read"),
        ("empty.jsonl", "0 lines"),
        ("many.jsonl", "1 to 10,000"),
        ("cases.jsonl --out nowhere/r.json", "can't be written"),
        ("cases.jsonl --out data", "can't be written"),
        ("cases.jsonl --out cases.jsonl", "overwrite"),
        ("cases.jsonl --files data --out data/r.json", "inside --files"),
        ("data/cases.jsonl --files data", "inside --files"),
        ("cases.jsonl --files nowhere", "does not exist"),
        ("cases.jsonl --baseline cases.jsonl", "not a results file"),
        ("cases.jsonl --config bad.toml", "profile"),
        ("cases.jsonl --only b", "No case"),
    ],
)
def test_a_bad_set_up_is_said_before_anything_runs(cli, model, write, arguments, advice):
    endpoint = model(handler=sums)
    shutil.copy(write("data/cases.jsonl", GOOD), ".")
    write("bad.toml", '[models.scripted]\nprofile = "none"')
    write("empty.jsonl", "\n")
    write("many.jsonl", "{}\n" * 10_001)
    ran = cli("eval", *arguments.split())
    assert (ran.status, ran.out, advice in ran.err, len(endpoint.requests)) == (2, "", True, 0)


def test_ids_and_answers_stay_text(cli, model, write):
    said = call("finish", answer="\x1b[2Jno\n1 of 1 right")
    model(handler=lambda body: plan(task("t", "calculator", "Say")) if kind_of(body) == "plan" else said)
    source = write("cases.jsonl", {"id": "\x1b[31m\ud800\nWrong: b", "request": "Go \u202e", "gold": {"answer": "yes"}})
    ran = cli("eval", source, "--out", "r.json")
    assert (set(ran.out + ran.err) & set("\x1b\u202e"), "\\u001b[2Jno" in ran.out) == (set(), True)
    assert not any(line.startswith(("Wrong: b", "1 of 1")) for line in (ran.out + ran.err).splitlines())
    assert cli("compare", "r.json", "r.json").status == 0
