"""Copying a SQLite journal. Under --cluster, the target is PostgreSQL."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator import Orchestrator, Records
from orchestrator.journal.ownership import Ownership
from orchestrator.runs.submission import Submission
from tests import serving
from tests.script import direct, plan

OLD = "sqlite:///old.db"
PAY = plan(direct("t1", "pay", to="ann"), direct("t2", "sql", "t1", query="SELECT n FROM mine"))


@pytest.fixture
async def waiting(tmp_path):
    serving.set_up(tmp_path)
    async with Orchestrator(database_url=OLD) as old:
        return await old.resume(
            await old._runner.submit(Submission("Pay", plan=PAY, uploads={"mine.csv": b"n,m\n7,8\n"}))
        )


async def test_copied_runs_verify_and_resume_with_their_uploads(waiting, cli, tmp_path):
    assert "Copied 1 runs" in cli("copy-journal", "old.db").out
    async with Orchestrator() as new:
        assert new.records.verify(waiting.run_id) == waiting.head
        assert (await new.approve(new.records.inbox()[0].id)).tasks[1].value == [{"n": 7}]
    again = cli("copy-journal", "old.db")
    assert (again.status, "1 were there already" in again.out, serving.calls(tmp_path)) == (0, True, ["pay ann"])

    async with Orchestrator(database_url=OLD) as old:
        await old.cancel(waiting.run_id)
    differing = cli("copy-journal", "old.db")
    assert (differing.status, waiting.run_id in differing.out) == (1, True)
    assert Records().get(waiting.run_id).status == "completed"


async def test_a_journal_in_use_or_another_file_is_refused(waiting, cli, tmp_path):
    owner = Ownership.claim(Records(OLD).store.database, waiting.run_id)
    assert "is driving run" in cli("copy-journal", "old.db").err
    owner.unlock()
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE notes (text)")
    before = (tmp_path / "other.db").read_bytes()
    assert [cli("copy-journal", name).status for name in ("other.db", "absent.db")] == [2, 2]
    assert ((tmp_path / "other.db").read_bytes(), Records().runs()) == (before, [])
