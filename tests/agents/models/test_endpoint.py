import base64
import json
import random
import subprocess
import sys
import threading
import time
from email.utils import formatdate

import anyio
import pytest

from orchestrator_agents.models import endpoint as endpoint_module
from orchestrator_agents.models import traffic
from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.decisions import read_decision
from orchestrator_agents.models.endpoint import retry_delay
from orchestrator_agents.models.profiles import address_for, card_for, profile_for
from orchestrator_agents.models.reading import Unreadable
from orchestrator_agents.models.response import EndpointFailure, interpret
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import ModelSettings, Tool
from tests.agents.models.support import ask, mode_of, model_at, prompt, refusal
from tests.loopback import Loopback, Raw, completion, in_turn

SEARCH = Tool(name="search", description="Finds things.", parameters={"type": "object"})


async def together(count, job):
    results = []

    async def one():
        results.append(await job())

    async with anyio.create_task_group() as group:
        for _ in range(count):
            group.start_soon(one)
    return results


async def test_a_reply_has_its_content_tokens_cost_and_attempt():
    with Loopback(in_turn(Raw(200, completion("hello", reasoning_content="hm")))) as server:
        reply = await ask(server, prompt(attempt=2, room=2), max_tokens=50, input_price=2, output_price=10)
    assert (reply.content, reply.reasoning, reply.finish_reason, reply.mode) == ("hello", "hm", "stop", "schema")
    assert (reply.input_tokens, reply.output_tokens, reply.estimated, reply.attempt) == (100, 20, False, 2)
    assert reply.cost == pytest.approx(0.0004)
    [body] = server.requests
    assert (body["model"], body["max_tokens"]) == ("tiny", 100)
    assert body["messages"] == [{"role": "user", "content": "Say hello."}]
    assert body["response_format"]["json_schema"]["name"] == "decision"
    assert server.headers[0][":path"] == "/v1/chat/completions"


@pytest.mark.parametrize("usage", [None, {}, "n/a", {"prompt_tokens": 0, "completion_tokens": -1}])
async def test_missing_usage_is_estimated_and_marked(usage):
    with Loopback(in_turn(Raw(200, completion("x" * 30) | {"usage": usage}))) as server:
        reply = await ask(server, prompt("y" * 60))
    assert (reply.input_tokens, reply.output_tokens, reply.estimated, reply.cost) == (20, 10, True, None)


async def test_content_in_parts_and_unstorable_text_are_made_plain():
    parts = [{"type": "thinking", "text": "no"}, {"type": "text", "text": "a\x00"}, {"type": "text", "text": "\ud800"}]
    with Loopback(in_turn(Raw(200, completion(parts)))) as server:
        reply = await ask(server, prompt("half \udc00"))
    assert reply.content == "a\ufffd\ufffd"
    assert server.requests[0]["messages"][0]["content"] == "half \ufffd"


async def test_reasoning_that_uses_the_whole_limit_is_met_with_more_room():
    def think(body):
        return "done" if body["max_tokens"] > 100 else Raw(200, completion(None, "length", reasoning="Let me see"))

    with Loopback(think) as server:
        first = await ask(server, max_tokens=100)
        second = await ask(server, prompt(room=2), max_tokens=100)
    assert (first.content, first.finish_reason, first.error, second.content) == (None, "length", None, "done")


