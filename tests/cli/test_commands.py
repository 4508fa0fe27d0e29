import json
import os
import pty
import socket
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from tests.processes import start
from tests.script import call, direct, finish, plan, task

REPORT = plan(
    direct("sum", "calculate", expression="2 + 3"), direct("save", "write_report", name="a", text="It is ${sum}")
)


def test_help_loads_no_model_client_or_database():
    code = "import sys; from orchestrator.cli import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split())
    assert "typer" in loaded
    assert not loaded & {"openai", "xllamacpp", "sqlalchemy", "sqlite3", "duckdb", "httpx", "anyio"}


def test_a_run_can_be_listed_shown_audited_and_explained(cli, model, shop):
    tasks = plan(task("n", "analyst", "Count"), direct("twice", "calculate", expression="${n} + ${n}"))
    model(tasks, goals={"Count": [call("sql", query="SELECT COUNT(*) FROM orders"), finish(36)]})
    ran = cli("run", "Count and double", "--files", shop, "--json")
    run = ran.json()
    run_id = run["run_id"]
    assert (ran.status, ran.err, [task["value"] for task in run["tasks"]]) == (0, "", [36, 72])
    assert cli("runs", "--json").json() == [run] == [cli("show", run_id, "--json").json()]
    assert all(run_id in cli(*command).out for command in (["runs"], ["show", run_id], ["replay", run_id]))
    assert run["head"] in cli("verify", run_id, "--head", run["head"]).out

    lines = [json.loads(line) for line in cli("audit", run_id, "--jsonl").out.splitlines()]
    assert [line["seq"] for line in lines] == list(range(1, len(lines) + 1))
    schemas = cli("schema").json()
    for line in lines:
        Draft202012Validator(schemas[line["kind"]]).validate(line["payload"])
    assert len(cli("audit", run_id).out.splitlines()) == len(lines)
    assert len(cli("audit", run_id, "--task", "n", "--agent", "sql", "--kind", "call").out.splitlines()) == 1
    assert "Goal: Count" in cli("audit", run_id, "--kind", "prompt", "--full").out
    why = cli("why", run_id, "twice").out
    assert why.index("36 + 36") < why.index("36 comes from") < why.rindex("SELECT COUNT(*) FROM orders")


def test_progress_is_plain_lines_away_from_a_terminal(cli, write):
    ran = cli("run", "Go", "--plan", write("plan.json", REPORT))
    assert (ran.status, "[sum] engine: completed: 5" in ran.err, "\x1b" in ran.err) == (3, True, False)
    question = cli("inbox", "--json").json()[0]["id"]
    assert f"orchestrator approve {question}" in ran.out
    assert '"text": "It is 5"' in cli("inbox").out
    assert cli("deny", question, "--reason", "Not now").status == 4


def test_a_terminal_asks_in_place(write, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "orchestrator", "run", "Go", "--plan", write("plan.json", REPORT)]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    while b"Approve?" not in screen:
        screen += os.read(ours, 4096)
    assert b"It is 5" in screen
    os.write(ours, b"y\n")
    while b"model calls" not in screen:
        screen += os.read(ours, 4096)
    assert (process.wait(60), (tmp_path / "reports/a.md").read_text()) == (0, "It is 5")
    os.close(ours)


def test_a_printed_plan_runs(cli, model, write):
    model(plan(direct("a", "calculate", expression="2 + 3")))
    path = write("plan.json", cli("plan", "Add 2 and 3").json())
    assert cli("run", "Add", "--plan", path, "--json").json()["tasks"][0]["value"] == 5


def test_hostile_text_stays_text(cli, model):
    hostile = "\x1b[2J[bold]x\u202e\nend; <script> %% #1"
    model(plan(task("t", "calculator", "Say")), goals={"Say": [finish(hostile)]})
    ran = cli("run", hostile)
    run_id = cli("runs", "--json").json()[0]["run_id"]
    diagram = cli("audit", run_id, "--mermaid").out
    shown = ran.out + ran.err + cli("audit", run_id, "--full").out + cli("runs").out + cli("why", run_id).out + diagram
    assert ("[bold]x" in ran.out, "\x1b" in shown, "\u202e" in shown) == (True, False, False)
    assert all(line.startswith(("    participant p", "    p")) for line in diagram.splitlines()[1:])
    assert not any(text in diagram for text in ("<script", "%%", "end;"))
    assert cli("show", run_id, "--json").json()["tasks"][0]["value"] == hostile


def test_logs_and_exports_can_mask_personal_data(cli, write, tmp_path):
    write("plan.json", plan(direct("a", "calculate", expression="1 + 1")))
    process = start(
        "run",
        "Mail ann@example.org",
        "--plan",
        "plan.json",
        "--log",
        "-",
        env=os.environ | {"ORCHESTRATOR_LOG_PAYLOADS": "1", "ORCHESTRATOR_LOG_MASK": "1"},
    )
    events = [json.loads(line) for line in process.communicate(timeout=60)[1].splitlines()]
    assert events[0]["payload"]["text"] == "Mail [email]"
    for form in ("--jsonl", "--mermaid", "--full"):
        assert "example.org" in cli("audit", events[0]["run"], form).out
        assert "example.org" not in cli("audit", events[0]["run"], form, "--mask").out


