import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anyio
import pytest

from orchestrator_agents.models import host, weights
from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.doctor import examine, usable
from orchestrator_contracts.model import ModelSettings
from tests.agents.models.support import prompt

PARENT = """
import anyio, pathlib, sys
from orchestrator_agents.models.connect import ModelSettings, connect
anyio.run(connect(ModelSettings(name=sys.argv[1], profile="embedded"), cache_dir=pathlib.Path()).prepare)
"""


def fill(folder):
    folder.mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / name).touch()
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("stand_in")))
    monkeypatch.setattr(host, "_HOSTS", {})
    yield fill(tmp_path / "model")
    for started in host._HOSTS.values():
        if child := started._child:
            child.process.kill()


def embedded(name, **settings):
    return connect(ModelSettings(name=str(name), profile="embedded", **settings), cache_dir=Path("cache"))


async def seen(model, question):
    """What the engine was given."""
    return json.loads((await model.complete(question)).content)


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


async def test_a_request_is_constrained_and_the_engine_stays_off_the_terminal(folder, capfd):
    (folder.parent / "json.py").write_text("raise SystemExit('The working directory is data.')")
    reply = await embedded(folder, max_tokens=10).complete(prompt(room=2, attempt=3))
    given = json.loads(reply.content)
    assert (reply.input_tokens, reply.output_tokens, reply.finish_reason, reply.attempt) == (7, 3, "stop", 3)
    assert [given[name] for name in ("max_tokens", "temperature", "in_situ_quant", "prefix_cache_n")] == [
        20,
        0,
        weights.quantisation(),
        0,
    ]
    grammar = json.loads(given["grammar"])
    assert (grammar["properties"]["answer"]["maxLength"], grammar["x-guidance"]) == (20, {"whitespace_flexible": False})
    assert os.getsid(given["pid"]) != os.getsid(0)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("described", "chosen"),
    [
        ("flags\t: avx avx2 fma", "Q6K"),
        ("flags\t: avx2 avx512f", "Q6K"),
        ("flags\t: avx2 avx512f avx512_vnni", "Q8_0"),
        ("flags\t: avx2 avx_vnni", "Q8_0"),
        ("Features\t: fp asimd asimddp", "Q8_0"),
        (None, "Q8_0"),
    ],
)
def test_the_quantisation_is_one_that_the_processor_reads_quickly(tmp_path, monkeypatch, described, chosen):
    monkeypatch.setattr(weights, "CPU_INFO", tmp_path / "cpuinfo")
    if described:
        weights.CPU_INFO.write_text(described)
    assert weights.quantisation() == chosen


async def test_quantised_weights_are_kept_until_they_are_outdated_or_damaged(folder, tmp_path):
    async def quantises():
        given = await seen(embedded(folder), prompt())
        host._HOSTS.popitem()[1]._discard_child()
        return given["in_situ_quant"] is not None

    assert [await quantises(), await quantises()] == [True, False]
    (folder / "model.safetensors").write_text("retrained")
    assert [await quantises(), await quantises()] == [True, False]
    (kept,) = tmp_path.rglob("*.uqff")
    kept.write_text("cut short")
    assert [await quantises(), await quantises(), await quantises()] == [True, True, False]


