"""`once` makes a write the same one across all of a project's runs."""

from datetime import timedelta

import anyio
import pytest

from orchestrator import CapabilityError, InputError, Orchestrator, Records, capability
from tests.processes import start
from tests.script import direct, plan

TOOLS = """
    import pathlib, time
    from orchestrator import capability

    @capability(effect="write", approval=False, once="invoice")
    def pay(invoice: str, note: str = "") -> str:
        with pathlib.Path(__file__).with_name("paid.txt").open("a") as file:
            file.write(invoice + "\\n")
        time.sleep(0.05)
        return "paid"
"""


@pytest.fixture
def paid():
    return []


def payer(paid, approval):
    @capability(effect="write", approval=approval, once=["supplier", "invoice"])
    async def pay(invoice: str, amount: int = 1, supplier: str = "Acme") -> str:
        if amount == 13:
            raise CapabilityError("Frozen.")
        if amount == 404:
            raise ConnectionError
        paid.append(invoice)
        await anyio.sleep(0.01)
        return "paid"

    return Orchestrator(capabilities=[pay])


def paying(invoice, **params):
    return plan(direct("p", "pay", invoice=invoice, **params))


async def test_it_holds_across_runs_spellings_other_params_erasure_and_pruning(paid):
    async with payer(paid, False) as desk:
        first = await desk.run("Go", plan=paying("INV-1"))
        desk.records.erase(first.run_id)
        assert desk.records.prune(timedelta(0)) == [first.run_id]
        (question,) = (await desk.run("Other words", plan=paying(" inv-1", amount=2))).pending
        assert f"pay with this supplier and invoice was already made (run {first.run_id}, task p)" in question.text
        assert (await desk.run("Go", plan=paying("INV-1", supplier="Bolt"))).status == "completed"
        assert (await desk.run("Go", plan=paying("INV-1"), caller={"tenant": "other"})).status == "completed"
        again = await desk.approve(question.id)
        assert (len(paid), (await desk.replay(again.run_id)).divergence) == (4, None)
        assert len((await desk.run("Go", plan=paying("INV-1"))).pending[0].repeats) == 2


async def test_a_refused_call_frees_it_and_an_unknown_one_does_not(paid):
    async with payer(paid, False) as desk:
        assert (await desk.run("Go", plan=paying("A", amount=13))).status == "failed"
        assert (await desk.run("Go", plan=paying("A"))).status == "completed"
        await desk.deny((await desk.run("Go", plan=paying("B", amount=404))).pending[0].id)
        assert "may have been made" in (await desk.run("Go", plan=paying("B"))).pending[0].text


async def test_of_two_approvals_that_waited_together_the_second_is_asked_again(paid):
    async with payer(paid, True) as desk:
        waiting = [await desk.run("Go", plan=paying("A", amount=amount)) for amount in (1, 2, 3)]
        await desk.deny(waiting[0].pending[0].id)
        first, second = await desk.approve_all([run.pending[0].id for run in waiting[1:]])
        assert (first.status, paid, first.run_id in second.pending[0].text) == ("completed", ["A"], True)


async def test_an_edit_onto_a_paid_invoice_is_asked_about(paid):
    async with payer(paid, True) as desk:
        await desk.approve((await desk.run("Go", plan=paying("A"))).pending[0].id)
        run = await desk.approve((await desk.run("Go", plan=paying("B"))).pending[0].id, params={"invoice": "A"})
        assert (paid, run.pending[0].params["invoice"], run.pending[0].origins["invoice"].kind) == (
            ["A"],
            "A",
            "person",
        )
        run = await desk.approve(run.pending[0].id)
        assert (paid, run.notices, (await desk.replay(run.run_id)).divergence) == (["A", "A"], [], None)


async def test_it_holds_within_a_plan_of_ones_own(paid):
    async with payer(paid, False) as desk:
        run = await desk.run("Go", plan=plan(direct("p", "pay", for_each=["A", "B", "A", "A"], invoice="${item}")))
        assert (sorted(paid), len(run.pending)) == (["A", "B"], 2)


def test_it_holds_when_processes_race(write, tmp_path):
    write("tools.py", TOOLS)
    write("orchestrator.toml", 'modules = ["tools.py"]')
    invoices = [f"INV-{number}" for number in range(60)]
    write("plan.json", plan(direct("p", "pay", for_each=invoices, invoice="${item}")))
    Records().runs()
    for process in [start("run", "Go", "--plan", "plan.json") for _ in range(3)]:
        assert process.communicate(timeout=120) and process.returncode in (0, 3)
    assert sorted((tmp_path / "paid.txt").read_text().split()) == sorted(invoices)
    assert sum(len(run.effects) for run in Records().runs()) == 60


def test_a_batch_does_not_pay_again_after_a_rename_or_once_its_project_is_named(cli, write, tmp_path):
    write("tools.py", TOOLS)
    write("orchestrator.toml", 'modules = ["tools.py"]')
    write("plan.json", plan(direct("p", "pay", invoice="${request}")))
    write("in/a.txt", "INV-1")
    assert cli("batch", "in", "--plan", "plan.json").status == 0
    (tmp_path / "in/a.txt").rename(tmp_path / "in/b.txt")
    (tmp_path / "in").rename(tmp_path / "moved")
    write("orchestrator.toml", 'project = "payables"\nmodules = ["tools.py"]')
    assert cli("batch", "moved", "--plan", "plan.json", "--files", "moved").status == 3
    assert (tmp_path / "paid.txt").read_text() == "INV-1\n"


@pytest.mark.parametrize(
    ("options", "cause"), [({"effect": "write", "once": "invoce"}, "invoice"), ({"once": "invoice"}, "side effect")]
)
def test_a_mistaken_once_is_refused_when_it_loads(options, cause):
    def pay(invoice: str): ...

    with pytest.raises(InputError, match=cause):
        capability(**options)(pay)
