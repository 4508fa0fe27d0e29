"""The examples, on the scripted model."""

import json
import runpy
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from orchestrator import Records
from tests.script import call, finish, plan, task


@pytest.fixture
def example(tmp_path, monkeypatch):
    def enter(name):
        source = Path(__file__).parent.parent / "examples" / name
        monkeypatch.chdir(shutil.copytree(source, tmp_path / name, ignore=shutil.ignore_patterns("records.db")))

    return enter


def test_product_questions_cite_their_passages(example, model, cli):
    example("product_docs")
    tasks = [
        task("a", "summariser", "Offline"),
        task("b", "summariser", "Shared"),
        task("c", "comparer", "Compare", "a", "b"),
    ]
    goals = {
        "Offline": [call("search_documents", query="offline mode"), finish("It keeps up to 5 GB on a device.")],
        "Shared": [call("search_documents", query="shared folders"), finish("They take up to 50 members.")],
        "Compare": [finish("One is bounded by 5 GB, and the other by 50 members.")],
    }
    model(plan(*tasks), goals=goals)
    run = cli("run", "Summarise and compare", "--files", "docs", "--json").json()
    assert [[source["name"] for source in t["sources"]] for t in run["tasks"]] == [
        ["offline-mode.md"],
        ["shared-folders.md"],
        ["offline-mode.md", "shared-folders.md"],
    ]
    assert all(t["grounded"] for t in run["tasks"])


def filed():
    with closing(sqlite3.connect("records.db")) as database:
        return {queue: json.loads(record) for queue, record in database.execute("SELECT queue, record FROM records")}


def test_intake_routes_drops_personal_data_fills_defaults_and_asks_for_review(example, model, cli, caplog):
    example("intake")
    record = {
        "title": "T",
        "summary": "S",
        "entities": [],
        "tags": [],
        "category": "contract",
        "priority": "low",
        "reason": "R",
    }
    entities = [{"name": name, "category": "other", "confidence": 0.8} for name in ("Harbour Cafe", "+1 202 555 0142")]
    invoice = {
        "summary": "Mail accounts@harbour.example",
        "entities": entities,
        "category": "invoice",
        "priority": "high",
    }
    model(goals={"Invoice": [finish(record | invoice)], "Lease": [finish(record)], "scan err": [finish(record)]})
    assert cli("batch", "documents", "--plan", "plan.json").status == 3
    rows = filed()
    assert rows.keys() == {"accounts-urgent", "legal"}
    assert (rows["accounts-urgent"]["summary"], rows["accounts-urgent"]["entities"]) == ("Mail [dropped]", entities[:1])
    assert "dropped e-mail address, phone number" in caplog.text
    assert (rows["legal"]["tags"], rows["legal"]["entities"][0]["name"]) == (["contract"], "unknown")
    (review,) = Records().inbox()
    assert cli("answer", review.id, json.dumps(record | {"category": "letter"})).status == 0
    assert (cli("batch", "documents", "--plan", "plan.json").status, len(filed())) == (0, 3)


def test_triage_is_the_same_pipeline(example, model, cli):
    example("intake")
    model(goals={"charged": [finish({"summary": "Charged twice.", "topic": "billing", "severity": "minor"})]})
    assert cli("batch", "tickets", "--plan", "plan.json", "--config", "triage.toml").status == 0
    assert list(filed()) == ["finance"]


def test_plant_makes_two_calls_in_one_decision_and_asks_for_a_missing_furnace(example, model, cli, monkeypatch):
    example("plant")

    def both(**params):
        return {
            "calls": [{"action": "furnace_readings", "params": {**params, "day": day}} for day in ("today", "昨天")]
        }

    model(plan(task("t", "operator", "Compare")), goals={"Compare": [both(), both(furnace="2号炉"), finish("Done.")]})
    with ThreadingHTTPServer(("127.0.0.1", 0), runpy.run_path("service.py")["Readings"]) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PLANT_URL", f"http://127.0.0.1:{server.server_port}")
        (question,) = cli("run", "compare today with yesterday", "--json").json()["pending"]
        run = cli("answer", question["id"], "no. 2", "--json").json()
        server.shutdown()
    assert ("Furnace number" in question["text"], run["status"]) == (True, "completed")
    seen = [m.payload.value for m in Records().messages(run["run_id"], kind="observation") if "step2" in m.key]
    assert ([reading["furnace"] for reading in seen], len({reading["day"] for reading in seen})) == ([2, 2], 2)
