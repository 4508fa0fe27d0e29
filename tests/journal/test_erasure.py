"""What `erase` leaves, and caller data that stays out of the messages."""

import logging
import shutil
from datetime import timedelta

import pytest
from sqlalchemy import select, text

from orchestrator import CapabilityError, Context, InputError, Orchestrator, Records, Tampered, capability
from orchestrator.journal.listing import Scope
from orchestrator.journal.tables import BaseRow
from orchestrator.runs.submission import Submission
from tests.script import call, direct, finish, plan, task

TOKEN = "session-cormorant"
READ = plan(direct("t", "sql", query="SELECT word FROM mine"))
SUM = plan(direct("t", "calculate", expression="2 + 2"))


def stored():
    with Records().store.database.reading() as connection:
        return str([connection.execute(select(table)).all() for table in BaseRow.metadata.tables.values()])


@capability(effect="write")
def act(context: Context) -> bool:
    return context.caller["token"] == TOKEN


@pytest.fixture
async def desk():
    async with Orchestrator(capabilities=[act]) as orchestrator:
        yield orchestrator


async def attach(desk, request, name, content, conversation):
    submission = Submission(request, plan=READ, conversation=conversation, uploads={name: content})
    return await desk.resume(await desk._runner.submit(submission))


async def test_nothing_of_an_erased_run_can_be_read_or_queried(desk, model, cli):
    model(plan(task("t", "calculator", "Think")), goals={"Think": [finish("Thought.")]})
    first = await attach(desk, "About the heron", "mine.csv", b"word\nsalamander\n", "talk")
    fork, second = await desk.fork(first.run_id), await desk.run("And then?", conversation="talk")
    assert first.tasks[0].value == [{"word": "salamander"}]
    assert "heron" in str(desk.records.messages(second.run_id))

    assert desk.records.erase(first.run_id) == [first.run_id, fork.run_id, second.run_id]
    assert ("heron" in stored(), "salamander" in stored()) == (False, False)
    assert [run.run_id for run in desk.records.runs(conversation="talk")] == [second.run_id]
    kept = desk.records.get(second.run_id)
    assert (kept.request, kept.answer, first.run_id in kept.notices[-1]) == ("And then?", second.answer, True)
    third = await desk.run("Read it", plan=READ, conversation="talk")
    assert (third.status, "salamander" in stored()) == ("failed", False)
    assert all(desk.records.verify(run.run_id) for run in desk.records.runs())


async def test_the_only_turns_name_goes_with_it_and_a_later_turn_keeps_its_own_file(desk, model):
    model()
    alone = await desk.run("Go", plan=READ, conversation="divorce", caller={"token": TOKEN, "tenant": "pelican"})
    desk.records.erase(alone.run_id)
    assert [word for word in ("divorce", TOKEN, "pelican") if word in stored()] == []
    first = await attach(desk, "One", "mine.csv", b"word\nold\n", "talk")
    await attach(desk, "Two", "mine.csv", b"word\nnew\n", "talk")
    desk.records.erase(first.run_id)
    assert (await desk.run("Three", plan=READ, conversation="talk")).tasks[0].value == [{"word": "new"}]


async def test_a_turn_that_read_the_file_goes_with_its_bringer_and_not_the_other_way(desk, model):
    model()
    first = await attach(desk, "One", "mine.csv", b"word\nsalamander\n", "talk")
    second, _ = [await desk.run(request, plan=READ, conversation="talk") for request in ("Two", "Three")]
    desk.records.erase(second.run_id)
    assert (await desk.run("Four", plan=READ, conversation="talk")).tasks[0].value == [{"word": "salamander"}]
    desk.records.erase(first.run_id)
    assert "salamander" not in stored()


async def test_nothing_is_erased_while_a_run_that_quotes_it_waits(desk, model):
    model()
    first = await attach(desk, "About the heron", "mine.csv", b"word\nsalamander\n", "talk")
    waiting = await desk.run("Act", plan=plan(direct("t", "act")), conversation="talk")
    with pytest.raises(InputError, match=f"{waiting.run_id}, which holds part of run {first.run_id}, has not ended"):
        desk.records.erase(first.run_id)
    assert desk.records.get(first.run_id) == first
    await desk.cancel(waiting.run_id)
    assert len(desk.records.erase(first.run_id)) == 2


