"""What users stored with a release opens, verifies and resumes in every later one. Never edit a fixture."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Client, Orchestrator, ScriptedModel, capability
from tests.script import call, finish

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(params=sorted(FIXTURES.glob("format-*.sql")), ids=lambda path: path.stem)
async def released(request, tmp_path, cli):
    """An orchestrator over a stored journal, with the runs by their request, and the payments that it makes."""
    with closing(sqlite3.connect(tmp_path / "released.db")) as database:
        database.executescript(request.param.read_text())
    paid = []

    @capability(effect="write")
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    # A task that starts again without knowing what it did and was told gets no reply, which fails the run.
    goals = {
        "Pay 5": [lambda prompt: finish("Paid.") if '"paid"' in prompt else None],
        "Double it": [
            lambda prompt: call("calculate", expression="21 + 21") if "answered: 21" in prompt else None,
            finish(42),
        ],
    }
    assert cli("copy-journal", "released.db").status == 0  # which opens and migrates it
    async with Orchestrator(capabilities=[pay], model=ScriptedModel(goals=goals)) as orchestrator:
        yield orchestrator, {run.request: run for run in orchestrator.records.runs()}, paid


async def test_every_run_opens_whole_and_verifies(released):
    orchestrator, runs, _ = released
    assert {request: run.status for request, run in runs.items()} == {
        "Add 2 and 3": "completed",
        "Pay 5": "waiting",
        "Double my number": "waiting",
        "Pay 7": "running",
        "": "completed",
    }
    assert (runs["Add 2 and 3"].tasks[-1].value, runs["Add 2 and 3"].conversation) == (5, "sums")
    for request, run in runs.items():
        assert orchestrator.records.verify(run.run_id) == run.head
        assert all(message.payload for message in orchestrator.records.messages(run.run_id)) is bool(request)


async def test_unfinished_runs_resume(released):
    orchestrator, runs, paid = released
    assert (await orchestrator.approve(runs["Pay 5"].pending[0].id)).tasks[0].value == "Paid."
    assert (await orchestrator.answer(runs["Double my number"].pending[0].id, "21")).tasks[0].value == 42
    assert [question.kind for question in (await orchestrator.resume(runs["Pay 7"].run_id)).pending] == [
        "unknown_outcome"
    ]
    assert paid == [5]


async def test_a_run_that_a_server_accepted_keeps_its_upload_and_is_still_due(tmp_path, model, serve, cli):
    with closing(sqlite3.connect(tmp_path / "released.db")) as database:
        database.executescript((FIXTURES / "accepted-2.sql").read_text())
    assert cli("copy-journal", "released.db").status == 0
    model()
    with Client(serve().url) as client:
        (accepted,) = client.runs(by="shop", search="sales")
        assert client.get(accepted.run_id, wait=60).tasks[0].value == [{"total": 7}]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.jsonl")), ids=lambda path: path.stem)
def test_an_export_opens_and_verifies(path):
    records = Orchestrator().records
    assert (records.verify(path), records.get(path).tasks[-1].value) == (records.get(path).head, 5)
