"""What we write is private, is never read back as data, and replaces nothing of the user's."""

import json
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Records
from orchestrator.telemetry.log import trouble
from orchestrator_capabilities.files.folder import read_folder
from tests.processes import wait_for
from tests.script import direct, plan

pytestmark = pytest.mark.sqlite
SAVE = direct("save", "write_report", name="layoffs", text="The zebra leaves in May.")
TABLES = direct("tables", "sql", query="SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW'")


@pytest.fixture
def cases(write):
    write("plan.json", plan(direct("a", "calculate", expression="1 + 1")))
    lines = (json.dumps({"id": id, "request": "zebra", "gold": {"answer": 2}}) for id in "abc")
    return ("eval", write(".cases.jsonl", "\n".join(lines)), "--plan", "plan.json")


def save_report(cli, write, task=SAVE, *options):
    waiting = cli("run", "Save", "--plan", write(".save.json", plan(task)), "--json", *options).json()
    assert cli("approve", waiting["pending"][0]["id"]).status == 0


def test_a_server_reads_none_of_our_outputs_but_finds_the_users_own_report(cli, serve, write, cases, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_CACHE_DIR", "kept")
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "sqlite:///other.sqlite")
    write("sales.csv", "n\n1\n")
    write("reports/q1.md", "The zebra sold well.")
    run = cli("run", "zebra", "--files", ".", "--plan", "plan.json", "--log", "a.txt", "--json")
    run_id = run.json()["run_id"]
    cli("export", run_id)
    cli("export", run_id, "b.md")
    cli(*cases, "--out", "c.txt")
    write("d.jsonl", cli("batch", write(".in.txt", "zebra"), "--plan", "plan.json").out)
    write("e.md", run.out)
    write("f.ndjson", cli("audit", run_id, "--jsonl").out)
    write("g.txt", f"Serving on a port\n{Path('a.txt').read_text()}")
    save_report(cli, write)
    shutil.copy("reports/layoffs.md", "moved.txt")
    shutil.copy(next(Path("kept").glob("*.sqlite")), "h.db")
    with closing(sqlite3.connect("other.sqlite")) as source, closing(sqlite3.connect("backup.db")) as backup:
        source.backup(backup)
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "sqlite:///journal.db")
    server = serve("--files", ".", "--log", "served.jsonl")
    for ending in ("", "-wal"):
        shutil.copy(f"journal.db{ending}", f"young.db{ending}")
    asked = plan(TABLES, direct("search", "search_documents", query="zebra"))
    for _ in range(2):
        url = f"/v1/runs/{server.http.post('/v1/runs', json={'request': 'Look', 'plan': asked}).json()['run_id']}"
        run = wait_for(lambda url=url: (got := server.http.get(url).json())["status"] == "completed" and got)
        tables, found = (task["value"] for task in run["tasks"])
        assert (tables, [each["file"] for each in found]) == ([{"table_name": "sales"}], ["reports/q1.md"])
    notices = " ".join(run["notices"])
    assert "own output: a.txt, b.md, backup.db, c.txt" in notices
    assert not any(word in notices for word in ("layoffs", run_id, "changed", "-wal", "-shm", "locks"))
    names = {file.name for file in read_folder(Path()).files}
    assert names <= {"sales.csv", "reports/q1.md", "plan.json", "calls.txt", "tools.py", "orchestrator.toml"}


def test_a_report_of_the_last_release_is_left_out_until_a_user_writes_it_anew(cli, write):
    save_report(cli, write)
    shutil.rmtree("reports/.orchestrator-reports")
    write("reports/q1.md", "The zebra sold well.")
    search = write(".search.json", plan(direct("a", "search_documents", query="zebra")))

    def found():
        return {
            each["name"] for each in cli("run", "Look", "--files", ".", "--plan", search, "--json").json()["sources"]
        }

    assert found() == {"reports/q1.md"}
    os.utime(write("reports/layoffs.md", "The zebra stays."), (2**32, 2**32))
    assert found() == {"reports/q1.md", "reports/layoffs.md"}


def test_a_users_files_that_resemble_ours_are_read(cli, write):
    write("data/jobs.jsonl", {"item": "a", "run_id": 7, "status": "failed", "error": "none", "event": "end"})
    write("data/trial.jsonl", {"summary": "Fine", "outcomes": []})
    write("data/guide.md", '```\n{"format": "orchestrator-run/1", "run_id": "a", "length": 1, "head": "b"}\n```')
    os.utime(write("data/policy.md", SAVE["params"]["text"]), (0, 0))
    save_report(cli, write)
    assert read_folder(Path("data"), output=Path("reports").resolve()).own == {}


