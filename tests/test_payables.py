"""examples/payables: its own tests, its guide, and fifty users across a kill. Run as a program, this is the server."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples/payables"
USERS = range(50)
KILLED_IN = dict.fromkeys(USERS[0::10], "match") | dict.fromkeys(USERS[1::10], "pay")


def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "payables", ignore=shutil.ignore_patterns("*.db*"))


def test_its_own_tests_pass(tmp_path):
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=copy(tmp_path), text=True, capture_output=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def serve(life, listening):
    """The application as it is. Each commit is noted with its function's context, and in life 1 some never return."""
    sys.path.insert(0, str(Path.cwd()))
    import uvicorn
    from app import create_app
    from sqlalchemy import event
    from sqlalchemy.orm import Session

    from orchestrator import ScriptedModel

    @event.listens_for(Session, "after_commit")
    def note(session):
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if (name := frame.f_code.co_name) in ("match", "pay"):
                context = frame.f_locals["context"]
                with Path("calls.jsonl").open("a") as log:
                    seen = [context.run_id, name, context.user, session.info["user"], context.approver, life]
                    log.write(json.dumps(seen) + "\n")
                if life == 1 and KILLED_IN.get(int(context.user[1:])) == name:
                    threading.Event().wait()

    def read(prompt):
        n = re.search(r"INV-(\d+)", prompt)[1]
        invoice = {"supplier": "Acme", "invoice_number": f"INV-{n}", "purchase_order": f"PO-{n}", "total": 25}
        return {"action": "finish", "params": {"answer": invoice}}

    config = uvicorn.Config(create_app(model=ScriptedModel(goals={"INV-": [read]})), log_level="warning")
    uvicorn.Server(config).run([socket.socket(fileno=listening)])


def test_fifty_users_at_once_across_a_kill(tmp_path, monkeypatch):
    from orchestrator import Records
    from tests.processes import wait_for

    monkeypatch.chdir(copy(tmp_path))
    Path("orders.csv").write_text("number,supplier,amount,days\n" + "".join(f"PO-{n},Acme,25,30\n" for n in USERS))
    Path("calls.jsonl").touch()

    def calls():
        return [json.loads(line) for line in Path("calls.jsonl").read_text().split("\n")[:-1]]

    def start(life):
        command = [sys.executable, __file__, str(life), str(listening.fileno())]
        server = stack.enter_context(subprocess.Popen(command, pass_fds=[listening.fileno()]))
        stack.callback(server.kill)
        return server

    def ask(method, path, user, key="", **options):
        headers = {"X-User": user, "X-Role": "approver", "Content-Type": "text/plain", "Idempotency-Key": key}
        try:
            reply = http.request(method, path, headers=headers, **options)
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):  # it was killed
            reply = http.request(method, path, headers=headers, **options)
        assert reply.is_success or reply.status_code == 409, reply.text
        return reply.json()

    def see_through(n, key):
        """The approver says yes to everything: to a repeat, and to a payment whose outcome is unknown."""
        text = f"Acme, invoice INV-{n}, order PO-{n}, total 25"
        run_id = ask("POST", "/invoices", f"u{n}", key, content=text)["run_id"]
        while (status := ask("GET", f"/invoices/{run_id}?wait=true", f"u{n}")["status"]) == "waiting":
            for question in ask("GET", "/approvals", f"boss{n}"):
                if question["id"].startswith(run_id):
                    ask("POST", f"/approvals/{question['id']}/approve", f"boss{n}")
        return run_id, status

    with ThreadPoolExecutor(len(USERS)) as people, ExitStack() as stack:
        listening = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=256))
        url, limits = f"http://127.0.0.1:{listening.getsockname()[1]}", httpx.Limits(max_keepalive_connections=0)
        http = stack.enter_context(httpx.Client(base_url=url, limits=limits, timeout=90, trust_env=False))
        server = start(1)
        work = people.map(lambda n: [see_through(n, key) for key in ("first", "again")], USERS)
        wait_for(lambda: {(f"u{n}", name) for n, name in KILLED_IN.items()} <= {(c[2], c[1]) for c in calls()})
        server.kill()
        server.wait()
        start(2)
        runs = list(work)
        found = [ask("GET", f"/payments?supplier=Acme&invoice=INV-{n}", "audit")["run_id"] for n in USERS]

    assert runs == [[(found[n], "completed"), (runs[n][1][0], "partial")] for n in USERS]
    with closing(sqlite3.connect("books.db")) as books:
        paid = books.execute("SELECT invoice, run_id, submitted_by, approved_by FROM payments").fetchall()
    assert sorted(paid) == sorted((f"INV-{n}", found[n], f"u{n}", f"boss{n}") for n in USERS)
    whose = {run_id: n for n in USERS for run_id, _ in runs[n]}
    for run_id, name, *seen, _ in calls():
        n = whose[run_id]
        assert seen == [f"u{n}", f"u{n}", f"boss{n}" if name == "pay" else None]
    for n, name in KILLED_IN.items():
        assert [call[-1] for call in calls() if call[:2] == [found[n], name]] == [1, 2]
    with closing(Records("sqlite:///journal.db")) as records:
        assert len(records.runs(None)) == len(whose)
        for run_id, n in whose.items():
            run, answers = records.get(run_id), records.messages(run_id, kind="answer")
            assert (run.by, {m.payload.by for m in answers}, records.verify(run_id)) == (
                f"u{n}",
                {f"boss{n}"},
                run.head,
            )
            # The engine made no payment again by itself: each try had an approval of its own.
            assert len([call for call in calls() if call[:2] == [run_id, "pay"]]) <= len(answers)


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
