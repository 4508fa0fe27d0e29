"""The accuracy benchmarks, run as commands against a scripted model. The peers' tests need PEERS_PYTHON."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from benchmarks.accuracy.calls import as_capability, is_right
from benchmarks.accuracy.sets import read_set
from orchestrator_capabilities.functions import marked
from tests.loopback import Loopback, Raw, completion
from tests.script import call, direct, finish, kind_of, plan, task, text_of

ROOT = Path(__file__).parents[2]
DATA = ROOT / "benchmarks" / "data"
PEERS_PYTHON = os.environ.get("PEERS_PYTHON")
TOOLS = '''
from orchestrator import capability

@capability(effect="write")
def pay(amount: float) -> str:
    """Pay an amount."""
    raise SystemExit("A benchmark never makes a side effect.")
'''
TOTAL = {"query": "SELECT sum(price) AS total FROM fruit"}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer", "default": 1}},
    "required": ["city"],
}
FORECAST = {
    "id": "forecast",
    "query": "Forecast for New York?",
    "tools": [{"name": "weather.get", "description": "Get a forecast.", "parameters": SCHEMA}],
    "gold": [{"name": "weather.get", "arguments": {"city": ["New York"], "days": ["", 1]}}],
}


def write(path, *cases):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(case) + "\n" for case in cases))
    return path


@pytest.fixture
def shops(tmp_path):
    """Two folders. The first has an odd number of cases, so that positions must run on into the second."""
    parts = [{"values": [75]}, {"values": ["pear"]}]
    total = {"query": "Total price?", "gold": {"values": [75]}}
    paying = {"status": "waiting", "calls": [{"action": "pay", "params": {"amount": 12}}]}
    write(tmp_path / "shops/a/cases.jsonl", {"id": "half", **total, "gold": {"values": [75, "pear"]}, "parts": parts})
    write(
        tmp_path / "shops/b/cases.jsonl",
        {"id": "hidden", **total},
        {"id": "errand", "query": "Settle 12 euros", "gold": paying},
        {"id": "slow", "query": "Dawdle", "gold": {"calls": []}},
    )
    for folder in (tmp_path / "shops").iterdir():
        (folder / "files").mkdir()
        (folder / "files/fruit.csv").write_text("name,price\nfig,31\npear,44\n")
    (tmp_path / "shops/b/tools.py").write_text(TOOLS)
    (tmp_path / "shops/b/orchestrator.toml").write_text('modules = ["tools.py"]')
    return tmp_path / "shops"


def benchmark(name, handler, *arguments):
    over = threading.Event()

    def model(body):
        if "Dawdle" in json.dumps(body):
            over.wait()
        return handler(body)

    with Loopback(model) as endpoint:
        own = ["--python", PEERS_PYTHON, "--endpoint", endpoint.url] if name == "peers" else []
        command = [sys.executable, "-m", f"benchmarks.accuracy.{name}", *map(str, arguments), *own]
        env = os.environ | {"ORCHESTRATOR_MODEL": "scripted", "OPENAI_BASE_URL": endpoint.url}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        over.set()
    assert done.returncode == 0, done.stderr
    return done.stdout, endpoint.requests


def planner(body):
    return plan(direct("t", "pay", amount=12) if "Settle 12" in text_of(body) else direct("t", "sql", **TOTAL))


def test_the_development_half_is_scored_with_its_parts_and_calls(shops):
    out, _ = benchmark("folders", planner, shops, "--half", "development")
    assert "half WRONG" in out and "errand right" in out and 'called pay {"amount"' in out
    assert "hidden" not in out
    assert "parts right: 1 of 2" in out
    assert "for a request: 1.0 model calls, 100 tokens read, 20 written" in out
    assert "for a right answer: 2.0 model calls, 200 tokens read, 40 written" in out


def test_the_held_out_half_is_the_default_and_shows_no_text(shops):
    out, _ = benchmark("folders", planner, shops, "--limit", 1)
    [line] = [line for line in out.splitlines() if " right, " in line or "WRONG" in line]
    assert line.startswith("  hidden right") and line.endswith(" s") and ":" not in line


def test_a_request_that_runs_out_of_time_is_wrong(tmp_path):
    write(tmp_path / "cases.jsonl", {"id": "slow", "query": "Dawdle", "gold": {"calls": []}})
    out, _ = benchmark("arithmetic", planner, tmp_path, "--half", "development", "--seconds", 0.5)
    assert "slow WRONG" in out and "out of time: 1" in out


def test_reading_reports_f1(tmp_path):
    write(tmp_path / "questions.jsonl", {"id": "q", "query": "Who built it?", "gold": {"answers": ["Ada Byron"]}})
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/mill.md").write_text("Ada Byron built the mill.")

    def reader(body):
        if kind_of(body) == "plan":
            return plan(task("t", "researcher", "Who built the mill?"))
        return finish("Ada Byron") if "Ada Byron" in text_of(body) else call("search_documents", query="mill")

    out, _ = benchmark("reading", reader, tmp_path, "--half", "development")
    assert "F1 100%, exact 1 of 1" in out


def test_a_param_that_is_left_out_stays_left_out(tmp_path):
    cases = write(tmp_path / "multiple.jsonl", FORECAST)
    calling = plan(direct("t", "weather_get", city="New York"))
    out, _ = benchmark("calls", lambda _: calling, cases, "--half", "development")
    assert "forecast right" in out and "days" not in out


def test_the_model_sees_a_functions_own_defaults():
    shown = marked(as_capability(FORECAST["tools"][0], [])).manual.parameters
    assert shown["properties"]["days"]["default"] == 1 and shown["required"] == ["city"]


@pytest.mark.parametrize(
    ("calls", "right"),
    [
        ([{"city": "new-york"}], True),
        ([{"city": "New York", "days": 1}], True),
        ([{"city": "New York", "days": 1.0}], False),
        ([{"city": "New York", "days": True}], False),
        ([{"city": "New York", "days": ""}], False),
        ([{"city": "New York", "unit": "C"}], False),
        ([{"days": 1}], False),
        ([{"city": "New York"}] * 2, False),
        ([], False),
    ],
)
def test_calls_are_scored_by_the_leaderboards_rules(calls, right):
    assert is_right(FORECAST, [("weather.get", params) for params in calls]) is right


def test_the_sets_in_the_repository_can_be_read():
    sizes = {path.name: len(read_set(path)) for path in DATA.iterdir()}
    assert (sizes["hotel"], sizes["chinese"]) == (16, 12)
    for entry in read_set(DATA / "chinese"):
        assert [value for part in entry.parts for value in part.gold.values] == entry.case.gold.values


def peer_model(body):
    paying, last = "Settle 12" in json.dumps(body), body["messages"][-1]
    if "tools" not in body:
        code = "pay(12)" if paying else f"sql(**{TOTAL})[0]['total']"
        return f"<code>\nfinal_answer({code})\n</code>"
    if last["role"] == "tool":
        return last["content"]
    name, params = ("pay", {"amount": 12}) if paying else ("sql", TOTAL)
    calls = [{"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps(params)}}]
    return Raw(200, completion(None, "tool_calls", tool_calls=calls))


@pytest.mark.skipif(not PEERS_PYTHON, reason="PEERS_PYTHON names no interpreter that has the peers")
@pytest.mark.parametrize(("peer", "calls"), [("langgraph", 2), ("smolagents", 1)])
def test_a_peer_gets_the_tools_the_tables_and_the_limits(shops, peer, calls):
    out, requests = benchmark("peers", peer_model, shops, "--half", "development", "--peer", peer)
    assert "half WRONG" in out and "parts right: 1 of 2" in out and "errand right" in out
    assert f"for a request: {calls}.0 model calls, {calls * 100} tokens read" in out
    assert {(body["temperature"], body["max_tokens"]) for body in requests[1:]} == {(0, 512)}
    assert all("fruit, 2 rows" in json.dumps(body) for body in requests)


@pytest.mark.skipif(not PEERS_PYTHON, reason="PEERS_PYTHON names no interpreter that has the peers")
def test_a_peer_that_runs_out_of_time_is_wrong(tmp_path):
    write(tmp_path / "cases.jsonl", {"id": "slow", "query": "Dawdle", "gold": {"calls": []}})
    arguments = "--half", "development", "--peer", "smolagents", "--seconds", 1
    out, _ = benchmark("peers", peer_model, tmp_path, *arguments)
    assert "slow WRONG, out of time" in out
