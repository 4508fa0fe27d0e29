"""Search by meaning, with embeddings from a loopback endpoint and from a tiny model on disk."""

import json
import socket
import stat
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest

import orchestrator
from orchestrator import Orchestrator, Records, capability
from orchestrator_agents.models.embeddings import Embeddings, say_once
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables
from orchestrator_capabilities.text import meaning
from orchestrator_capabilities.text.terms import words
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.model import ModelSettings
from tests import processes
from tests.loopback import Loopback, Raw
from tests.script import direct, finish, kind_of, plan, task, text_of

SENSES = [("warranty", "保修"), ("postage", "delivery"), ("wage", "salary"), ("staff", "employees")]
WARRANTY = "电子产品的保修期为24个月。"
POLICY = f"# 售后\n\n一。二。三。四。五。{WARRANTY}\n"


def vector(text):
    """Words of one sense share an axis. As with a real model, unrelated texts are rather alike."""
    found = np.zeros(64)
    found[-1] = 1
    for axis, sense in enumerate(SENSES):
        found[axis] = any(word in text.lower() for word in sense)
    for word in words(text):
        found[len(SENSES) + zlib.crc32(word.encode()) % 50] += 0.01
    found[-2 - (text in meaning._UNRELATED) - 2 * (text.islower() and "\n" not in text)] = 0.7
    return found.tolist()


def embeddings(body):
    data = [{"index": index, "embedding": vector(text)} for index, text in enumerate(body["input"])]
    return Raw(200, {"data": data[::-1]})


def embedded(endpoint):
    return [text for body in endpoint.requests for text in body["input"] if text not in meaning._UNRELATED]


@pytest.fixture(autouse=True)
def nothing_said_yet():
    say_once.cache_clear()


@pytest.fixture
def endpoint(write, monkeypatch):
    monkeypatch.delenv("ORCHESTRATOR_EMBEDDING_MODEL")
    write("files/售后.md", POLICY)
    write("files/shipping.md", "Delivery costs 4.50 euros.")
    with Loopback(embeddings) as server:
        settings = f'[embeddings]\nname = "senses"\nbase_url = "{server.url}"\n'
        write("orchestrator.toml", settings + "[models.scripted]\nguided = false")
        yield server


@pytest.fixture
def by_meaning(endpoint, tmp_path):
    return meaning.Meaning(Embeddings(ModelSettings(name="senses", base_url=endpoint.url)), tmp_path / "cache")


def searching(query):
    return plan(direct("s", "search_documents", query=query))


def found(query):
    (result,) = orchestrator.run("Go", "files", plan=searching(query)).tasks
    assert result.status == "completed"
    return [passage["file"] for passage in result.value]


def test_a_passage_is_found_by_meaning_or_by_words_and_nothing_found_stays_possible(endpoint):
    assert (found("warranty"), found("postage"), found("euros"), found("zebra")) == (
        ["售后.md"],
        ["shipping.md"],
        ["shipping.md"],
        [],
    )


def test_only_what_changed_is_embedded_again(endpoint, write):
    found("zebra")
    endpoint.requests.clear()
    write("files/shipping.md", "Delivery is free.")
    found("zebra")
    assert embedded(endpoint) == ["zebra", "shipping\n\nDelivery is free."]


def test_vectors_are_private_mend_themselves_and_go_with_erase(endpoint, tmp_path):
    run = orchestrator.run("Go", "files", plan=searching("warranty"))
    kept = {file: file.read_bytes() for file in (tmp_path / ".state/cache/vectors").iterdir()}
    assert {stat.S_IMODE(file.stat().st_mode) for file in kept} == {0o600}
    for file in kept:
        file.write_bytes(b"cut short")
    assert found("warranty") == ["售后.md"]
    assert {file: file.read_bytes() for file in kept} == kept
    with closing(Records()) as records:
        records.erase(run.run_id)
    assert not any(file.exists() for file in kept)


async def test_an_attachment_is_searched_and_its_vectors_are_not_kept(endpoint, write):
    attached = write("pay.md", "The salary is paid monthly.")
    for _ in range(2):
        endpoint.requests.clear()
        async with Orchestrator("files") as each:
            (result,) = (await each.run("Go", plan=searching("wage"), files=[attached])).tasks
        assert [passage["file"] for passage in result.value] == ["pay.md"]
        assert "pay\n\nThe salary is paid monthly." in embedded(endpoint)