def test_all_that_we_write_is_private(cli, model, write, cases, monkeypatch, tmp_path):
    monkeypatch.delenv("ORCHESTRATOR_DATABASE_URL")
    monkeypatch.delenv("ORCHESTRATOR_CACHE_DIR")
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home" / name))
    write("orchestrator.toml", "cache_replies = true")
    write("data/a.csv", "n\n1\n")
    write("data/a.md", "Text.")
    model(plan(SAVE))
    cli("approve", cli("run", "Save", "--files", "data", "--json").json()["pending"][0]["id"])
    cli(*cases, "--out", "results.json")
    ours = [*Path("home").glob("**/orchestrator"), Path("reports"), Path("results.json")]
    ours += [path for top in ours for path in top.rglob("*") if path.is_dir() or path.stat().st_size]
    assert {".duckdb", ".sqlite", ".json", ".db", ".md"} <= {path.suffix for path in ours}
    assert [path for path in ours if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_cache_among_a_users_files_neither_hides_nor_sweeps_them(cli, write, cases, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_CACHE_DIR", "data")
    os.utime(write("data/tables/old.csv", "n\n1\n"), (0, 0))
    for _ in range(2):
        ran = cli("run", "Look", "--files", "data", "--plan", write("tables.json", plan(TABLES)), "--json")
        assert ran.json()["tasks"][0]["value"] == [{"table_name": "old"}]


@pytest.mark.parametrize("target", ["notes.md", "link.md", "sales.jsonl", "run.jsonl", ".state/journal.db", "copy.db"])
@pytest.mark.parametrize("option", ["--out", "--log", "export"])
def test_no_command_writes_into_another_kind_of_file(cli, write, cases, option, target):
    Path("link.md").symlink_to(write("notes.md", "Mine."))
    write("sales.jsonl", {"n": 1})
    run = ("run", "Add", "--plan", "plan.json")
    run_id = cli(*run, "--json").json()["run_id"]
    cli("export", run_id, "run.jsonl")
    shutil.copy(".state/journal.db", "copy.db")
    before = Path(target).read_bytes()
    ran = cli(*{"--out": (*cases, option), "--log": (*run, option), "export": (option, run_id)}[option], target)
    assert (ran.status, Path(target).read_bytes() == before, len(Records().runs())) == (2, True, 1)


def test_a_journal_that_is_not_made_yet_is_no_output_either(cli, cases, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "sqlite:///journal.db")
    assert (cli(*cases, "--out", "journal.db").status, cli("run", "Go", "--log", "journal.db-wal").status) == (2, 2)
    assert not list(Path().glob("journal*"))


def test_results_and_logs_go_onto_their_own_kind_but_a_part_never_replaces_more(cli, cases, caplog):
    assert [cli(*cases, "--out", "r.json", *more).status for more in (["--limit", 1], ["--limit", 2], [])] == [0, 0, 0]
    before = Path("r.json").read_bytes()
    for part in (["--only", "a"], ["--sample", 2], ["--limit", 2]):
        assert cli(*cases, "--out", "r.json", "--name", "new", *part).status == 2
    assert (Path("r.json").read_bytes(), len(Records().runs())) == (before, 3)
    trouble("stopped", ValueError("No room."))
    Path("log.txt").write_text(f"{caplog.messages[-1]}\n")
    assert [cli("run", "Add", "--plan", "plan.json", "--log", "log.txt").status for _ in range(2)] == [0, 0]


def test_a_users_database_never_becomes_a_journal(cli, cases, monkeypatch):
    cli(*cases)
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE orders (n)")
    before = Path("shop.db").read_bytes()
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "sqlite:///shop.db")
    for command in (cases, ["runs"], ["copy-journal", ".state/journal.db"]):
        assert cli(*command).status == 2
    assert (Path("shop.db").read_bytes(), list(Path().glob("shop.db?*"))) == (before, [])


def test_init_writes_through_no_link(cli, tmp_path):
    Path("orchestrator.toml").symlink_to(tmp_path / "elsewhere")
    assert (cli("init").status, Path("elsewhere").exists()) == (2, False)
