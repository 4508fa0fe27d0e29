"""What each provider is sent by default, and its own ways of answering."""

import anyio
import pytest

import orchestrator
from orchestrator_agents.models import endpoint
from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.doctor import examine
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import ModelSettings
from tests.agents.models.support import ask, prompt, refusal
from tests.loopback import Loopback, Raw, completion, in_turn
from tests.script import direct, plan

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
SPENT = "You exceeded your current quota, please check your plan and billing details."
ADD = plan(direct("t1", "calculate", expression="2 + 3"))


def options(body):
    usual = ("model", "messages", "response_format", "max_tokens", "max_completion_tokens")
    return {name: value for name, value in body.items() if name not in usual}


@pytest.mark.parametrize(
    ("profile", "settings", "sent"),
    [
        *((name, {}, {}) for name in ("unknown", "openai", "azure", "anthropic", "gemini", "openrouter")),
        ("ollama", {}, {"reasoning_effort": "none", "temperature": 0.7, "top_p": 0.8}),
        ("ollama", {"reasoning_effort": "high"}, {"reasoning_effort": "high", "temperature": 0.6, "top_p": 0.95}),
        ("ollama", {"temperature": 0}, {"reasoning_effort": "none", "temperature": 0, "top_p": 0.8}),
        ("deepseek", {}, {"thinking": {"type": "disabled"}}),
        ("deepseek", {"reasoning_effort": "none"}, {"thinking": {"type": "disabled"}}),
        ("deepseek", {"reasoning_effort": "high"}, {"reasoning_effort": "high"}),
        ("dashscope", {}, {"enable_thinking": False}),
        ("dashscope", {"extra_body": {"enable_thinking": True}}, {"enable_thinking": True}),
        ("vllm", {}, NO_THINKING),
        ("llama.cpp", {"guided": True}, NO_THINKING | {"temperature": 0}),
        ("llama.cpp", {"guided": True, "temperature": 0.3}, NO_THINKING | {"temperature": 0.3}),
        ("openai", {"reasoning_effort": "none", "temperature": 1}, {"reasoning_effort": "none", "temperature": 1}),
    ],
)
async def test_sampling_and_thinking_follow_the_provider_unless_they_are_set(profile, settings, sent):
    with Loopback(in_turn("fine")) as server:
        await ask(server, profile=profile, **settings)
    assert [options(body) for body in server.requests] == [sent]