@pytest.mark.parametrize(
    ("response", "kind", "status"),
    [
        (refusal(500, "oops"), "unavailable", 500),
        (refusal(408, "slow"), "timeout", 408),
        (refusal(429, "Rate limit reached: maximum context length per min"), "rate_limit", 429),
        (Raw(429, [{"error": {"code": 429, "message": "You exceeded your current quota"}}]), "rate_limit", 429),
        (refusal(200, "Provider is down", code=502), "unavailable", 502),
        (Raw(200, {"choices": [{"error": {"code": "429", "message": "busy"}}]}), "rate_limit", 429),
        (Raw(200, completion("half", "error")), "unavailable", 200),
        (Raw(200, "<html>Sign in</html>"), "unavailable", 200),
        (Raw(200, ""), "unavailable", 200),
        (Raw(200, b"\xff\xfe"), "unavailable", 200),
        (Raw(200, "[" * 100_000), "unavailable", 200),
        (Raw(200, {"choices": []}), "unavailable", 200),
        (Raw(200, {"choices": [{"message": 3}]}), "unavailable", 200),
        (Raw(200, "not gzip", {"Content-Encoding": "gzip"}), "unavailable", None),
        (Raw(0), "unavailable", None),
    ],
)
async def test_a_passing_fault_is_retried_and_recorded(response, kind, status):
    with Loopback(in_turn(response, "fine")) as server:
        reply = await ask(server)
    assert (reply.content, reply.error) == ("fine", None)
    assert [(fault.kind, fault.status) for fault in reply.retried] == [(kind, status)]


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (refusal(401, "Incorrect key"), "auth"),
        (Raw(400, [{"error": {"code": 400, "message": "API key not valid."}}]), "auth"),
        (refusal(200, "No auth", code=401), "auth"),
        (refusal(402, "Insufficient Balance"), "quota"),
        (refusal(429, "You exceeded your current quota", code="insufficient_quota"), "quota"),
        (refusal(429, "Slow down", {"Retry-After": "3600"}), "rate_limit"),
        (refusal(400, "too much", code="context_length_exceeded"), "overflow"),
        (refusal(400, "prompt is too long: 210000 tokens"), "overflow"),
        (refusal(400, "The input token count (9) exceeds the maximum number of tokens allowed"), "overflow"),
        (refusal(400, "This model's maximum context length is 8192 tokens"), "overflow"),
        (refusal(400, "Range of input length should be [1, 30720]"), "overflow"),
        (refusal(500, "Context size has been exceeded."), "overflow"),
        (refusal(404, "The model does not exist"), "rejected"),
        (Raw(307, "", {"Location": "/elsewhere"}), "rejected"),
        (Raw(200, completion(None, refusal="I can't help with that.")), "rejected"),
        (Raw(200, completion("{", "content_filter")), "rejected"),
    ],
)
async def test_a_lasting_fault_is_not_retried(response, kind):
    with Loopback(in_turn(response, "fine")) as server:
        reply = await ask(server)
    assert (reply.content, reply.error.kind, reply.retried, len(server.requests)) == (None, kind, [], 1)


async def test_retries_are_bounded():
    with Loopback(in_turn(refusal(503, "Overloaded"))) as server:
        reply = await ask(server, retries=2)
    assert (len(server.requests), len(reply.retried)) == (3, 2)
    assert reply.error.detail.startswith(f"tiny at {server.url} failed (HTTP 503): Overloaded.")


def test_delays_double_with_jitter_up_to_a_ceiling(monkeypatch):
    monkeypatch.setattr(endpoint_module, "FIRST_DELAY", 1)
    for retries, ceiling in enumerate([1, 2, 4, 8, 8]):
        delays = {retry_delay(EndpointFailure("unavailable", ""), retries) for _ in range(20)}
        assert len(delays) > 1
        assert all(ceiling / 2 <= delay <= ceiling for delay in delays)


def test_retry_after_is_read_in_each_form():
    def delay(headers, body=b"{}"):
        return retry_delay(interpret(429, headers, body), 0)

    assert delay({"retry-after": "7"}) == pytest.approx(7, abs=0.01)
    assert delay({"retry-after-ms": "1500"}) == pytest.approx(1.5, abs=0.01)
    assert delay({"retry-after": formatdate(time.time() + 50, usegmt=True)}) == pytest.approx(45, abs=5.1)
    assert delay({}, b'[{"error": {"details": [{"retryDelay": "37s"}]}}]') == pytest.approx(37, abs=0.01)
    assert all(0 < delay({"retry-after": odd}) < 0.01 for odd in ("soon", "nan", "-5"))


