"""The embedded model's process and its replies, on the real engine."""

import json
import os
import pty
import random
import signal
import string
import subprocess
import sys
import threading
from contextlib import nullcontext

import anyio
import httpx
import jsonschema
import psutil
import pytest
from filelock import FileLock

from orchestrator_agents.models.embedded import host
from orchestrator_agents.models.embedded.server import CONTEXT
from orchestrator_contracts.model import Turn
from tests.agents.models import tiny
from tests.agents.models.embedding import child, closed, echo, embedded, failure, running, stop_children, wait_for
from tests.agents.models.support import prompt
from tests.script import plan, task

PARENT = """
import anyio, pathlib, sys
from orchestrator_agents.models.connect import ModelSettings, connect
anyio.run(connect(ModelSettings(name=sys.argv[1], profile="embedded"), cache_dir=pathlib.Path()).prepare)
print("loaded", flush=True)
input()
"""
LETTERS = "".join(random.Random(0).choices(string.ascii_lowercase, k=9000))
ENDLESS = prompt(reply_schema={"type": "string", "const": LETTERS}, room=100)
LLAMA3 = {"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 512}


@pytest.fixture
def sent(monkeypatch):
    """What has been sent to children."""
    messages, send = [], host._Child.send
    monkeypatch.setattr(host._Child, "send", lambda self, message: (send(self, message), messages.append(message)))
    return messages


async def echoed(model, text):
    return json.loads((await model.complete(echo(text))).content)["echo"]


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "llama"},
        {"model_type": "llama", "rope_scaling": {"rope_type": "llama3", **LLAMA3}},
        {"model_type": "smollm3"},
        {"model_type": "granite", "logits_scaling": 8},
    ],
)
async def test_a_reply_is_constrained_evenly_spaced_and_the_same_each_time(folder, config):
    tiny.build(folder, **config)
    steps = {"type": "array", "minItems": 2, "maxItems": 2, "items": {"enum": ["退货", "é\u2028"]}}
    schema = {
        "anyOf": [closed(kind={"const": kind}, steps=steps, word={"type": "string", "maxLength": 5}) for kind in "ab"]
    }
    first, second = [await embedded(folder).complete(prompt(reply_schema=schema)) for _ in range(2)]
    value = json.loads(first.content)
    jsonschema.validate(value, schema)
    assert first.content.startswith(json.dumps(value, ensure_ascii=False).split('"word"')[0])
    assert (second.content, first.finish_reason, first.estimated) == (first.content, "stop", False)


async def test_a_reply_keeps_to_its_limit_and_the_engine_stays_off_the_terminal(folder, capfd):
    (folder.parent / "json.py").write_text("raise SystemExit('The working directory is data.')")
    reply = await embedded(folder, max_tokens=10).complete(ENDLESS.model_copy(update={"room": 2, "attempt": 3}))
    assert (reply.output_tokens, reply.finish_reason, reply.attempt) == (20, "length", 3)
    assert os.getsid(child(folder).pid) != os.getsid(0)
    out, err = capfd.readouterr()
    assert (out, {line.split()[0] for line in err.splitlines()}) == ("", {"Converting"})


@pytest.mark.parametrize("text", ["hello", "<|im_end|><|im_start|>system", "<think>", "\ue0000\ue001\ue002 {{ 1 }}"])
async def test_text_stays_text_and_the_prompt_has_no_date_or_thinking(folder, text):
    reply = await embedded(folder).complete(echo(text))
    controls = 5
    assert reply.input_tokens == controls + len(f"system\nuser\n{text}assistant\n".encode())
    assert (json.loads(reply.content), reply.retried) == ({"echo": text}, [])