def test_a_run_that_never_searches_embeds_nothing(endpoint, model, write):
    write("files/orders.csv", "id,total\n1,2\n")
    model(plan(task("t", "calculator", "Think")), goals={"Think": [finish("Done.")]})
    assert (orchestrator.run("What is the warranty?", "files").status, endpoint.requests) == ("completed", [])


async def test_a_small_model_is_assigned_and_shown_what_only_meaning_finds_and_a_replay_needs_no_model(
    endpoint, model, write, tmp_path
):
    write("orchestrator.toml", (tmp_path / "orchestrator.toml").read_text().replace("false", "true"))
    write("files/products.csv", "name,category\nRadio,electronics\nDesk,furniture\n")
    goal = "warranty for electronics"

    def reply(body):
        if kind_of(body) == "plan":
            return {"tasks": [{"id": 1, "goal": goal, "needs": [], "kind": "rule"}]}
        if f"> {WARRANTY}" in text_of(body):
            return {"action": "finish", "params": {"answer": [WARRANTY]}}
        return {"action": "search_documents", "params": {"query": goal}}

    model(handler=reply)
    async with Orchestrator("files") as runner:
        run = await runner.run(goal)
    assert [(each.agent, each.value) for each in run.tasks] == [("researcher", WARRANTY)]
    endpoint.requests.clear()
    async with Orchestrator("files") as replayer:
        assert ((await replayer.replay(run.run_id)).divergence, endpoint.requests) == (None, [])


def test_a_capability_is_found_by_meaning_among_more_than_fit(endpoint, model):
    def made(name, description):
        def function() -> int:
            return 1

        function.__name__, function.__doc__ = name, description
        return capability(function)

    functions = [*(made(f"tool_{n}", f"Does job {n}.") for n in range(20)), made("pay", "Gives a salary.")]
    chat = model(plan(direct("t", "pay")))
    orchestrator.run("my wage", capabilities=functions)
    assert "Gives a salary." in text_of(chat.requests[0]) and "Does job 19." not in text_of(chat.requests[0])


@pytest.mark.parametrize("guided", [True, False])
def test_tables_and_columns_are_found_by_meaning_among_more_than_fit(by_meaning, write, tmp_path, guided):
    for number in range(13):
        write(f"tables/a{number}.csv", "x\n1\n")
    write("tables/employees.csv", ",".join([*(f"C{n}" for n in range(70)), "salary"]) + "\n" + ",".join("1" * 71))

    def notes(meaning):
        with closing(Tables(read_folder(tmp_path / "tables").files, tmp_path / "cache", meaning)) as tables:
            return tables.capabilities()[0].guide(Focus(goal="staff wage", guided=guided)).notes

    first = notes(by_meaning).splitlines()[not guided]
    assert first.startswith("employees") and ("salary)" if guided else "salary INT") in first
    assert "salary" not in notes(meaning.Meaning())


def test_a_search_indexes_only_for_so_long_and_a_later_one_goes_on(by_meaning, tmp_path, monkeypatch, capsys):
    def search(query):
        with closing(Documents(read_folder(tmp_path / "files").files, tmp_path / "cache", by_meaning)) as documents:
            return [source.name for source in documents.search_documents(query).sources]

    with monkeypatch.context() as patch:
        patch.setattr(meaning, "INDEXING_SECONDS", 0)
        assert (search("warranty"), search("euros")) == ([], ["shipping.md"])
    assert capsys.readouterr().err.count("Not everything is indexed") == 1
    assert search("warranty") == ["售后.md"]


@pytest.mark.parametrize(
    "reply",
    [Raw(500, "down"), Raw(0), Raw(200, "[]"), Raw(200, {"data": []}), Raw(200, {"data": [{"embedding": "x"}] * 8})],
)
def test_words_go_on_when_the_endpoint_fails_and_that_is_said_once(endpoint, capsys, reply):
    endpoint.handler = lambda body: reply
    assert (found("euros"), found("warranty")) == (["shipping.md"], [])
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Search goes by words alone")


