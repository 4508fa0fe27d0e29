"""The SDK's own client against `serve`."""

import uuid
from contextlib import AsyncExitStack

import httpx
import pytest
from a2a import types as a2a
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_data_parts, get_message_text
from a2a.utils import errors

from tests import serving
from tests.script import call, direct, finish, plan, task, text_of

State = a2a.TaskState
SUM = plan(direct("t", "calculate", expression="2 + 3"))
ASKING = {"Greet": [call("clarify", question="Whom?"), call("clarify", question="How?"), finish("Hello, Ann")]}
KEYS = """
    [service.keys]
    ann = { key_env = "ANN", roles = ["submit"], tenants = ["acme"] }
    bob = { key_env = "BOB", roles = ["submit"] }
    eve = { key_env = "EVE", roles = ["audit"] }
"""


@pytest.fixture
async def connect(anyio_backend):
    async with AsyncExitStack() as stack:

        async def to(server, key=None, version="1.0", **config):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            http = await stack.enter_async_context(httpx.AsyncClient(headers=headers, timeout=60, trust_env=False))
            card = await A2ACardResolver(http, server.url).get_agent_card()
            (interface,) = [each for each in card.supported_interfaces if each.protocol_version == version]
            card = a2a.AgentCard(supported_interfaces=[interface], capabilities=card.capabilities)
            return await create_client(card, ClientConfig(httpx_client=http, **config))

        yield to


async def send(client, text, *parts, metadata=None, tenant="", **fields):
    """The task as the reply, or the stream of events, leaves it."""
    fields = {"message_id": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}, *parts]} | fields
    async for event in client.send_message(a2a.SendMessageRequest(message=fields, metadata=metadata, tenant=tenant)):
        if event.HasField("task"):
            found = event.task
        elif event.HasField("status_update"):
            found.status.CopyFrom(event.status_update.status)
        else:
            found.artifacts.append(event.artifact_update.artifact)
    return found


@pytest.mark.parametrize("options", [{}, {"streaming": False}, {"version": "0.3"}], ids=str)
async def test_the_client_completes_a_task_with_questions(serve, model, connect, options):
    endpoint = model(plan(task("t", "writer", "Greet")), goals=ASKING)
    server = serve()
    client = await connect(server, **options) if options else await create_client(server.url)
    asked = await send(client, "Write a greeting")
    assert (asked.status.state, get_message_text(asked.status.message)) == (State.TASK_STATE_INPUT_REQUIRED, "Whom?")
    for _ in range(2):  # a message that comes again doesn't answer the next question
        again = await send(client, "Ann", task_id=asked.id, message_id="once")
        assert get_message_text(again.status.message) == "How?"
    done = await send(client, "Warmly", task_id=asked.id, context_id=asked.context_id)
    assert (done.status.state, "Hello, Ann" in get_artifact_text(done.artifacts[0])) == (
        State.TASK_STATE_COMPLETED,
        True,
    )
    assert "Warmly" in text_of(endpoint.requests[-1])
    assert server.http.get(f"/v1/runs/{done.id}").json()["conversation"] == done.context_id
    with pytest.raises(errors.UnsupportedOperationError):
        await send(client, "More", task_id=done.id)
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(a2a.CancelTaskRequest(id=done.id))
    await client.close()


async def test_a_caller_never_approves_and_gets_the_effects(serve, model, connect, tmp_path):
    model(plan(direct("t", "pay", to="Acme")))
    client = await connect(server := serve())
    waiting = await send(client, "Pay Acme")
    assert waiting.status.state == State.TASK_STATE_AUTH_REQUIRED
    with pytest.raises(errors.UnsupportedOperationError):
        await send(client, "approve", task_id=waiting.id)
    assert serving.calls(tmp_path) == []
    (question,) = server.http.get(f"/v1/runs/{waiting.id}").json()["pending"]
    server.http.post(f"/v1/inbox/{question['id']}/approve", json={}).raise_for_status()
    server.http.get(f"/v1/runs/{waiting.id}", params={"wait": 30})
    done = await client.get_task(a2a.GetTaskRequest(id=waiting.id))
    assert [artifact.name for artifact in done.artifacts] == ["answer", "effects"]
    assert [(e["action"], e["outcome"]) for e in get_data_parts(done.artifacts[1].parts)[0]] == [("pay", "made")]


async def test_a_context_is_a_conversation_and_a_message_starts_one_run(serve, model, connect):
    endpoint = model(SUM)
    client = await connect(serve())
    first, again = [await send(client, "Add the marmots", message_id="m") for _ in range(2)]
    await send(client, "And now?", context_id=first.context_id)
    assert (first.id, len(endpoint.requests), "marmots" in text_of(endpoint.requests[-1])) == (again.id, 2, True)


