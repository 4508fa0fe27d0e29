"""A doubt follows its figure: into other tasks, the conversation and the audit."""

import pytest

import orchestrator
from orchestrator import Records
from tests.script import direct, plan, task

DOUBT = "no call takes account of “12”"


@pytest.fixture
def run(guided_model, write):
    write("data/fees.csv", "letters,fee\n12,3\n")
    guided_model(goals={"": [{"action": "sql", "params": {"query": "SELECT fee FROM fees"}, "final": True}]})
    tasks = [
        task("fee", "analyst", "The fee for 12 letters?"),
        direct("twice", "calculate", "fee", expression="2 * 3"),
    ]
    return orchestrator.run("Go on, 2 times", "data", plan=plan(*tasks), conversation="c")


def test_a_direct_call_inherits_it(run):
    assert [(each.grounded, each.doubts) for each in run.tasks] == [
        (False, [DOUBT]),
        (False, ["it rests on fee, which is in doubt"]),
    ]


def test_the_next_turn_does_not_take_the_figure_for_a_source(run):
    again = orchestrator.run("Again", "data", plan=plan(direct("a", "calculate", expression="1")), conversation="c")
    assert Records().messages(again.run_id)[0].payload.memory.recent[0].figures == []


def test_why_and_the_audit_give_it(run, cli):
    assert f"in doubt: {DOUBT}" in cli("why", run.run_id).out
    assert f"in doubt: {DOUBT}" in cli("audit", run.run_id, "--kind", "grounding").out
