"""Run with pytest. The model is scripted and the clock is set. All else is real."""

import json
import sqlite3
from contextlib import ExitStack, closing
from datetime import datetime

import pytest
from app import HERE, create_app
from fastapi.testclient import TestClient

from orchestrator import CapabilityError, Records, ScriptedModel, capability

ANN = {"X-User": "ann", "X-Role": "approver"}
BOB = {"X-User": "bob", "X-Role": "approver"}
CY = {"X-User": "cy"}
ALDER = {"supplier": "Alder Paper Ltd", "invoice": "INV-101"}


def reads(supplier, number, order, total):
    invoice = {"supplier": supplier, "invoice_number": number, "purchase_order": order, "total": total}
    return [{"action": "finish", "params": {"answer": invoice}}]


GOALS = {
    "INV-101": reads("Alder Paper Ltd", "INV-101", "PO-7001", 480),
    "BT-2291": reads("Brightwell Tools", "BT-2291", "PO-7001", 1275.5),  # a misreading
    "CC-58": reads("Corvid Couriers", "CC-58", "PO-7003", 355),
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(**options):
            app = create_app(model=ScriptedModel(goals=GOALS), clock=lambda: datetime(2026, 3, 1), **options)
            return stack.enter_context(TestClient(app))

        yield start


def submit(http, name, user=ANN):
    text = (HERE / "invoices" / name).read_text()
    run = http.post("/invoices", content=text, headers=user | {"Content-Type": "text/plain"}).json()
    return http.get(f"/invoices/{run['run_id']}?wait=true", headers=user).json()


def inbox(http):
    return http.get("/approvals", headers=BOB).json()


def decide(http, user, verdict="approve"):
    return http.post(f"/approvals/{inbox(http)[0]['id']}/{verdict}?comment=Checked", headers=user)


def payments():
    with closing(sqlite3.connect("books.db")) as books:
        return books.execute("SELECT invoice, amount, due, submitted_by, approved_by FROM payments").fetchall()


def test_a_second_person_approves_and_the_run_that_paid_is_found(start):
    http = start()
    run = submit(http, "alder.txt")
    (question,) = inbox(http)
    assert [decide(http, user).status_code for user in (ANN, CY)] == [403, 403]
    assert (payments(), http.get("/payments", params=ALDER, headers=BOB).status_code) == ([], 404)
    assert [http.post(f"/approvals/{question['id']}/approve", headers=BOB).status_code for _ in "12"] == [200, 409]
    assert payments() == [("INV-101", 480, "2026-03-31", "ann", "bob")]
    assert http.get("/payments", params=ALDER, headers=BOB).json()["run_id"] == run["run_id"]


def test_an_invoice_that_comes_again_is_flagged_and_never_paid_twice(start):
    http = start()
    first = submit(http, "alder.txt")
    decide(http, BOB)
    again = submit(http, "alder.txt", CY)
    assert (first["run_id"] in str(inbox(http)), first["run_id"] in str(again)) == (True, False)
    assert ("already paid" in decide(http, BOB).json()["answer"], len(payments())) == (True, 1)


def test_a_denied_invoice_is_not_paid(start):
    http = start()
    submit(http, "alder.txt")
    assert ("Denied by bob" in decide(http, BOB, "deny").json()["answer"], payments()) == (True, [])


@pytest.mark.parametrize(("name", "why"), [("corvid.txt", "PO-7003 for 310.00"), ("brightwell.txt", "has no order")])
def test_an_invoice_that_does_not_match_reaches_no_approver(start, name, why):
    http = start()
    assert (why in submit(http, name)["answer"], inbox(http)) == (True, [])


def test_progress_is_for_the_submitter_and_quotes_nothing(start):
    http = start()
    submit(http, "alder.txt")
    run = decide(http, BOB).json()
    path = f"/invoices/{run['run_id']}"
    stream = http.get(f"{path}/events", headers=ANN).text
    events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")]
    with closing(Records("sqlite:///journal.db")) as records:
        assert events == [{"kind": each.kind, "task": each.task} for each in records.messages(run["run_id"])]
    rest = http.get(f"{path}/events", headers=ANN | {"Last-Event-ID": str(len(events) - 1)})
    assert rest.text.count("data:") == 1
    others = (path, f"{path}/events", "/invoices/books.db", "/approvals", "/payments?supplier=a&invoice=b")
    assert [http.get(each, headers=CY).status_code for each in others] == [404, 404, 404, 403, 403]


def test_a_payment_that_is_refused_is_reported(start):
    @capability(effect="write")
    def pay(**payment) -> str:
        raise CapabilityError("The account is frozen.")

    http = start(capabilities=[pay])
    submit(http, "alder.txt")
    run = decide(http, BOB).json()
    assert ("The account is frozen" in run["answer"], payments()) == (True, [])
