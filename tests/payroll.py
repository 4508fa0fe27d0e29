"""One run with a fan-out, a replan, an approval and writes, for crashing in every way. Benchmarks use it too."""

import textwrap
from collections import Counter
from pathlib import Path

from orchestrator import Orchestrator, Records
from tests.script import Script, call, direct, finish, plan, task, text_of

TOOLS = """
    import os
    import time
    from pathlib import Path

    from orchestrator import CapabilityError, Context, capability

    def note(line):
        with Path(__file__).with_name("calls.txt").open("a") as file:
            file.write(line + "\\n")
        time.sleep(float(os.environ.get("PAYROLL_PAUSE", 0)))

    @capability(effect="read")
    def staff() -> list[str]:
        note("read staff")
        return ["ann", "bob"]

    @capability(effect="read")
    def bank(name: str) -> str:
        if name != "new":
            raise CapabilityError("That bank is closed.")
        return "open"

    @capability(effect="write", approval=False)
    def notify(name: str) -> str:
        note(f"write notify {name}")
        return f"told {name}"

    @capability(effect="idempotent")
    def reserve(context: Context) -> str:
        note(f"idempotent {context.idempotency_key}")
        return "reserved"

    @capability(effect="write")
    def pay(amount: int) -> str:
        note(f"write pay {amount}")
        return "paid"
"""
REQUEST = "Tell the staff, and pay 250"
VALUES = {"staff": ["ann", "bob"], "tell": ["told ann", "told bob"], "hold": "reserved", "new": "open", "pay": "Paid."}


def script() -> Script:
    first = plan(
        direct("staff", "staff"),
        direct("tell", "notify", for_each="${staff}", name="${item}"),
        direct("hold", "reserve"),
        direct("old", "bank", name="old"),
    )
    second = plan(direct("new", "bank", name="new"), task("pay", "assistant", "Pay 250", "new", "tell"))
    return Script([first, second], {"Pay 250": [call("pay", amount=250), finish("Paid.")]})


def set_up(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tools.py").write_text(textwrap.dedent(TOOLS))
    (folder / "calls.txt").write_text("")
    (folder / "orchestrator.toml").write_text('modules = ["tools.py"]\nlimits.shown = 12')
    return folder / "orchestrator.toml"


def calls(folder: Path) -> Counter:
    return Counter((folder / "calls.txt").read_text().splitlines())


async def settle(orchestrator, run_id: str, folder: Path):
    """Continue as a careful person would: approve, and for an unknown outcome look at what really happened."""
    run, unknown = await orchestrator.resume(run_id), 0
    while run.pending:
        question = run.pending[0]
        (value,) = question.params.values() or [None]
        unknown += question.kind == "unknown_outcome"
        if question.kind == "unknown_outcome" and calls(folder)[f"write {question.action} {value}"]:
            run = await orchestrator.answer(question.id, "paid" if question.action == "pay" else f"told {value}")
        else:
            run = await orchestrator.approve(question.id)
    return run, unknown


def check(run, folder: Path) -> None:
    made = calls(folder)
    assert run.status == "completed", run.answer
    assert {task.id: task.value for task in run.tasks if not task.superseded} == VALUES
    assert [made[f"write {line}"] for line in ("notify ann", "notify bob", "pay 250")] == [1, 1, 1], made
    assert len([line for line in made if line.startswith("idempotent")]) == 1, made


def check_effects(run, folder: Path, cut_short: set[str]) -> None:
    """They are what the world saw. Only a call that the kill cut short may be unknown."""
    seen = calls(folder)
    for action, value in (("notify", "ann"), ("notify", "bob"), ("pay", 250), ("reserve", None)):
        own = [e for e in run.effects if e.action == action and [*e.params.values(), None][0] == value]
        made, unknown = ([e for e in own if e.outcome == outcome] for outcome in ("made", "unknown"))
        world = seen[f"write {action} {value}"] if value else len([line for line in seen if "idempotent" in line])
        assert len(made) <= world <= len(made) + len(unknown), (own, seen)
        assert len(own) == len(made) + len(unknown), own
        assert {e.task for e in unknown} <= cut_short, own


async def resume_and_check(run_id, folder, endpoint):
    replied = {m.key.removesuffix("reply") for m in Records().messages(run_id, kind="reply")}
    prompts = Records().messages(run_id, kind="prompt")
    answered = {"\n".join(t.text for t in m.payload.turns) for m in prompts if m.key.removesuffix("prompt") in replied}
    staff_was_read = any(m.task == "staff" for m in Records().messages(run_id, kind="observation"))
    begun = {m.key.removesuffix("intent"): m.task for m in Records().messages(run_id, kind="intent")}
    ended = {m.key.removesuffix("result") for m in Records().messages(run_id, kind="observation")}
    cut_short = {task for place, task in begun.items() if place not in ended}
    check_effects(Records().get(run_id), folder, cut_short)
    endpoint.requests.clear()
    async with Orchestrator() as orchestrator:
        run, unknown = await settle(orchestrator, run_id, folder)
        check(run, folder)
        check_effects(run, folder, cut_short)
        assert orchestrator.records.verify(run_id) == run.head
        assert (await orchestrator.replay(run_id)).divergence is None
    assert not answered & {text_of(body) for body in endpoint.requests}
    assert calls(folder)["read staff"] <= (1 if staff_was_read else 2)
    return unknown