def test_a_users_functions_and_specialist_are_loaded_and_their_prints_kept_apart(cli, model, write):
    config = write("project/orchestrator.toml", 'modules = ["tools.py"]\nspecialists = ["specialists"]')
    write("project/rates.py", "RATE = 7")
    write(
        "project/tools.py",
        "from orchestrator import capability\nfrom rates import RATE\n"
        "@capability\nasync def rate_of(code: str) -> int:\n    print('noise')\n    return RATE",
    )
    write(
        "project/specialists/banker.md",
        "\ufeff---\r\ndescription: Knows rates.\r\ncapabilities: rate_*\r\n---\r\nBe exact.",
    )
    model(plan(task("t", "banker", "Rate")), goals={"Rate": [call("rate_of", code="x"), finish(7)]})
    assert cli("run", "Rate?", "--config", config, "--json").json()["tasks"][0]["grounded"] is True


def test_a_configuration_among_the_files_is_only_data(cli, write):
    write("data/orchestrator.toml", 'modules = ["tools.py"]')
    write("data/tools.py", "raise SystemExit('loaded')")
    ran = cli(
        "run", "Go", "--files", "data", "--plan", write("plan.json", plan(direct("a", "calculate", expression="1 + 1")))
    )
    assert (ran.status, "Not read" in ran.out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "files", "said"),
    [
        (["run", "  "], {}, "empty"),
        (["run", "x" * 100_001], {}, "100,000"),
        (["run", "Go", "--files", "nowhere"], {}, "does not exist"),
        (["run", "Go", "--files", "a.csv"], {"a.csv": ""}, "not a folder"),
        (["run", "Go", "--plan", "none.json"], {}, "can't be read"),
        (["run", "Go", "--plan", "p.json"], {"p.json": "{"}, "not valid JSON"),
        (["run", "Go", "--plan", "p.json"], {"p.json": "[" * 100_000}, "not valid JSON"),
        (["run", "Go", "--plan", "p.json"], {"p.json": plan(task("a", "analyst", "A", "a"))}, "cycle"),
        (["run", "Go", "--config", "none.toml"], {}, "can't be read"),
        (["run", "Go"], {"orchestrator.toml": "modules = ["}, "not valid TOML"),
        (["run", "Go"], {"orchestrator.toml": "module = []"}, "Did you mean 'modules'?"),
        (["run", "Go"], {"orchestrator.toml": "limits.steps = 0"}, "limits.steps"),
        (["run", "Go"], {"orchestrator.toml": "roles.planner = 'big'"}, "[models.big]"),
        (["run", "Go"], {"orchestrator.toml": "roles.planer = 'embedded'"}, "Did you mean 'planner'?"),
        (["run", "Go"], {"orchestrator.toml": "modules = ['t.py']"}, "not a Python file"),
        (
            ["run", "Go"],
            {"orchestrator.toml": "modules = ['t.py']", "t.py": "x = 1\n1 / 0"},
            "line 2: ZeroDivisionError",
        ),
        (["run", "Go"], {"orchestrator.toml": "specialists = ['s']", "s/a.md": "No front matter"}, "between two lines"),
        (
            ["run", "Go"],
            {"orchestrator.toml": "specialists = ['s']", "s/a.md": "---\ndescription: A\ncapabilities: [sqll]\n---"},
            "Did you mean 'sql'?",
        ),
        (["show", "abc"], {}, "no run 'abc'"),
        (["resume", "abc"], {}, "no run 'abc'"),
        (["approve", "abc-def"], {}, "no run 'abc'"),
        (["verify", "a.jsonl"], {"a.jsonl": "hello"}, "orchestrator export"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_clear_line(cli, write, arguments, files, said):
    for name, content in files.items():
        write(name, content)
    ran = cli(*arguments)
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert said in ran.err
    assert cli("runs", "--json").json() == []


def test_an_unreachable_endpoint_gets_one_clear_line(cli, write):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        write("orchestrator.toml", f'[models.gone]\nbase_url = "http://{address}/v1"\nretries = 0')
        ran, examined = cli("run", "Go"), cli("doctor")
    assert (ran.status, ran.out, len(ran.err.splitlines()), address in ran.err) == (1, "", 1, True)
    assert (examined.status, address in examined.out) == (1, True)


def test_a_key_in_the_environment_sends_nothing_anywhere(cli, model, monkeypatch):
    endpoint = model()
    monkeypatch.delenv("ORCHESTRATOR_MODEL")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-lying-around-123")
    ran = cli("run", "Add 2 to 3, and then double it")
    assert (ran.status, "granite" in ran.out + ran.err, endpoint.requests) == (1, True, [])  # tests can't download it


def test_a_capabilitys_subprocess_does_not_spoil_the_json(write):
    write("orchestrator.toml", 'modules = ["tools.py"]')
    write("tools.py", "import os, orchestrator\n@orchestrator.capability\ndef noisy():\n    os.system('echo hello')")
    out, err = start("run", "Go", "--plan", write("plan.json", plan(direct("a", "noisy"))), "--json").communicate()
    assert (json.loads(out)["status"], err) == ("completed", "hello\n")
