"""An attached file comes before the folder's of a like name, and the answer says which was used."""

import pytest

from orchestrator import Client
from tests.script import direct, plan, task, text_of

ORDERS = b"order_id,status\n1,returned\n2,open\n"
COUNT = {"action": "sql", "params": {"query": "SELECT COUNT(*) FROM My_orders"}, "final": True}


@pytest.fixture
def ask(serve, model, shop):
    endpoint = model(goals={"": [COUNT]})
    server = serve("--files", shop, settings="[models.scripted]\nguided = true")
    with Client(server.url) as client:
        yield lambda given, files: (client.run("Go", plan=plan(given), files=files), endpoint.requests)


def test_tables(ask):
    run, sent = ask(task("t", "analyst", "How many orders are there?"), {"My orders.csv": ORDERS})
    shown = sent[0]["messages"][-1]["content"]
    assert run.answer == "2 [attached My orders.csv]"
    assert (shown.startswith("My_orders(order_id, status"), "customer_id" in shown) == (True, False)

    _, sent = ask(task("t", "analyst", "How many rows has orders.csv?"), {"My orders.csv": ORDERS})
    assert "orders(order_id, date" in text_of(sent[-1])

    count = direct("n", "sql", query="SELECT COUNT(*) FROM orders")
    run, _ = ask(count, {"My orders.csv": ORDERS})
    assert "36 [orders.csv] (orders.csv: this is the folder's file. The attached My orders.csv" in run.answer
    assert ask(count, {"orders.tsv": ORDERS.replace(b",", b"\t")})[0].answer.endswith("2 [attached orders.tsv]")
    # One that joins the folder's table adds to it.
    assert ask(count, {"orders notes.csv": b"order_id,note\n1001,a\n1001,b\n"})[0].answer.endswith("36 [orders.csv]")


def test_documents(ask):
    files = {"New returns.md": b"The restocking fee is 6 euros."}
    run, _ = ask(direct("s", "search_documents", query="restocking fee"), files)
    assert [source.name for source in run.sources] == ["New returns.md"]
    run, _ = ask(direct("s", "search_documents", query="manager approves any refund in euros"), files)
    assert run.sources[0].name == "returns.md"