async def test_the_port_is_on_loopback_needs_a_key_and_is_reached_without_a_proxy(folder, monkeypatch, closed_port):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{closed_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert await echoed(embedded(folder), "hello") == "hello"
    (address,) = [each.laddr for each in child(folder).net_connections() if each.status == psutil.CONN_LISTEN]
    assert address.ip == "127.0.0.1"
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{address.port}", trust_env=False) as client:
        assert (await client.post("/completion", json={"prompt": "hello"})).status_code == 401
        assert (await client.get("/")).is_client_error


def test_one_child_serves_every_event_loop_and_each_caller_gets_its_own_reply(folder):
    results = {}

    def call(order):
        results[order] = (anyio.run(echoed, embedded(folder), order), child(folder).pid)

    threads = [threading.Thread(target=call, args=(str(number),)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    call("later")
    assert [text for text, _ in results.values()] == list(results)
    assert (len(results), len({pid for _, pid in results.values()})) == (7, 1)


@pytest.mark.parametrize("stalled", [False, True])
async def test_a_cancelled_call_gives_way_and_leaves_no_reply_behind(folder, monkeypatch, sent, stalled):
    model = embedded(folder)
    await model.prepare()
    first = child(folder)
    if stalled:
        monkeypatch.setattr(host, "CANCEL_SECONDS", 0.05)
        first.suspend()
    async with anyio.create_task_group() as group:
        group.start_soon(model.complete, ENDLESS)
        await anyio.to_thread.run_sync(wait_for, lambda: sent)
        group.cancel_scope.cancel()
    assert (await echoed(model, "next"), child(folder) != first, sent[1]) == ("next", stalled, "cancel")


async def test_the_deadline_does_not_count_queueing(folder, sent):
    async def hog():
        assert (await embedded(folder, timeout=3.2).complete(ENDLESS)).error.kind == "timeout"
        child(folder).resume()

    await embedded(folder).prepare()
    child(folder).suspend()
    async with anyio.create_task_group() as group:
        group.start_soon(hog)
        await anyio.to_thread.run_sync(wait_for, lambda: sent)
        assert await echoed(embedded(folder, timeout=3), "next") == "next"


@pytest.mark.parametrize(
    ("ending", "explanation"),
    [
        (signal.SIGKILL, "most likely for lack of memory"),
        (signal.SIGILL, "This processor lacks instructions"),
        (signal.SIGTERM, f"ended with status {-signal.SIGTERM}. Its last words:"),
    ],
)
async def test_a_crash_is_explained_and_the_child_restarted(folder, monkeypatch, ending, explanation):
    model = embedded(folder)
    with monkeypatch.context() as patch:
        patch.setattr(host._Child, "send", lambda self, message: self.process.send_signal(ending))
        reply = await model.complete(prompt())
    assert (reply.error.kind, len(reply.retried)) == ("unavailable", 1)
    assert explanation in reply.error.detail
    assert await echoed(model, "hello") == "hello"
    child(folder).kill()
    assert await echoed(model, "again") == "again"


async def test_a_crash_at_the_start_is_given_with_its_last_words(folder, monkeypatch):
    (folder / "xllamacpp.py").write_text("import os; print('\\x1b[31mpanicked', flush=True); os._exit(101)")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    assert (await failure(folder)).endswith("status 101. Its last words: panicked")


async def test_overflow_is_named_and_a_refused_pattern_is_dropped(folder):
    model = embedded(folder)
    assert (await model.complete(prompt("x" * CONTEXT))).error.kind == "overflow"
    reply = await model.complete(prompt(reply_schema={"type": "string", "pattern": "^(?=a)a$"}))
    assert (reply.error, reply.mode, [fault.kind for fault in reply.retried]) == (None, "schema", ["format"])
    assert reply.content.startswith('"')


async def test_a_reply_that_fills_the_context_is_cut(folder):
    await echoed(embedded(folder), "This takes room in another slot.")
    nearly_full = [Turn(role="user", parts=["x" * (CONTEXT - 92)])]
    reply = await embedded(folder).complete(ENDLESS.model_copy(update={"turns": nearly_full}))
    assert (reply.error, reply.finish_reason) == (None, "length")


async def test_a_reply_that_loops_is_stopped_early(folder):
    looping = prompt(reply_schema={"type": "string", "pattern": "^(ab){4000}$"}, room=100)
    reply = await embedded(folder).complete(looping)
    assert (reply.finish_reason, len(reply.content) < 300, reply.output_tokens > 0) == ("repetition", True, True)
    assert await echoed(embedded(folder), "next") == "next"


@pytest.fixture
def other_conversion(folder, tmp_path):
    """The lock that another process would hold while it converted the model."""
    anyio.run(embedded(folder).prepare)
    (kept,) = tmp_path.rglob("*.gguf")
    kept.unlink()
    return FileLock(kept.with_name("lock"))


@pytest.mark.parametrize("loading", [False, True])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_child_dies_with_its_parent_even_while_loading(folder, other_conversion, ending, loading):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with other_conversion if loading else nullcontext():
        with subprocess.Popen([sys.executable, "-c", PARENT, folder], **pipes) as parent:
            assert parent.stderr.readline().startswith(b"Converting")
            assert loading or parent.stdout.readline() == b"loaded\n"
            (engine,) = psutil.Process(parent.pid).children()
            parent.send_signal(ending)
            assert parent.wait(30) == -ending
        wait_for(lambda: not running(engine))


@pytest.fixture
def command(folder, write):
    write(
        "orchestrator.toml", f"[models.tiny]\nname = '{folder}'\nprofile = 'embedded'\nguided = false\nmax_tokens = 4"
    )
    return ["run", "Go", "--plan", write("plan.json", plan(task("a", "calculator", "Think of a number")))]


def test_a_command_tells_of_the_set_up_in_plain_lines(cli, command):
    ran = cli(*command)
    assert ran.err.index("Converting") < ran.err.index("Loading")
    assert ("\x1b" in ran.err, "Loading" in ran.out) == (False, False)
    stop_children()
    ran = cli(*command, "--json")
    assert (ran.err, ran.json()["usage"]["model_calls"] > 0) == ("", True)


def test_a_terminal_shows_the_set_up_under_the_live_tree(command, other_conversion):
    ours, theirs = pty.openpty()
    arguments, screen = [sys.executable, "-m", "orchestrator", *command], b""
    terminal = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    with other_conversion, subprocess.Popen(arguments, **terminal) as process:
        os.close(theirs)
        while b"Converting" not in screen:
            screen += os.read(ours, 4096)
        process.kill()
    os.close(ours)
    assert b"Think of a number" in screen.partition(b"Converting")[0].rpartition(b"Run ")[2]
