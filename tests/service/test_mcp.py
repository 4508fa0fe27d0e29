"""`orchestrator mcp`, through the official client and as a bare process."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from anyio.to_thread import run_sync
from mcp import Client, StdioServerParameters

from orchestrator import Records
from tests import serving
from tests.processes import wait_for
from tests.script import call, direct, finish, plan, task

COMMAND = [sys.executable, "-m", "orchestrator", "mcp"]
NOISY = """
    import os

    from orchestrator import capability

    print("noise on import")

    @capability
    def shout() -> str:
        '''Make a noise.'''
        print("noise from print", end="")
        os.write(1, b"noise on the descriptor")
        return "shouted"
"""


@contextmanager
def submitted(**arguments):
    """Speaks the protocol itself, to see the process's own output and exit."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(COMMAND, text=True, **pipes) as process:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in fields else None

        send("initialize", id=1, params=hello)
        send("notifications/initialized")
        yield process, send("tools/call", id=2, params={"name": "submit", "arguments": arguments})["structuredContent"]


async def test_a_model_can_submit_follow_and_answer_but_not_approve(model, shop, tmp_path):
    tasks = task("t1", "analyst", "Count them"), direct("t2", "pay", to="ann"), direct("t3", "hold", until="go")
    count = call("sql", query="SELECT COUNT(*) FROM customers WHERE country = 'Spain'")
    model(plan(*tasks), goals={"Count them": [call("clarify", question="Whereabouts?"), count, finish("3 there.")]})
    serving.set_up(tmp_path)
    process = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "--files", str(shop)], env=dict(os.environ))
    async with Client(process) as client:

        async def report(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error and "private thought" not in result.model_dump_json(), result
            return result.structured_content

        async def refusal(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error
            return result.content[0].text

        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools if tool.output_schema} == {"submit", "status", "answer"} and len(tools) == 3
        begun = await report("submit", request="Count, pay and hold", wait=0.1)
        assert begun["next_steps"][-1] == "Call `status` for the result."
        (tmp_path / "go").touch()
        waiting = await report("status", run_id=begun["run_id"], wait=50)
        asked = {question["kind"]: question["id"] for question in waiting["pending"]}

        assert "Only a person" in await refusal("answer", question_id=asked["approval"], text="approved")
        assert "no run 'missing'" in await refusal("status", run_id="missing")
        assert "empty" in await refusal("submit", request=" ")
        assert "50" in await refusal("status", run_id=begun["run_id"], wait=600)
        answered = await report("answer", question_id=asked["clarification"], text="Spain")
        assert (answered["status"], serving.calls(tmp_path)) == ("waiting", [])
        assert "3 there." in answered["answer"] and answered["sources"][0]["name"] == "customers.csv"

        await run_sync(subprocess.check_output, [*COMMAND[:-1], "approve", asked["approval"]])
        assert (await report("status", run_id=begun["run_id"]))["status"] == "completed"


def test_only_protocol_reaches_standard_output_and_it_exits_with_its_input(model, write):
    model(plan(direct("t1", "shout")))
    write("noisy.py", NOISY)
    write("orchestrator.toml", 'modules = ["noisy.py"]')
    with submitted(request="Shout") as (process, report):
        out, err = process.communicate(timeout=60)
    assert (report["status"], out, process.returncode) == ("completed", "", 0)
    assert err.count("noise") == 3


def test_a_signal_lets_a_side_effect_finish(model, tmp_path):
    model(plan(direct("t1", "notify", to="ann", seconds=0.5)))
    serving.set_up(tmp_path)
    with submitted(request="Tell Ann", wait=0) as (process, report):
        wait_for(lambda: serving.calls(tmp_path))
        process.terminate()
        process.wait(60)
    assert [message.payload.status for message in Records().messages(report["run_id"], kind="observation")] == ["ok"]


def test_a_bad_folder_is_refused_at_the_start(model, cli):
    model()
    refused = cli("mcp", "--files", "absent")
    assert (refused.status, refused.out, "absent" in refused.err) == (2, "", True)
