"""Logs hold no payloads unless asked, and logs and exports are their owner's alone."""

import json
import logging
import os

import pytest
import structlog

import orchestrator
from orchestrator import Client, capability
from tests.processes import start
from tests.script import direct, plan


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.parametrize("asked", ["", "0", "1"])
def test_a_host_gets_rows_only_if_it_asks(caplog, monkeypatch, asked):
    def run():
        people = capability(name="people")(lambda: [{"email": "ann@example.org"}])
        orchestrator.run("Go", plan=plan(direct("a", "people")), capabilities=[people])

    monkeypatch.setenv("ORCHESTRATOR_LOG_PAYLOADS", asked)
    caplog.set_level(logging.INFO)
    run()
    try:
        with structlog.testing.capture_logs() as events:
            run()
    finally:
        structlog.reset_defaults()
    assert ["ann@example.org" in text for text in (caplog.text, str(events))] == [asked == "1"] * 2
    assert events[-1]["status"] == "completed"


def test_a_log_file_and_exports_are_private(cli, write, serve, model, tmp_path):
    model()
    write("plan.json", plan(direct("a", "calculate", expression="1 + 1")))
    server = serve()
    start("run", "Mail ann@example.org", "--plan", "plan.json", "--log", "events.log").communicate(timeout=60)
    logged = (tmp_path / "events.log").read_text()
    run_id = json.loads(logged.splitlines()[0])["run"]
    cli("export", run_id, "ours.jsonl")
    with Client(server.url) as client:
        client.export(run_id, "served.jsonl")
    assert "example.org" not in logged
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("events.log", "ours.jsonl", "served.jsonl")} == {
        0o600
    }
