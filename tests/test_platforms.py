"""What Linux can show of Windows and macOS, and how a process ends."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

import orchestrator
from orchestrator.journal import sqlite
from orchestrator.project.uploads import check_name, laid_out
from orchestrator_capabilities import system
from orchestrator_capabilities.files import contents
from orchestrator_contracts.errors import InputError
from tests import serving
from tests.processes import wait_for
from tests.script import direct, plan

# Three libraries come first, since each chooses its own calls by the platform's name.
WITHOUT_UNIX = """
import asyncio, importlib, os, pkgutil, signal, sys
import filelock, mcp, psutil

for name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty", "uvloop"):
    sys.modules[name] = None
del os.fork, os.killpg, os.setsid, os.getuid
asyncio.SelectorEventLoop.add_signal_handler = asyncio.AbstractEventLoop.add_signal_handler

for package in ("orchestrator", "orchestrator_agents", "orchestrator_capabilities", "orchestrator_contracts"):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        if not module.name.endswith(("__main__", "migrations.env")):
            importlib.import_module(module.name)

from orchestrator.cli import main
main()
"""
DEAF_SERVER = """
import os, runpy, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
with open("server.pid", "w") as file:
    file.write(str(os.getpid()))
runpy.run_path(sys.argv[1], run_name="__main__")
time.sleep(120)
"""


@pytest.mark.sqlite
def test_every_module_loads_and_a_server_runs_a_plan_and_stops_with_nothing_of_unix(model, shop, tmp_path):
    model()
    log = tmp_path / "log"
    command = [sys.executable, "-c", WITHOUT_UNIX, "serve", "--port", "0", "--files", shop]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_for(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, 200)
            assert process.poll() is None, log.read_text()
            count = direct("t1", "sql", query="SELECT count(*) FROM orders WHERE status = 'returned'")
            with orchestrator.Client(log.read_text().split("Serving on ")[1].split()[0]) as client:
                run = client.run("How many were returned?", plan=plan(count))
            assert (run.status, "4" in run.answer) == ("completed", True)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize("windows", [False, True])
def test_a_lock_is_exclusive_and_leaves_no_file(tmp_path, monkeypatch, windows):
    monkeypatch.setattr(sqlite, "WINDOWS", windows)
    database = sqlite.SQLite(tmp_path / "journal.db")
    unlock = database.try_lock("run.1")
    assert (database.try_lock("run.1"), database.is_abandoned("run.1")) == (None, False)
    unlock()
    assert (database.is_abandoned("run.1"), list(tmp_path.glob("*.locks/run*"))) == (True, [])


def test_a_commit_asks_a_macs_drive_to_empty_its_cache(tmp_path):
    with sqlite.SQLite(tmp_path / "journal.db").writing() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


@pytest.mark.parametrize("name", ["C:sales.csv", "sales.csv:stream", "NUL.csv", "com1", "sales.csv.", "what?.csv"])
def test_an_upload_cannot_name_a_drive_or_a_device_on_windows(monkeypatch, name):
    assert check_name(name) == name
    monkeypatch.setattr(system, "WINDOWS", True)
    assert check_name("console.csv") == "console.csv"
    with pytest.raises(InputError, match="not a plain file name"):
        check_name(name)


def test_an_upload_does_not_replace_another_on_a_disk_that_ignores_case(monkeypatch):
    monkeypatch.setattr("orchestrator.project.uploads.check_name", str.lower)
    with pytest.raises(InputError, match="Rename one"), laid_out({"a.csv": b"1", "A.csv": b"2"}):
        pass


def test_a_files_times_are_not_trusted_on_windows(write, monkeypatch):
    monkeypatch.setattr(contents, "TICK_SECONDS", -1)
    assert contents.content_of(write("a.csv", "a")).stamp
    monkeypatch.setattr(contents, "WINDOWS", True)
    assert not contents.content_of(write("a.csv", "a")).stamp


@pytest.mark.parametrize("arguments", [("run", "Wait"), ("mcp",)])
def test_sigterm_ends_an_mcp_server_that_outlives_its_input(model, write, tmp_path, arguments):
    endpoint = model(plan(direct("t1", "hold", until="never")))
    child = [str(write("deaf.py", DEAF_SERVER)), str(Path(__file__).parent / "capabilities/odd_mcp_server.py")]
    serving.set_up(tmp_path, f"[mcp.odd]\ncommand = '{sys.executable}'\nargs = {child}")
    command = [sys.executable, "-m", "orchestrator", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if arguments == ("mcp",):
            process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
            process.stdin.flush()
            process.stdout.readline()
        else:
            wait_for(lambda: endpoint.requests)
        server = psutil.Process(int((tmp_path / "server.pid").read_text()))
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not server.is_running()


def test_compose_lets_every_process_have_its_connections():
    services = yaml.safe_load((Path(__file__).parent.parent / "deploy/compose.yaml").read_bytes())["services"]
    allowed = int(services["postgres"]["command"][-1].removeprefix("max_connections="))
    assert allowed > 50 * (1 + services["worker"]["deploy"]["replicas"])
