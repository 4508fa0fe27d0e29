"""The library inside an application: users, live objects, background runs, finding runs, and seams for tests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime, timedelta, timezone

import anyio
import anyio.lowlevel
import pytest

import orchestrator
from orchestrator import Client, Context, InputError, NotFound, Orchestrator, Records, ScriptedModel, capability
from tests import serving
from tests.loopback import Raw
from tests.script import Script, call, direct, finish, plan, task

PAYING = plan(direct("p", "pay", invoice="INV-1"))


@pytest.fixture
def seen():
    return []


@pytest.fixture
def app(seen):
    @capability(effect="write", second_person=True)
    async def pay(invoice: str, context: Context, amount: float = 5) -> str:
        seen.append((invoice, context.user, context.approver, context.deps))
        return "paid"

    @capability(effect="read")
    async def look(context: Context, seconds: float = 0) -> str:
        seen.append((context.user, context.approver, context.deps))
        await anyio.sleep(seconds)
        return "found"

    def make(**options):
        return Orchestrator(**{"model": ScriptedModel(), "capabilities": [pay, look], "user": "server", **options})

    return make


async def test_each_call_is_recorded_under_its_own_user(app, seen):
    async with app() as desk:
        run = await desk.run("Go", plan=PAYING, user="ann")
        for name in ("ann", " ANN"):
            with pytest.raises(orchestrator.Forbidden, match="second person"):
                await desk.approve(run.pending[0].id, user=name)
        with pytest.raises(InputError, match="name"):
            await desk.approve(run.pending[0].id, user="")
        run = await desk.approve(run.pending[0].id, user="bob", comment="Matches the order")
        (answer,) = desk.records.messages(run.run_id, kind="answer")
        assert (run.by, answer.payload.by, answer.payload.comment) == ("ann", "bob", "Matches the order")
        assert seen == [("INV-1", "ann", "bob", None)]
        fork = await desk.fork(run.run_id, user="cy")
        await desk.cancel(fork.run_id, user="dee")
        assert (fork.by, desk.records.messages(fork.run_id, kind="cancel")[0].payload.by) == ("cy", "dee")
        own = await desk.run("Go", plan=PAYING, caller={"user": "eve"})
        with pytest.raises(InputError, match="second person"):
            await desk.approve_all([own.pending[0].id], user="eve")
        assert (await desk.deny(own.pending[0].id, user="eve")).status == "failed"


def test_the_command_and_the_service_want_a_second_person_too(cli, serve, model, write, monkeypatch, tmp_path):
    model()
    monkeypatch.setattr(
        serving, "TOOLS", serving.TOOLS.replace('(effect="write")', '(effect="write", second_person=True)')
    )
    keys = "".join(f'service.keys.{n} = {{key_env = "{n}", roles = ["submit", "approve"]}}\n' for n in ("ANN", "BOB"))
    for name in ("ANN", "BOB"):
        monkeypatch.setenv(name, f"key-of-{name}-0123456789")
    server, paying = serve(settings=keys), plan(direct("p", "pay", to="x"))
    with Client(server.url, "key-of-ANN-0123456789") as ann, Client(server.url, "key-of-BOB-0123456789") as bob:
        (question,) = ann.run("Go", plan=paying).pending
        assert server.client("key-of-ANN-0123456789").post(f"/v1/inbox/{question.id}/approve").status_code == 403
        run = bob.approve(question.id, comment="Fine")
        assert (run.effects[0].approved_by, bob.messages(run.run_id, kind="answer")[0].summary) == (
            "BOB",
            "approved by BOB: Fine",
        )
    monkeypatch.setenv("LOGNAME", "cy")
    (question,) = cli("run", "Go", "--plan", write("plan.json", paying), "--json").json()["pending"]
    assert cli("approve", question["id"]).status == 2
    monkeypatch.setenv("LOGNAME", "dee")
    assert (cli("approve", question["id"], "--comment", "Seen").status, serving.calls(tmp_path)) == (0, ["pay x"] * 2)


def factories(log):
    def generator(context):
        yield f"{context.user} {len(log)}"
        log.append("closed")

    async def async_generator(context):
        try:
            yield f"{context.user} {len(log)}"
        finally:
            await anyio.sleep(0.01)
            log.append("closed")

    async def coroutine(context):
        return contextmanager(generator)(context)

    return [generator, async_generator, coroutine, contextmanager(generator), asynccontextmanager(async_generator)]


@pytest.mark.parametrize("form", range(5))
async def test_a_run_that_waited_gets_fresh_objects_for_its_submitter(app, seen, form):
    log = []
    async with app(deps=factories(log)[form]) as desk:
        run = await desk.run("Go", plan=plan(direct("l", "look"), direct("p", "pay", "l", invoice="A")), user="ann")
        run = await desk.approve(run.pending[0].id, user="bob")
        assert (seen, log) == ([("ann", None, "ann 0"), ("A", "ann", "bob", "ann 1")], ["closed"] * 2)
        assert "ann 0" not in str(desk.records.record(run.run_id).entries)
        assert ((await desk.replay(run.run_id)).divergence, len(log)) == (None, 2)


async def test_a_run_with_objects_goes_on_only_where_it_gets_them(app, seen):
    def broken(context):
        raise ConnectionError("The database is down")

    async with app(deps=lambda context: "session") as desk:
        first, second = [await desk.run("Go", plan=PAYING, user="ann") for _ in range(2)]
    async with app() as bare:
        with pytest.raises(InputError, match="deps"):
            await bare.approve(first.pending[0].id)
    async with app(deps=broken) as desk:
        assert "The database is down" in str((await desk.approve(first.pending[0].id)).notices)
        assert (await desk.cancel(second.run_id)).status == "cancelled"
    async with app(deps=lambda context: "session") as desk:
        assert ((await desk.resume(first.run_id)).status, len(seen)) == ("completed", 1)


async def test_a_submitted_run_goes_on_and_its_events_stream_through_a_pause(app):
    async with app() as desk:
        run = await desk.submit("Go", plan=PAYING, user="ann")
        events = []
        async for event in desk.events(run.run_id):
            events.append(event)
            if event.kind == "pause":
                await desk.approve((await desk.get(run.run_id, wait=60)).pending[0].id, user="bob")
        assert [event.seq for event in events] == [m.seq for m in desk.records.messages(run.run_id)]
        assert [event.kind async for event in desk.events(run.run_id, after=events[-2].seq)] == ["result"]
        with pytest.raises(InputError):
            await anext(desk.events("0123456789abcdef"))


async def test_files_belong_to_one_run(app, write):
    total = plan(direct("a", "sql", query="SELECT sum(n) FROM sales"))
    async with app() as desk:
        given = [{"sales.csv": b"n\n1\n2\n"}, [write("in/sales.csv", "n\n5\n")]]
        assert [(await desk.run("Go", plan=total, files=files)).answer[0] for files in given] == ["3", "5"]
        assert (await desk.run("Go", plan=total)).status == "failed"
        for bad in (["missing.csv"], {"a.csv": "text"}, {"../a.csv": b""}, {"a.csv": b"", "A.csv": b""}):
            with pytest.raises(InputError):
                await desk.run("Go", plan=total, files=bad)


async def test_an_async_watcher_gets_every_message_in_order_and_may_approve(app):
    numbers = []

    async def watch(message):
        await anyio.sleep(0.001)
        numbers.append(message.seq)
        if message.kind == "pause":
            await desk.approve(desk.records.inbox()[0].id, user="bob")

    async with app(watch=watch) as desk:
        run = await desk.run("Go", plan=PAYING)
        assert numbers == [message.seq for message in desk.records.messages(run.run_id)]
        assert desk.records.get(run.run_id).status == "completed"


async def test_a_run_whose_caller_went_away_is_found_and_finished(app, seen):
    log = []
    async with app(deps=factories(log)[1]) as desk:
        request = asyncio.create_task(desk.run("Go", plan=plan(direct("l", "look", seconds=0.3))))
        while not seen:  # noqa: ASYNC110
            await anyio.sleep(0.005)
        request.cancel()
        await asyncio.wait([request])
        (left,) = desk.records.runs(status="running")
        assert (log, await desk.recover()) == (["closed"], [left.run_id])
        assert (await desk.get(left.run_id, wait=60)).status == "completed"


async def test_a_run_that_the_last_deployment_still_has_is_recovered_when_it_lets_go(app, seen):
    async with app() as new:
        async with app() as old:
            run = await old.submit("Go", plan=plan(direct("l", "look", seconds=1)))
            while not seen:  # noqa: ASYNC110
                await anyio.sleep(0.005)
            assert await new.recover() == []
        assert (await new.get(run.run_id, wait=20)).status == "completed"


async def test_a_run_is_driven_though_its_submit_was_cancelled(app):
    async def watch(message):
        if message.seq == 1:
            request.cancel()
            await anyio.lowlevel.checkpoint()

    async with app(watch=watch) as desk:
        await asyncio.wait([request := asyncio.create_task(desk.submit("Go", plan=PAYING))])
        assert (await desk.get(desk.records.runs()[0].run_id, wait=20)).status == "waiting"


async def test_an_id_from_a_url_is_never_taken_for_a_file(app):
    async with app() as desk:
        desk.records.export((await desk.run("Go", plan=PAYING)).run_id, "export.jsonl")
        with pytest.raises(NotFound):
            await desk.get("export.jsonl")


def test_the_first_requests_share_one_journal():
    with closing(Records()) as records, ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: records.store, range(8)))) == 1


async def test_a_payment_is_found_by_the_params_that_its_approver_gave(app):
    async with app() as desk:
        run = await desk.run("Go", plan=PAYING)
        await desk.approve(run.pending[0].id, params={"invoice": "INV-2"}, user="bob")
        assert [len(desk.records.runs(params={"invoice": n}, outcome="made")) for n in ("INV-1", "INV-2")] == [0, 1]


async def test_fifty_users_keep_their_own_names_and_objects_across_a_restart(app, seen):
    def deps(context):
        return {"for": context.user, "life": life}

    def errand(n):
        return plan(direct("l", "look", seconds=0.02), direct("p", "pay", "l", invoice=f"INV-{n}"))

    life = 1
    async with app(deps=deps) as desk:
        runs = await asyncio.gather(*(desk.submit("Go", plan=errand(n), user=f"u{n}") for n in range(50)))
        await desk.get(runs[0].run_id, wait=60)  # the others are cut short wherever they are
    life = 2
    async with app(deps=deps) as desk:
        await desk.recover()
        runs = await asyncio.gather(*(desk.get(run.run_id, wait=60) for run in runs))
        runs = await asyncio.gather(*(desk.approve(run.pending[0].id, user=f"boss{n}") for n, run in enumerate(runs)))
    assert [(run.by, run.effects[0].approved_by) for run in runs] == [(f"u{n}", f"boss{n}") for n in range(50)]
    payments = {each[0]: each[1:] for each in seen if len(each) == 4}
    assert payments == {f"INV-{n}": (f"u{n}", f"boss{n}", {"for": f"u{n}", "life": 2}) for n in range(50)}
    assert all(each[0] == each[2]["for"] for each in seen if len(each) == 3)


def test_runs_are_found_by_status_user_time_and_side_effect(cli, serve, model, tmp_path):
    async def fill():
        async with Orchestrator() as desk:
            for user, to, verb in (
                ("ann", "INV-101", desk.approve),
                ("bob", "INV-1010", desk.approve),
                ("ann", "Ünal 100%", desk.deny),
                ("cy", "INV-101", None),
            ):
                run = await desk.run(to, plan=plan(direct("p", "pay", to=to, amount=120)), user=user)
                runs.append(await verb(run.pending[0].id) if verb else run)

    model()
    server, runs = serve(), []
    anyio.run(fill)
    ids = [run.run_id for run in runs]
    with Client(server.url) as client:
        for filters, wanted in (
            ({"status": "waiting"}, [3]),
            ({"user": "ann"}, [2, 0]),
            ({"since": runs[1].created, "until": runs[3].created}, [2, 1]),
            ({"action": "pay", "params": {"to": "inv-101", "amount": "120.00"}}, [0]),
            ({"params": {"to": "ünal 100%"}}, [2]),
            ({"action": "pay", "outcome": "made"}, [1, 0]),
            ({"action": "notify"}, []),
        ):
            options = [f"--{name}={value}" for name, value in filters.items() if name != "params"]
            options += [f"--param={name}={value}" for name, value in filters.get("params", {}).items()]
            over_http = {"by" if name == "user" else name: value for name, value in filters.items()}
            expected = [ids[number] for number in wanted]
            assert [run.run_id for run in Records().runs(**filters)] == expected
            assert [run["run_id"] for run in cli("runs", "--json", *options).json()] == expected
            assert [run.run_id for run in client.runs(**over_http)] == expected
    page = server.http.get("/v1/runs", params={"outcome": "made", "limit": 1}).json()
    assert (
        server.http.get("/v1/runs", params={"outcome": "made", "cursor": page["next"]}).json()["runs"][0]["run_id"]
        == ids[0]
    )
    assert [cli("runs", *bad).status for bad in (["--status", "done"], ["--since", "Monday"], ["--param", "x"])] == [
        2
    ] * 3


def test_a_stand_in_replaces_one_capability_and_its_approval_never_reaches_the_real_one(cli, model, tmp_path):
    @capability(effect="write")
    def pay(to: str) -> str:
        return "pretended"

    async def pretend():
        async with Orchestrator(capabilities=[pay]) as desk:
            both = plan(direct("n", "notify", to="x"), direct("p", "pay", to="x"))
            first, second = [await desk.run("Go", plan=both) for _ in range(2)]
            return await desk.approve(first.pending[0].id), second

    model()
    serving.set_up(tmp_path)
    first, second = anyio.run(pretend)
    assert [each.value for each in first.tasks] == ["told x", "pretended"]
    assert (cli("approve", second.pending[0].id).status, serving.calls(tmp_path)) == (4, ["notify x"] * 2)


async def test_the_clock_can_be_set(app, write):
    now = datetime(2020, 2, 29, 23, 30, tzinfo=timezone(timedelta(hours=-8)))
    model = ScriptedModel(goals={"Go": [finish("ok")]})
    write("orchestrator.toml", "limits.question_seconds = 60")
    async with app(clock=lambda: now, model=model) as desk:
        await desk.run("Go", specialist="assistant")
        assert "Today: Saturday 2020-02-29" in model.prompts[-1]
        run = await desk.run("Go", plan=PAYING)
        assert run.pending[0].expires == datetime(2020, 3, 1, 7, 31, tzinfo=UTC)
        assert (await desk.resume(run.run_id)).status == "waiting"
        now += timedelta(minutes=2)
        assert (await desk.resume(run.run_id)).effects[0].outcome == "denied"


def test_a_job_with_a_key_is_retried_safely_after_an_outage_too(cli, model, write, tmp_path):
    down = True
    script = Script(goals={"Sum": [call("calculate", expression="1 + 1"), finish(2)]})
    model(handler=lambda body: Raw(400, {"error": {"message": "Down"}}) if down else script(body))
    serving.set_up(tmp_path)
    path = write("plan.json", plan(direct("n", "notify", to="x"), task("t", "calculator", "Sum", "n")))
    job = ("run", "Go", "--plan", path, "--key", "nightly-2026-03-01", "--json")
    assert cli(*job).status == 4
    down = False
    retried, again = cli(*job), cli(*job)
    assert (retried.status, retried.json() == again.json(), serving.calls(tmp_path)) == (0, True, ["notify x"])
    assert [cli("run", "Other", "--plan", path, "--key", key).status for key in ("nightly-2026-03-01", "")] == [2, 2]
    assert orchestrator.run("Go", plan=path, key="nightly-2026-03-01").status == "partial"
