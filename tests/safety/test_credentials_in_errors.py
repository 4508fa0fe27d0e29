"""An exception's text carries no credential to a result, a model, a log or a record."""

import json
import time

import anyio
import pytest
from pydantic import BaseModel, field_validator

import orchestrator
from orchestrator import Records, capability
from orchestrator.dispatch.retries import attempt
from orchestrator_agents.asking.validation import validate
from orchestrator_capabilities.credentials import describe, hidden
from tests.processes import start
from tests.script import call, direct, finish, plan, task

ENVIRONMENT = {
    "DATABASE_URL": "postgresql://shop:Xq7%2Furl@db.example.org/shop",
    "DB_PASS": "zq9",
    "MYSQL_PWD": "wombat",
    "SMTP_PASSWORD": "horsebatteryqq",
}
QUOTING = f"No luck: {' '.join(ENVIRONMENT.values())} Xq7/url redis://:n0t-in-env@cache Bearer t0ken.value"
PLANTED = ("Xq7", "zq9", "wombat", "horsebattery", "n0t-in-env", "t0ken")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def leaked(*texts):
    return [word for word in PLANTED if word in str(texts)]


def fail(value, context=None):
    raise RuntimeError(QUOTING)


def test_a_functions_exception_reaches_no_key_model_log_or_record(serve, model, write, monkeypatch, tmp_path):
    monkeypatch.setenv("ORCHESTRATOR_LOG_PAYLOADS", "1")
    monkeypatch.setenv("CLERK", "key-of-the-clerk-0123")
    endpoint = model(goals={"Try": [call("notify", to="ann"), finish("It failed.")]})
    body = f"""
        import logging, orchestrator
        @orchestrator.capability
        def notify(to: str):
            try:
                raise RuntimeError({QUOTING!r})
            except RuntimeError:
                logging.getLogger("shop").exception("Could not notify")
                raise
    """
    write("other/tools.py", body)
    config = write("other/own.toml", 'modules = ["tools.py"]\nservice.keys.clerk = {key_env="CLERK", roles=["submit"]}')
    server = serve("--config", config, "--log", "events.log")
    http = server.client("key-of-the-clerk-0123")
    tasks = plan(direct("a", "notify", to="ann"), task("b", "assistant", "Try"))
    run_id = http.post("/v1/runs", json={"request": "Go", "plan": tasks}).json()["run_id"]
    run = http.get(f"/v1/runs/{run_id}?wait=60").text
    told = (run, json.dumps(endpoint.requests), (tmp_path / "events.log").read_text(), server.output)
    assert all("postgresql://shop:[secret]@db.example.org/shop" in text for text in told)
    assert leaked(told, Records().messages(run_id)) == []


@pytest.mark.parametrize("options", [{"approval": fail}, {"normalise": {"to": fail}}], ids=["rule", "normaliser"])
def test_a_rule_or_a_normaliser_that_raises(options):
    @capability(effect="write", **options)
    def pay(to: str):
        return "paid"

    run = orchestrator.run("Go", plan=plan(direct("a", "pay", to="ann")), capabilities=[pay])
    assert "No luck" in str(run)
    assert leaked(run, Records().messages(run.run_id)) == []


@pytest.mark.parametrize("kind", [ValueError, RuntimeError])
def test_a_validator_that_raises(kind):
    class Output(BaseModel):
        name: str

        @field_validator("name")
        @classmethod
        def known(cls, name):
            raise kind(QUOTING)

    problem = validate({"name": "ann"}, {}, Output).problem
    assert ("No luck" in problem, leaked(problem)) == (True, [])


def test_a_module_that_sets_a_password_and_then_fails(cli, write, monkeypatch):
    monkeypatch.setenv("LATE_PASSWORD", "")
    write("orchestrator.toml", 'modules = ["tools.py"]')
    write("tools.py", f"import os\nos.environ['LATE_PASSWORD'] = 'l8'\nraise OSError('l8 ' + {QUOTING!r})")
    ran = cli("run", "Go")
    assert (ran.status, "line 3: OSError: [secret] No luck" in ran.err, leaked(ran.err)) == (2, True, [])