async def test_the_prompt_cache_is_bounded_by_starting_afresh(folder, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_PROMPT_CACHE_GB", "0.3")
    given = [await seen(embedded(folder), prompt("hoard")) for _ in range(4)]
    assert given[0]["prefix_cache_n"] > 0
    assert [each["pid"] == given[0]["pid"] for each in given] == [True, True, True, False]


def test_one_child_serves_every_event_loop_and_each_caller_gets_its_own_reply(folder):
    results = {}

    def call(order):
        results[order] = anyio.run(seen, embedded(folder), prompt(order))

    threads = [threading.Thread(target=call, args=(str(number),)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    call("later")
    assert [order for order, given in results.items() if given["order"] == order] == list(results)
    assert (len(results), len({given["pid"] for given in results.values()})) == (7, 1)


@pytest.mark.parametrize(("order", "restarted"), [("ramble", False), ("stall", True)])
async def test_a_cancelled_call_gives_way_and_leaves_no_reply_behind(folder, monkeypatch, order, restarted):
    if restarted:
        monkeypatch.setattr(host, "CANCEL_SECONDS", 0.05)
    model = embedded(folder)
    async with anyio.create_task_group() as group:
        group.start_soon(model.complete, prompt(order))
        await anyio.to_thread.run_sync(wait_for, (folder / "busy").exists)
        group.cancel_scope.cancel()
    first_pid = int((folder / "pid").read_text())
    given = await seen(model, prompt("next"))
    assert (given["order"], given["pid"] != first_pid) == ("next", restarted)


async def test_the_deadline_does_not_count_queueing(folder):
    async def hog():
        assert (await embedded(folder, timeout=1.2).complete(prompt("ramble"))).error.kind == "timeout"

    async with anyio.create_task_group() as group:
        group.start_soon(hog)
        await anyio.to_thread.run_sync(wait_for, (folder / "busy").exists)
        assert (await seen(embedded(folder, timeout=1), prompt("next")))["order"] == "next"


async def test_a_crash_is_explained_and_the_child_restarted(folder):
    model = embedded(folder)
    reply = await model.complete(prompt("crash"))
    assert (reply.error.kind, len(reply.retried)) == ("unavailable", 1)
    assert reply.error.detail.endswith("status 101. Its last words: engine chatter panicked at the disco")
    os.kill((await seen(model, prompt()))["pid"], signal.SIGKILL)
    assert (await seen(model, prompt("again")))["order"] == "again"


async def test_overflow_is_named_and_a_refused_pattern_is_dropped(folder):
    model = embedded(folder)
    assert (await model.complete(prompt("overflow"))).error.kind == "overflow"
    reply = await model.complete(prompt(reply_schema={"type": "string", "pattern": "^(?=a)a$"}))
    assert (reply.error, reply.mode, [fault.kind for fault in reply.retried]) == (None, "schema", ["format"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_child_dies_with_its_parent_even_while_loading(folder, ending):
    (folder / "slow").touch()
    with subprocess.Popen([sys.executable, "-c", PARENT, folder], stderr=subprocess.DEVNULL) as parent:
        wait_for((folder / "pid").exists)
        parent.send_signal(ending)
        assert parent.wait(30) == -ending
    wait_for(lambda: not running((folder / "pid").read_text()))


async def test_a_cached_hub_model_needs_no_network(tmp_path):
    repository = tmp_path / ".state/hub/hub/models--some--tiny"
    fill(repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    assert (await seen(embedded("some/tiny"), prompt("hello")))["order"] == "hello"


async def test_a_model_that_is_not_cached_needs_the_network():
    model = embedded("some/tiny")
    await model.prepare()
    assert "could not be downloaded" in (await model.complete(prompt())).error.detail


async def test_a_name_that_the_hub_does_not_know_is_reported(monkeypatch, capfd):
    class EmptyHub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        reply = await embedded("some/typo").complete(prompt())
        hub.shutdown()
    assert "no such folder or hub model" in reply.error.detail
    assert "Downloading some/typo" in capfd.readouterr().err


async def test_a_folder_without_weights_is_reported(folder):
    (folder / "model.safetensors").unlink()
    findings = await examine(ModelSettings(name=str(folder), profile="embedded"), Path("cache"))
    assert not usable(findings)
    assert "The folder needs" in findings[0].detail


async def test_a_platform_without_the_engine_is_reported(folder, monkeypatch):
    (folder / "mistralrs.py").write_text("raise ImportError('no wheel')")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    assert "mistralrs does not run here (no wheel)" in (await embedded(folder).complete(prompt())).error.detail
