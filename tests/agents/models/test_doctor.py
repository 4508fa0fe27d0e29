import json
from pathlib import Path

import pytest

from orchestrator_agents.models.doctor import examine, usable
from orchestrator_contracts.model import ModelSettings
from tests.agents.models.support import mode_of, refusal
from tests.loopback import Loopback, Raw, completion, in_turn

DECISION = {"thought": "", "calls": [{"action": "weather", "params": {"city": "Oslo"}}]}


def capable(body):
    if "tools" in body:
        call = {"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
        return Raw(200, completion(None, tool_calls=[call]))
    return {"word": "quince"} if "quince" in json.dumps(body) else DECISION


def careless(body):
    """Ignores schemas, tools and max_tokens, refuses JSON mode and temperature, and counts nothing."""
    if mode_of(body) == "json_object" or "temperature" in body:
        return refusal(400, "No temperature" if "temperature" in body else "No response_format")
    text = body["messages"][0]["content"]
    count = "1, 2, 3" if "max_completion_tokens" in body else str(list(range(200)))
    content = count if "Count" in text else f"Sure! {DECISION}" if "JSON" in text else "Hello."
    return Raw(200, completion(content) | {"usage": None})


async def findings_for(handler, **settings):
    with Loopback(handler) as server:
        return await examine(ModelSettings(name="tiny", base_url=server.url, **settings), Path("cache"))


async def test_a_capable_endpoint_passes_every_check():
    findings = await findings_for(capable)
    checks = "reachable, key, model, decision, usage, schema mode, object mode, token limit, native calls"
    assert ", ".join(finding.check for finding in findings if finding.ok) == checks


async def test_a_careless_endpoint_is_usable_and_the_advice_works():
    findings = await findings_for(careless, native_tools=True)
    failed = {finding.check: finding for finding in findings if not finding.ok}
    assert usable(findings)
    assert list(failed) == ["usage", "schema mode", "object mode", "token limit", "native calls"]
    assert "not enforced" in failed["schema mode"].detail
    assert "refused (HTTP 400)" in failed["object mode"].detail
    assert failed["native calls"].advice == "Remove native_tools."
    assert failed["token limit"].advice == 'Set limit_field = "max_completion_tokens".'
    mended = await findings_for(careless, limit_field="max_completion_tokens")
    assert "token limit" in [finding.check for finding in mended if finding.ok]


@pytest.mark.parametrize(
    ("response", "check"),
    [
        (Raw(200, "<html>"), "reachable"),
        (refusal(401, "Bad key"), "key"),
        (refusal(404, "No such model"), "model"),
        ("It is sunny.", "decision"),
        ({"action": "weather", "params": {"city": "Rome"}}, "decision"),
    ],
)
async def test_the_first_failure_is_named_with_advice(response, check):
    findings = await findings_for(in_turn(response))
    first = next(finding for finding in findings if not finding.ok)
    assert (first.check, bool(first.advice), usable(findings)) == (check, True, False)


async def test_an_unreachable_endpoint_is_the_only_finding(closed_port):
    [finding] = await examine(ModelSettings(name="tiny", base_url=f"http://127.0.0.1:{closed_port}/v1"), Path("cache"))
    assert (finding.check, finding.ok) == ("reachable", False)