def test_a_held_up_runs_cause(model, write, tmp_path):
    model()
    write("other/tools.py", "import orchestrator\npay = orchestrator.capability(name='pay', effect='write')(lambda: 1)")
    config = write("other/own.toml", 'modules = ["tools.py"]')
    (question,) = orchestrator.run("Go", plan=plan(direct("a", "pay")), config=config).pending
    write("other/tools.py", f"raise OSError({QUOTING!r})")
    approving = start("approve", question.id)
    errors = approving.communicate(timeout=60)[1]
    assert ("No luck" in errors, leaked(errors)) == (True, [])
    assert leaked([path.read_bytes() for path in (tmp_path / ".state").glob("journal.db*") if path.is_file()]) == []


def test_tracebacks_in_the_log_and_on_the_terminal(cli, caplog, monkeypatch):
    async def broken(*_):
        fail(None)

    anyio.run(attempt, broken, "run", 0)
    monkeypatch.setattr(Records, "runs", lambda *_, **__: fail(None))
    ran = cli("runs")
    assert all("Traceback" in text and "No luck" in text for text in (caplog.text, ran.err))
    assert (ran.status, leaked(caplog.text, ran.err)) == (1, [])


def test_a_credential_that_is_returned_as_data_is_hidden_and_ordinary_data_is_not(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("ODBC", "Server=db;Uid=ann;Pwd=k9;")
    ordinary = ["a wombat", "postgres", "Write postgresql://user:password@host", "token=abc", "k9"]
    values = [ENVIRONMENT["DATABASE_URL"], ENVIRONMENT["SMTP_PASSWORD"], "Server=db;Uid=ann;Pwd=k9;", *ordinary]
    given = [capability(name="settings")(lambda: values)]
    run = orchestrator.run("Go", plan=plan(direct("a", "settings")), capabilities=given)
    cleaned = ["postgresql://shop:[secret]@db.example.org/shop", "[secret]", "Server=db;Uid=ann;Pwd=[secret];"]
    assert run.tasks[0].value == cleaned + ordinary


@pytest.mark.parametrize(
    ("form", "credential"),
    [
        ("amqp://ann:{}@queue:5672/a and ann@example.org", "p@ss/w#rd"),
        ("smtp://ann@example.org:{}@mail", "it's"),
        ("https://{}@example.org/repo.git", "a1" * 15),
        ("ann:{}@tcp(db:3306)/shop", "pw"),
        ("host=db password={} user=ann", "pw"),
        ("host=db password='{}' user=ann", "two words"),
        ("Server=db;PWD={{{}}};Uid=ann", "a;b"),
        ("{{'user': 'ann', 'passwd': '{}'}}", "pw"),
        ('{{\\"client_secret\\":\\"{}\\"}}', "pw"),
        ("GET /v1?api_key={}&page=2", "abc"),
        ("GET /blob?sig={}&page=2", "a1%2B" * 5),
        ("X-Api-Key: {} was refused", "abc123def"),
        ("{{'Authorization': 'Basic {}'}}", "YTpi"),
        ("sent Bearer {} twice", "abcdefghijklmnopqrstuvwxyz"),
        ("Incorrect key {} given", "sk-proj-0123456789abcdefgh"),
        ("'one\\n{}'", "wombat"),
    ],
)
def test_each_shape_is_hidden(form, credential):
    assert hidden(form.format(credential)) == form.format("[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "http://example.org:8080/users/ann@example.org and ssh://git@example.org",
        "password: Field required; Unexpected token: '}'; max_tokens=100; bypass=true; key=order_id",
        "A Bearer token is missing. Send Bearer KEY. The bearer presented it",
        "wombats in task-0123456789abcdefgh, 1 of them",
    ],
)
def test_ordinary_errors_survive(text, monkeypatch, tmp_path):
    monkeypatch.setenv("ASK_PASSWORD", "1")
    for name in ("PWD", "OLDPWD", "FIRST_PWD"):
        monkeypatch.setenv(name, str(tmp_path))
    assert hidden(f"{text} in {tmp_path}") == f"{text} in {tmp_path}"


def test_a_password_that_is_a_word_leaves_our_own_messages_alone(cli, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "orchestrator")
    assert "`orchestrator runs` lists them" in cli("show", "0123456789abcdef").err


def test_it_is_hidden_before_it_is_cut():
    assert [limit for limit in range(200) if "n0t" in describe(OSError(QUOTING), limit)] == []


@pytest.mark.parametrize("piece", ["://a:", "token: ", "pwd={", "pwd='", ":a", "a", "Bearer ", "-eyJ", "?a"])
def test_a_long_error_takes_little_time(piece):
    began = time.process_time()
    hidden(piece * (100_000 // len(piece)))
    assert time.process_time() - began < 5