def test_the_settings_come_from_the_configuration_and_the_run_replays(model, write, cli):
    table = "temperature = 0.4\nreasoning_effort = 'low'\nextra_body = { provider = { only = ['a'] } }"
    write("orchestrator.toml", f"[models.scripted]\n{table}")
    server = model(ADD)
    run = orchestrator.run("Add 2 and 3")
    assert options(server.requests[-1]) == {"temperature": 0.4, "reasoning_effort": "low", "provider": {"only": ["a"]}}
    assert (run.status, cli("replay", run.run_id).status) == ("completed", 0)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("extra_body = { stream = true }", "extra_body: remove stream"),
        ("temperature = nan", "temperature"),
        ("profile = 'embedded'\nreasoning_effort = 'low'", "takes no base_url, native_tools, reasoning_effort"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(write, table, said):
    write("orchestrator.toml", f"[models.mine]\n{table}")
    with pytest.raises(InputError, match=said):
        orchestrator.run("Add 2 and 3")


async def test_a_refused_default_is_left_out_and_a_refused_setting_never_is():
    def picky(body):
        named = {"provider", "reasoning_effort"} & body.keys()
        return refusal(400, f"Unsupported: {min(named)}") if named else "fine"

    with Loopback(picky) as server:
        assert (await ask(server, profile="ollama")).content == "fine"
        server.requests.clear()
        reply = await ask(server, extra_body={"provider": {"data_collection": "deny"}})
    assert (reply.error.kind, "Unsupported: provider" in reply.error.detail) == ("rejected", True)
    assert [body["provider"] for body in server.requests] == [{"data_collection": "deny"}]


async def test_extra_fields_go_with_texts_to_embed_too():
    with Loopback(in_turn(Raw(200, {"data": [{"index": 0, "embedding": [1.0]}]}))) as server:
        await endpoint.EndpointModel(ModelSettings(name="e", base_url=server.url, extra_body={"a": 1})).embed(["x"])
    assert server.requests == [{"model": "e", "input": ["x"], "a": 1}]


async def test_a_cached_reply_is_not_served_under_other_settings(tmp_path):
    changes = [{}, {"temperature": 1}, {"reasoning_effort": "low"}, {"extra_body": {"seed": 1}}, {}]
    with Loopback(in_turn("fine")) as server:
        for change in changes:
            settings = ModelSettings(name="tiny", base_url=server.url, **change)
            model = connect(settings, cache_dir=tmp_path, cache_replies=True)
            await model.complete(prompt())
            await model.aclose()
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("usage", "written"),
    [
        ({"completion_tokens": 20, "total_tokens": 2030}, 2020),
        ({"total_tokens": 2030}, 2020),
        ({"completion_tokens": 20, "total_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 15}}, 20),
        ({"completion_tokens": 20, "total_tokens": 5}, 20),
    ],
)
async def test_thinking_is_counted_once_wherever_it_is_reported(usage, written):
    with Loopback(in_turn(Raw(200, completion("fine") | {"usage": {"prompt_tokens": 10} | usage}))) as server:
        reply = await ask(server)
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (10, written, False)


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (f"{SPENT} For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit", "rate_limit"),
        ("Allocated quota exceeded, please increase your quota limit.", "rate_limit"),
        ("Free allocated quota exceeded.", "quota"),
        (SPENT, "quota"),
    ],
)
async def test_dashscopes_throttle_is_not_spent_credit(message, kind):
    with Loopback(in_turn(refusal(429, message, code="insufficient_quota"), "fine")) as server:
        reply = await ask(server, profile="dashscope")
    assert ((reply.error or reply.retried[0]).kind, reply.content) == (kind, "fine" if kind == "rate_limit" else None)


async def test_a_limit_by_the_minute_is_outlasted_with_no_retry_after(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(anyio, "sleep", sleep)
    monkeypatch.setattr(endpoint, "FIRST_DELAY", 0.25)
    monkeypatch.setattr(endpoint.random, "uniform", min)
    with Loopback(lambda _: "fine" if sum(waits) > 60 else refusal(429, "Slow down")) as server:
        assert (await ask(server)).content == "fine"
    assert waits[0] == 1


def test_reasoning_that_ends_in_a_400_gets_a_higher_limit(model, write):
    write("orchestrator.toml", "[models.scripted]\nlimit_field = 'max_completion_tokens'\nmax_tokens = 100")
    server = model(ADD)
    script = server.handler
    said = "Could not finish the message because max_tokens or model output limit was reached."
    server.handler = lambda body: script(body) if body["max_completion_tokens"] > 100 else refusal(400, said)
    assert orchestrator.run("Add 2 and 3").status == "completed"
    assert [body["max_completion_tokens"] for body in server.requests] == [100, 200]


@pytest.mark.parametrize(
    "said",
    [
        "You passed 8000 input tokens and requested 2048 output tokens. However, the model's context length is only "
        "8192 tokens, resulting in a maximum input length of 6144 tokens.",
        "request (9031 tokens) exceeds the available context size (4096 tokens), try increasing it",
    ],
)
async def test_vllms_and_llama_cpps_overflows_are_known(said):
    with Loopback(in_turn(refusal(400, said))) as server:
        assert ((await ask(server)).error.kind, len(server.requests)) == ("overflow", 1)


async def test_llama_cpp_gets_a_schema_with_json_mode_since_it_enforces_nothing_without():
    with Loopback(in_turn(refusal(400, "Failed to parse grammar"), "fine")) as server:
        await ask(server, profile="llama.cpp")
    assert server.requests[-1]["response_format"] == {"type": "json_object", "schema": {"type": "object"}}


async def test_doctor_does_not_blame_the_address_for_a_model_that_cannot_load(tmp_path):
    with Loopback(in_turn(refusal(500, "llama runner process has terminated"))) as server:
        findings = await examine(ModelSettings(name="tiny", base_url=server.url, profile="ollama"), tmp_path)
    assert [(finding.check, finding.ok) for finding in findings] == [("reachable", True), ("model", False)]
