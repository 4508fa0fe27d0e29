"""Each provider gets its own key and headers, and no other's."""

import json

import anyio
import pytest

import orchestrator
from orchestrator import capability
from orchestrator.project import model_roles
from orchestrator_agents.models.profiles import key_variable
from orchestrator_contracts.model import ModelSettings
from tests.loopback import Loopback, Raw
from tests.script import direct, finish, plan, task

THINK = plan(task("t", "calculator", "Think"))
OPENAIS = {
    "authorization": "Bearer key-of-openai",
    "openai-organization": "org-of-openai",
    "openai-project": "project-of-openai",
    "x-gateway": "header-of-openai",
}


@pytest.fixture(autouse=True)
def keys(isolated, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-openai")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin-of-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-openai")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-of-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: header-of-openai\nUser-Agent: agent-of-openai")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "key-of-deepseek")


@pytest.fixture
def server():
    with Loopback(lambda body: finish("Done.")) as endpoint:
        yield endpoint


@pytest.mark.parametrize(
    ("settings", "sent"),
    [('profile = "deepseek"', "key-of-deepseek"), ('profile = "openai"', "none"), ("", "none")],
)
def test_a_configured_address_gets_nothing_of_openais(server, model, write, monkeypatch, settings, sent):
    other = model()
    monkeypatch.setenv("ORCHESTRATOR_MODEL", "m")
    write("orchestrator.toml", f'[models.m]\nbase_url = "{server.url}"\n{settings}')
    assert orchestrator.run("Go", plan=THINK).status == "completed"
    assert (server.headers[0]["authorization"], other.requests) == (f"Bearer {sent}", [])
    assert "of-openai" not in json.dumps(server.headers)


def test_openais_key_and_headers_go_where_they_are_sent(server, model, write, monkeypatch):
    endpoint = model(goals={"Think": [finish("Done.")]})
    orchestrator.run("Go", plan=THINK)
    write("orchestrator.toml", f'[models.m]\nbase_url = "{server.url}"\napi_key_env = "OPENAI_API_KEY"')
    orchestrator.run("Go", plan=THINK, model="m")
    assert endpoint.headers[0].items() >= OPENAIS.items()
    assert server.headers[0].items() >= OPENAIS.items()


@pytest.mark.parametrize(
    ("profile", "address", "variable"),
    [
        (None, None, "OPENAI_API_KEY"),
        (None, "https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        (None, "https://api.openai.com.example.org/v1", None),
        (None, "https://ours.openai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY"),
        *((name, None, f"{name.upper()}_API_KEY") for name in ("deepseek", "dashscope", "gemini", "anthropic")),
        ("deepseek", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        ("deepseek", "https://example.org/v1", None),
        ("ollama", None, None),
    ],
)
def test_the_address_decides_whose_key_it_is(profile, address, variable):
    assert key_variable(ModelSettings(name="m", profile=profile, base_url=address)) == variable


@pytest.mark.parametrize(("settings", "named"), [('profile = "deepseek"', "DEEPSEEK_API_KEY"), ("", "api_key_env")])
def test_a_missing_key_is_named(write, monkeypatch, cli, settings, named):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    with Loopback(lambda body: Raw(401, {"error": {"message": "Who are you?"}})) as server:
        write("orchestrator.toml", f'[models.m]\nbase_url = "{server.url}"\n{settings}')
        assert named in orchestrator.run("Go", plan=THINK).answer
        assert named in cli("doctor").out


def paused(**options):
    """A run that asks its model only after an approval, and the way to approve it."""
    given = [capability(name="pay", effect="write")(lambda: "paid")]
    tasks = plan(direct("a", "pay"), task("t", "calculator", "Think", "a"))
    (question,) = orchestrator.run("Go", plan=tasks, capabilities=given, **options).pending

    async def approve():
        async with orchestrator.Orchestrator(capabilities=given) as engine:
            return await engine.approve(question.id)

    return approve


@pytest.mark.parametrize("changed", [False, True])
def test_a_resumed_run_gets_the_key_only_at_todays_address(server, monkeypatch, changed):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    approve = paused(model="m")
    with Loopback(lambda body: finish("Elsewhere.")) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url if changed else server.url)
        assert anyio.run(approve).status == "completed"
    assert ("of-openai" in json.dumps(server.headers), other.requests) == (not changed, [])


@pytest.mark.parametrize("still_configured", [True, False])
def test_a_run_that_recorded_the_old_default_goes_on_without_it(server, write, monkeypatch, still_configured):
    with Loopback(lambda body: finish("Elsewhere.")) as other:
        table = '[models.{}]\nname = "m"\nprofile = "deepseek"\nbase_url = "{}"\n'.format
        write("orchestrator.toml", table("first", server.url) + table("second", other.url))
        old = ModelSettings(name="m", profile="deepseek", base_url=server.url, api_key_env="OPENAI_API_KEY")
        with monkeypatch.context() as last_release:
            last_release.setattr(model_roles, "models_by_role", lambda *_: {"default": [old]})
            approve = paused()
        if not still_configured:
            write("orchestrator.toml", "")
        assert anyio.run(approve).status == "completed"
    assert (server.headers[0]["authorization"], other.requests) == ("Bearer key-of-deepseek", [])
    assert "of-openai" not in json.dumps(server.headers)