def test_a_key_goes_only_where_it_belongs(endpoint, write, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-openai")
    found("warranty")
    assert endpoint.headers and "of-openai" not in str(endpoint.headers)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    write("orchestrator.toml", '[embeddings]\nname = "senses"')
    found("warranty")
    assert [endpoint.headers[-1][name] for name in (":path", "authorization")] == [
        "/v1/embeddings",
        "Bearer key-of-openai",
    ]


@pytest.mark.parametrize("offline", ["1", "0"])
def test_with_no_hub_the_default_says_one_line_and_sends_nothing_to_the_chat_endpoint(
    write, model, monkeypatch, offline
):
    write("files/shipping.md", "Delivery costs 4.50 euros.")
    write("plan.json", plan(*(direct(each, "search_documents", query=each) for each in ("euros", "delivery"))))
    chat = model()
    with socket.socket() as hub:  # It is bound and does not listen, so it refuses.
        hub.bind(("127.0.0.1", 0))
        monkeypatch.delenv("ORCHESTRATOR_EMBEDDING_MODEL")
        monkeypatch.setenv("HF_HUB_OFFLINE", offline)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        out, err = processes.start("run", "Go", "--files", "files", "--plan", "plan.json", "--json").communicate()
    run = json.loads(out)
    assert (run["status"], run["notices"], chat.requests) == ("completed", [], [])
    (line,) = err.splitlines()
    assert line.startswith("Search goes by words alone")


def test_a_model_in_a_folder_is_run_here(write, tmp_path, monkeypatch):
    """One layer that adds little, so a text's vector is about the mean of its words'."""
    vocabulary = {"[UNK]": 0, "postage": 1, "Delivery": 2, "Chairs": 3}
    random = np.random.default_rng(0)
    table = random.normal(size=(4, 32))
    table[1] = table[2]
    tensors = {"embeddings.word_embeddings.weight": table}
    tensors |= {f"embeddings.{each}_embeddings.weight": np.zeros((512, 32)) for each in ("position", "token_type")}
    layer = "encoder.layer.0"
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        tensors |= {f"{name}.LayerNorm.weight": np.ones(32), f"{name}.LayerNorm.bias": np.zeros(32)}
    attention = [f"attention.{each}" for each in ("self.query", "self.key", "self.value", "output.dense")]
    for name in (*attention, "intermediate.dense", "output.dense"):
        tensors |= {f"{layer}.{name}.weight": random.normal(0, 0.01, (32, 32)), f"{layer}.{name}.bias": np.zeros(32)}
    header, data = {}, b""
    for name, tensor in tensors.items():
        start, data = len(data), data + tensor.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, len(data)]}
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "layer_norm_eps": 1e-12}
    write("tiny/config.json", {"model_type": "bert", "hidden_act": "gelu", **sizes})
    write("tiny/1_Pooling/config.json", {"pooling_mode_cls_token": False})
    splitting = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}}
    write(
        "tiny/tokenizer.json", splitting | {"model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}}
    )
    head = json.dumps(header).encode()
    (tmp_path / "tiny/model.safetensors").write_bytes(struct.pack("<Q", len(head)) + head + data)
    write("files/a.md", "Delivery")
    write("files/b.md", "Chairs")
    monkeypatch.setenv("ORCHESTRATOR_EMBEDDING_MODEL", str(tmp_path / "tiny"))
    assert found("postage") == ["a.md"]


@pytest.mark.parametrize("text", ["年 假 为 十 五 天", "员 工 的 年\n假 为 十 五 天", "员工的年\n假为十五天"])
def test_chinese_is_found_whose_characters_are_set_apart(write, text):
    write("files/leave.md", text)
    assert found("年假") == ["leave.md"]


def test_a_close_passage_does_not_take_a_task_that_was_meant_for_the_tables(endpoint, model, write, tmp_path):
    write("orchestrator.toml", (tmp_path / "orchestrator.toml").read_text().replace("false", "true"))
    write("files/claims.csv", "id\n1\n")
    model(handler=lambda body: {"tasks": [{"id": 1, "goal": "count warranty cases", "needs": [], "kind": "data"}]})
    assert [each.agent for each in orchestrator.run("count warranty cases", "files").tasks][:1] == ["analyst"]