async def test_retry_after_is_waited_for(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(round(seconds))

    monkeypatch.setattr(anyio, "sleep", sleep)
    with Loopback(in_turn(refusal(429, "Slow down", {"Retry-After": "9"}), "fine")) as server:
        assert (await ask(server)).content == "fine"
    assert waits == [9]


async def test_a_server_that_drips_blank_lines_meets_the_deadline():
    def drip():
        while True:
            yield b"\n"
            time.sleep(0.01)

    with Loopback(lambda _: Raw(200, drip())) as server:
        reply = await ask(server, timeout=0.1, retries=1)
    assert [fault.kind for fault in [*reply.retried, reply.error]] == ["timeout", "timeout"]


async def test_a_cancelled_call_frees_its_slot():
    release = threading.Event()
    with Loopback(lambda body: str(release.wait(30)) and body["messages"][0]["content"]) as server:
        async with model_at(server, concurrency=1) as model:
            await model.prepare()
            with anyio.move_on_after(0.05):
                await model.complete(prompt("first"))
            release.set()
            assert (await model.complete(prompt("second"))).content == "second"


async def test_an_unreachable_address_is_named_without_its_password(closed_port, monkeypatch):
    monkeypatch.setattr(endpoint_module, "UNREACHABLE_SECONDS", 0)
    reply = await ask(f"http://ann:hunter2@127.0.0.1:{closed_port}/v1?key=abc")
    assert reply.retried == []
    assert reply.error.detail == (
        f"Can't reach http://127.0.0.1:{closed_port}/v1 (Connection refused). "
        "Check that the server is running, and the address."
    )


async def test_credentials_are_sent_and_never_shown(monkeypatch):
    monkeypatch.setenv("MY_KEY", "topsecret-123\n")
    basic = base64.b64encode(b"ann:p@ss").decode()
    echo = refusal(401, f"Bad: topsecret-123 sk-ab****wxyz p@ss {basic} querysecret")
    with Loopback(in_turn(echo)) as server:
        await ask(server, api_key_env="MY_KEY")
        reply = await ask(server.url.replace("//", "//ann:p%40ss@") + "/?code=querysecret", api_key_env="MY_KEY")
    assert [headers["authorization"] for headers in server.headers] == ["Bearer topsecret-123", f"Basic {basic}"]
    assert server.headers[1][":path"] == "/v1/chat/completions?code=querysecret"
    assert reply.error.detail.endswith(f"Bad:{' [hidden]' * 5}. Check the key in MY_KEY.")


async def test_a_key_that_is_needed_or_broken_is_reported_without_a_request(monkeypatch):
    with Loopback(in_turn("fine")) as server:
        settings = ModelSettings(name="tiny", base_url=server.url)
        hosted = profile_for(settings).model_copy(update={"hosts": ("127.0.0.1",)})
        with monkeypatch.context() as patch:
            patch.setattr(endpoint_module, "profile_for", lambda _: hosted)
            model = endpoint_module.EndpointModel(settings)
        assert "no key is set" in (await model.complete(prompt())).error.detail
        await model.aclose()
        monkeypatch.setenv("OPENAI_API_KEY", "clé\nsecrète")
        assert (await ask(server, api_key_env="OPENAI_API_KEY")).error.kind == "auth"
    assert server.requests == []


@pytest.mark.parametrize(
    ("profile", "mode", "limit_field"),
    [
        ("openai", "json_schema", "max_completion_tokens"),
        ("azure", "json_schema", "max_completion_tokens"),
        ("deepseek", "json_object", "max_tokens"),
        ("dashscope", "json_object", "max_tokens"),
        ("gemini", "json_schema", "max_tokens"),
        ("anthropic", "json_schema", "max_tokens"),
        ("openrouter", "json_schema", "max_tokens"),
        ("ollama", "json_schema", "max_tokens"),
        ("vllm", "json_schema", "max_tokens"),
        ("llama.cpp", "json_schema", "max_tokens"),
    ],
)
async def test_each_profile_shapes_its_request(profile, mode, limit_field):
    with Loopback(in_turn("fine")) as server:
        await ask(server, profile=profile, max_tokens=77)
    [body] = server.requests
    assert {name: value for name, value in body.items() if name.startswith("max_")} == {limit_field: 77}
    assert mode_of(body) == mode
    assert ("JSON" in body["messages"][0]["content"]) == (mode == "json_object")


@pytest.mark.parametrize(
    ("profile", "mode"), [("openai", "object"), ("gemini", "object"), ("anthropic", "prompt"), ("vllm", "schema")]
)
async def test_an_open_root_takes_the_next_mode_for_that_request_only(profile, mode):
    with Loopback(in_turn("fine")) as server:
        async with model_at(server, profile=profile) as model:
            replies = [await model.complete(prompt(reply_schema={"type": "object"})), await model.complete(prompt())]
    assert [reply.mode for reply in replies] == [mode, "schema"]


@pytest.mark.parametrize("no", [refusal(400, "This response_format type is unavailable"), Raw(422, "Unprocessable")])
@pytest.mark.parametrize(("taken", "mode", "refusals"), [("json_object", "object", 1), (None, "prompt", 2)])
async def test_a_refused_format_steps_down_and_is_remembered(no, taken, mode, refusals):
    with Loopback(lambda body: "fine" if mode_of(body) == taken else no) as server:
        first, second = await ask(server, retries=0), await ask(server)
    assert (first.mode, [fault.kind for fault in first.retried]) == (mode, ["format"] * refusals)
    assert (second.mode, second.retried) == (mode, [])


async def test_a_refusal_that_stepping_down_does_not_cure_teaches_nothing():
    with Loopback(in_turn(*[refusal(400, "No")] * 3, "fine")) as server:
        first, second = await ask(server), await ask(server)
    assert (first.error.kind, second.mode) == ("rejected", "schema")


async def test_one_refused_schema_leaves_the_others_in_use():
    def no_plans(body):
        return refusal(400, "Failed to parse grammar") if '"plan"' in json.dumps(body) else "fine"

    with Loopback(no_plans) as server:
        modes = [(await ask(server, prompt(schema_name=name))).mode for name in ("plan", "decision")]
    assert modes == ["object", "schema"]


async def test_refused_parameters_are_learnt():
    def picky(body):
        if "max_tokens" in body:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.", param="max_tokens")
        return refusal(400, "Unsupported value", param="temperature") if "temperature" in body else "fine"

    with Loopback(picky) as server:
        first, second = await ask(server, guided=True), await ask(server, guided=True)
    assert (len(first.retried), second.retried, second.mode) == (2, [], "schema")
    assert server.requests[-1]["max_completion_tokens"] == 4096


async def test_a_limit_beyond_the_models_range_is_left_to_the_server():
    too_high = refusal(400, "'max_tokens' is too large. This model's maximum context length is 5000 tokens")
    with Loopback(lambda body: too_high if body.get("max_tokens", 0) > 5000 else "fine") as server:
        assert (await ask(server, prompt(room=2))).content == "fine"
        await ask(server)
    assert [body.get("max_tokens") for body in server.requests] == [8192, None, 4096]


def native(arguments, finish_reason="tool_calls"):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": arguments}}
    return Raw(200, completion(None, finish_reason, tool_calls=[call]))


async def test_native_calls_become_a_decision_with_their_arguments_untouched():
    with Loopback(in_turn(native('{"q":  "a",}'), "plain")) as server:
        called, plain = [await ask(server, prompt(tools=[SEARCH]), native_tools=True) for _ in range(2)]
        await ask(server, prompt(tools=[SEARCH]))
    assert json.loads(called.content)["calls"] == [{"action": "search", "params": '{"q":  "a",}'}]
    assert read_decision(called.content).value.act.calls[0].params == {"q": "a"}
    assert (called.mode, plain.content) == ("tools", "plain")
    assert server.requests[0]["tools"] == [{"type": "function", "function": SEARCH.model_dump()}]
    assert [("tools" in body, mode_of(body)) for body in server.requests[1:]] == [(True, None), (False, "json_schema")]


@pytest.mark.parametrize("arguments", ["", '{"cents": 12', '{"a": {"b": 1}'])
async def test_a_native_call_that_was_cut_off_is_unreadable(arguments):
    with Loopback(in_turn(native(arguments, "length"))) as server:
        reply = await ask(server, prompt(tools=[SEARCH]), native_tools=True)
    with pytest.raises(Unreadable) as caught:
        read_decision(reply.content)
    assert caught.value.cut_off


async def test_refused_tools_fall_back_to_json():
    with Loopback(lambda body: refusal(400, "tiny does not support tools") if "tools" in body else "fine") as server:
        assert (await ask(server, prompt(tools=[SEARCH]), native_tools=True)).mode == "schema"


async def test_models_on_one_endpoint_share_its_concurrency_limit():
    active, peaks, pair = [], [], threading.Barrier(2, timeout=30)

    def count(_):
        active.append(1)
        pair.wait()
        time.sleep(0.01)
        peaks.append(len(active))
        active.pop()
        return "fine"

    with Loopback(count) as server:
        async with model_at(server, "a", concurrency=2) as a, model_at(server, "b") as b:
            await together(2, lambda: a.complete(prompt()))
            await together(8, lambda: b.complete(prompt()))
    assert (max(peaks), len(peaks)) == (2, 10)


async def test_requests_are_spaced_by_the_rate_limit():
    with Loopback(in_turn("fine")) as server:
        async with model_at(server, requests_per_minute=0.01) as model:
            await model.complete(prompt())
            with anyio.move_on_after(0.1) as waiting:
                await model.complete(prompt())
    assert (waiting.cancelled_caught, len(server.requests)) == (True, 1)


async def test_the_breaker_spares_a_failing_endpoint_and_closes_after_a_probe(monkeypatch):
    monkeypatch.setattr(traffic, "PROBE_SECONDS", 1000)
    with Loopback(in_turn(*[refusal(503, "Down")] * 10, "fine")) as server:
        async with model_at(server, retries=0) as model:
            replies = [await model.complete(prompt()) for _ in range(15)]
            assert len(server.requests) == 10
            assert "not sent" in replies[-1].error.detail
            monkeypatch.setattr(traffic, "PROBE_SECONDS", 0)
            assert (await model.complete(prompt())).content == "fine"
            monkeypatch.setattr(traffic, "PROBE_SECONDS", 1000)
            assert (await model.complete(prompt())).content == "fine"


def test_scattered_failures_that_arrive_together_leave_the_breaker_closed():
    breaker = traffic.Breaker()
    numbers = [breaker.admit("tiny", 0) for _ in range(500)]
    for number in numbers[::10]:
        breaker.failed(number, 0)
    assert breaker.admit("tiny", 0) == 501


async def test_every_call_succeeds_when_one_request_in_ten_fails():
    dice = random.Random(7)
    faults = [refusal(500, "x"), refusal(429, "x"), refusal(200, "x", code=502), Raw(0)]
    with Loopback(lambda _: dice.choice(faults) if dice.random() < 0.1 else "fine") as server:
        async with model_at(server, retries=8) as model:
            replies = await together(300, lambda: model.complete(prompt()))
    assert {reply.content for reply in replies} == {"fine"}
    assert sum(len(reply.retried) for reply in replies) == len(server.requests) - 300 > 10


def test_one_model_serves_successive_event_loops(tmp_path):
    async def once():
        try:
            return (await model.complete(prompt())).content
        finally:
            await model.aclose()

    with Loopback(in_turn("one", "two")) as server:
        model = connect(ModelSettings(name="tiny", base_url=server.url), cache_dir=tmp_path)
        assert [anyio.run(once), anyio.run(once)] == ["one", "two"]


async def test_the_cache_serves_identical_requests_that_succeeded(tmp_path):
    async def cached(question, name="tiny"):
        settings = ModelSettings(name=name, base_url=server.url, input_price=1)
        model = connect(settings, cache_dir=tmp_path, cache_replies=True)
        reply = await model.complete(question)
        await model.aclose()
        return reply.content, reply.cached, reply.cost

    with Loopback(in_turn(refusal(401, "No"), Raw(200, completion("cu", "length")), "a", "b", "c", "d")) as server:
        assert [await cached(prompt()) for _ in range(4)] == [
            (None, False, None),
            ("cu", False, 0.0001),
            ("a", False, 0.0001),
            ("a", True, 0),
        ]
        assert [(await cached(prompt(attempt=2)))[0], (await cached(prompt(), "other"))[0]] == ["b", "c"]
        for path in (tmp_path / "replies").iterdir():
            path.write_text("{damaged")
        assert (await cached(prompt()))[0] == "d"


@pytest.mark.parametrize(
    ("base_url", "profile"),
    [
        (None, "openai"),
        ("https://mine.openai.azure.com/openai/v1", "azure"),
        ("https://api.deepseek.com", "deepseek"),
        ("http://localhost:11434/v1", "ollama"),
        ("https://api.openai.com.example/v1", "unknown"),
    ],
)
def test_the_address_selects_the_profile(base_url, profile):
    assert profile_for(ModelSettings(name="m", base_url=base_url)).name == profile


def test_a_profile_supplies_the_address_and_the_card():
    assert address_for(ModelSettings(name="m", profile="ollama")).url == "http://127.0.0.1:11434/v1"
    assert [card_for(ModelSettings(name="m", profile=name)).guided for name in ("embedded", None)] == [True, False]
    card = card_for(ModelSettings(name="m", guided=True, prompt_chars=99))
    assert (card.guided, card.prompt_chars) == (True, 99)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": "olama"}, "Did you mean 'ollama'"),
        ({"profile": "azure"}, "Set base_url"),
        ({"name": " "}, "name is empty"),
        ({"name": "./missing", "profile": "embedded"}, "does not exist"),
        ({"profile": "embedded", "base_url": "http://127.0.0.1/v1"}, "takes no base_url"),
        *[({"base_url": url}, "must be a URL") for url in ("", "localhost:80", "http://", "http://a:b", "http://[")],
    ],
)
def test_bad_settings_are_refused_at_once(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        connect(ModelSettings(**{"name": "m"} | settings), cache_dir=tmp_path)


def test_connecting_imports_no_client():
    script = """
import pathlib, sys
from orchestrator_agents.models.connect import connect
from orchestrator_contracts.model import ModelSettings
for profile in "embedded", "ollama":
    connect(ModelSettings(name="maker/model", profile=profile), cache_dir=pathlib.Path())
print(sorted({"openai", "aiohttp", "xllamacpp", "huggingface_hub"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