async def test_only_listed_caller_data_reaches_a_model_a_log_or_an_export(model, write, caplog, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_LOG_PAYLOADS", "1")
    endpoint = model(goals={"Act": [call("act"), finish("Done.")]})
    write("orchestrator.toml", 'shown_caller = ["region"]')
    caller = {"tenant": "acme", "user": "ann", "region": "north", "token": TOKEN}
    caplog.set_level(logging.INFO, "orchestrator")
    async with Orchestrator(capabilities=[act]) as desk:
        run = await desk.run("Go", plan=plan(task("t", "assistant", "Act")), caller=caller)
    async with Orchestrator(capabilities=[act]) as desk:
        run = await desk.approve(run.pending[0].id)
        fork = await desk.approve((await desk.fork(run.run_id)).pending[0].id)
        for each in (run, fork):
            assert [m.payload.value for m in desk.records.messages(each.run_id, kind="observation")] == [True]
        desk.records.export(run.run_id, "run.jsonl")
        assert (await desk.replay("run.jsonl")).divergence is None
    assert all(word in str(endpoint.requests) for word in ("acme", "ann", "north"))
    assert TOKEN not in str(endpoint.requests) + caplog.text + (tmp_path / "run.jsonl").read_text()


@pytest.mark.parametrize("error", [KeyError, CapabilityError])
async def test_an_exception_does_not_quote_caller_data(error, monkeypatch):
    monkeypatch.setenv("SESSION_TOKEN", TOKEN)

    @capability
    def look(context: Context) -> str:
        raise error(f"{context.caller['token']} of {context.tenant}, {context.caller['token'] == TOKEN}")

    async with Orchestrator(capabilities=[look]) as desk:
        run = await desk.run("Go", plan=plan(direct("t", "look")), caller={"tenant": "acme", "token": TOKEN})
    assert "[secret] of acme, True" in run.tasks[0].error


@pytest.mark.parametrize("change", ["private = NULL", "private = '[]'", "tenant = ''", "project = ''", "owner = ''"])
async def test_a_change_to_whose_a_run_is_shows(desk, model, change):
    model()
    run = await desk.run("Go", plan=READ, caller={"tenant": "acme", "token": TOKEN})
    with desk.records.store.database.writing() as connection:
        connection.execute(text(f"UPDATE orchestrator_runs SET {change}"))
    with pytest.raises(Tampered):
        desk.records.verify(run.run_id)


async def test_the_key_of_an_erased_request_answers_no_other(desk, model):
    model()
    first = await desk.run("One", plan=READ, conversation="talk", key="1")
    await desk.run("Two", plan=READ, conversation="talk", key="2")
    desk.records.erase(first.run_id)
    for key in "12":
        with pytest.raises(InputError, match="was erased"):
            await desk.run("Act", plan=plan(direct("t", "act")), key=key)


async def test_copies_that_the_first_release_gave_another_owner_go_too(desk, model, monkeypatch):
    model()
    with monkeypatch.context() as released:  # which stored no project, and found turns by their submitter
        released.setattr("orchestrator.project.project.Project.tags", lambda *_: [""])
        released.setattr("orchestrator.runs.submission.Scope", lambda owner: Scope(submitter=owner.submitter))
        first = await attach(desk, "One", "mine.csv", b"word\nsalamander\n", "talk")
        second = await desk.run("Two", plan=SUM, conversation="talk", caller={"tenant": "acme"})
    await desk.run("Three", plan=SUM, conversation="talk", caller={"tenant": "zenith"})
    assert desk.records.erase(first.run_id) == [first.run_id, second.run_id]
    assert "salamander" not in stored()


@pytest.mark.parametrize("forget", ["erase", "prune"])
async def test_an_unmarked_report_stays_out_of_the_folder_when_its_run_goes(model, tmp_path, forget):
    model()
    async with Orchestrator() as desk:
        run = await desk.run("Save", plan=plan(direct("t", "write_report", name="pay.md", text="Ann earns walrus")))
        run = await desk.approve(run.pending[0].id)
        shutil.rmtree(tmp_path / "reports/.orchestrator-reports")  # as the first release left it
        getattr(desk.records, forget)(run.run_id if forget == "erase" else timedelta())
    async with Orchestrator("reports") as desk:
        run = await desk.run("Find", plan=plan(direct("t", "search_documents", query="walrus")))
    assert "Ann earns" not in str(run)