async def test_a_file_goes_in_and_a_typed_output_comes_back(serve, model, connect):
    model(goals={"": [call("sql", query="SELECT sum(total) FROM sales"), finish({"total": 12})]})
    output = {"type": "object", "properties": {"total": {"type": "integer"}}, "maxProperties": 1}
    file, options = {"raw": b"total\n5\n7\n", "filename": "sales.csv"}, {"specialist": "analyst", "output": output}
    done = await send(await connect(serve()), "The total?", file, metadata=options)
    assert (done.artifacts[1].name, get_data_parts(done.artifacts[1].parts)) == ("output", [{"total": 12}])


async def test_an_empty_file_is_attached_too(serve, model, connect):
    model(SUM)
    done = await send(await connect(server := serve()), "Go", {"raw": b"", "filename": "sales.csv"})
    assert server.http.get(f"/v1/runs/{done.id}/files").json() == ["sales.csv"]


def test_a_malformed_message_stays_out_of_the_log(serve, model):
    model(SUM)
    message = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"txt": "Ann's salary"}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}
    assert (server := serve()).http.post("/a2a", json=body).json()["error"]["code"] == -32602
    assert ("salary" in server.output, "Traceback" in server.output) == (False, False)


async def test_cancel_a_part_answer_and_bad_input(serve, model, connect):
    model(plan(direct("t", "hold", until="never")))
    server = serve()
    client = await connect(server, streaming=False, polling=True)
    begun = await send(client, "Wait")
    assert (await client.cancel_task(a2a.CancelTaskRequest(id=begun.id))).status.state == State.TASK_STATE_CANCELED
    half = plan(*SUM["tasks"], direct("u", "calculate", expression="1 / 0"))
    partial = await send(await connect(server), "Both", metadata={"plan": half})
    assert (partial.status.state, "5" in get_artifact_text(partial.artifacts[0])) == (State.TASK_STATE_FAILED, True)
    for text, options in (("", {}), ("Go", {"specialist": "nobody"}), ("Go", {"output": 5})):
        with pytest.raises(errors.InvalidParamsError):
            await send(client, text, metadata=options)
    with pytest.raises(errors.ContentTypeNotSupportedError):
        await send(client, "Read", {"url": f"{server.url}/healthz"})
    with pytest.raises(errors.TaskNotFoundError):
        await client.get_task(a2a.GetTaskRequest(id="nothing"))
    assert "Traceback" not in server.output


async def test_keys_roles_and_tenants_hold(serve, model, connect, monkeypatch):
    for name in ("ann", "bob", "eve"):
        monkeypatch.setenv(name.upper(), f"key-of-{name}-0123456789")
    model(plan(direct("t", "tenant")))
    server = serve(settings=KEYS)
    card = server.http.get("/.well-known/agent-card.json").json()
    assert ([skill["id"] for skill in card["skills"]], list(card["securitySchemes"])) == (["orchestrator"], ["key"])
    ann, bob, eve = [await connect(server, f"key-of-{name}-0123456789") for name in ("ann", "bob", "eve")]
    done = await send(ann, "Whose am I?")
    assert "acme" in get_artifact_text(done.artifacts[0])
    for client, tenant, status in ((await connect(server), "", "401"), (eve, "", "403"), (ann, "zenith", "403")):
        with pytest.raises(A2AClientError, match=status):
            await send(client, "Go", tenant=tenant)
    for attempt in (bob.get_task(a2a.GetTaskRequest(id=done.id)), send(bob, "Mine", task_id=done.id)):
        with pytest.raises(errors.TaskNotFoundError):
            await attempt
    extended = await ann.get_extended_agent_card(a2a.GetExtendedAgentCardRequest())
    assert "writer" in [skill.id for skill in extended.skills]


def test_one_orchestrator_is_a_specialist_of_another(serve, model, cli, write, tmp_path, monkeypatch):
    model(plan(direct("t", "pay", to="Acme")))
    server = serve()
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", f"sqlite:///{tmp_path}/.state/front.db")
    config = write("front/orchestrator.toml", f'[a2a.back]\nurl = "{server.url}"\napproval = false')
    run = cli(
        "run", "Pay Acme", "--config", config, "--plan", write("p.json", plan(task("t", "back", "Pay"))), "--json"
    )
    (ours,), (theirs,) = run.json()["pending"], server.http.get("/v1/inbox").json()
    assert theirs["id"] in ours["text"]
    server.http.post(f"/v1/inbox/{theirs['id']}/approve", json={}).raise_for_status()
    run = cli("answer", ours["id"], "done", "--json").json()
    assert (run["status"], "paid Acme" in run["answer"], serving.calls(tmp_path)) == ("completed", True, ["pay Acme"])
