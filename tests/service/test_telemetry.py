"""Spans, in memory and at a loopback collector; and the metrics of a real server."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import ModuleType

import anyio
import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

from orchestrator import Orchestrator
from tests import processes, serving
from tests.loopback import Raw
from tests.script import call, direct, finish, plan, task

ADDING = {"Add the zebras": [call("made_up"), call("calculate", expression="7771 + 1"), finish("7772 zebras.")]}
ADD = plan(task("t1", "clerk", "Add the zebras"))
CLERK = 'specialists = ["specialists"]\n'
RUN = "invoke_workflow orchestrator"


@pytest.fixture(autouse=True)
def clerk(write, tmp_path):
    write("specialists/clerk.md", "---\ndescription: Adds and pays.\ncapabilities: [calculate, pay]\n---\nBe exact.")
    serving.set_up(tmp_path, CLERK)


@pytest.fixture
def spans(monkeypatch):
    """Returns the spans that have ended since it was last called."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The public way can be taken only once in a process.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)

    def take():
        ended = exporter.get_finished_spans()
        exporter.clear()
        return ended

    return take


@pytest.fixture
def collector(monkeypatch):
    """The service's name and the span's, for each span received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for each in ExportTraceServiceRequest.FromString(body).resource_spans:
                service = next(
                    pair.value.string_value for pair in each.resource.attributes if pair.key == "service.name"
                )
                received.extend((service, span.name) for scope in each.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")  # so that only the flush at exit sends them
        yield received
        server.shutdown()


def tree(spans):
    """Each span's name and its parent's. A child must lie within its parent."""
    by_id = {span.context.span_id: span for span in spans}
    pairs = [(span, span.parent and by_id[span.parent.span_id]) for span in spans]
    assert all(up.start_time <= span.start_time <= span.end_time <= up.end_time for span, up in pairs if up)
    return {(span.name, up and up.name) for span, up in pairs}


async def test_a_run_is_traced_under_the_hosts_span_without_its_content(spans, model, tmp_path):
    endpoint = model(ADD, goals=ADDING)
    serving.set_up(tmp_path, f'{CLERK}[models.scripted]\nprofile = "vllm"\nbase_url = "{endpoint.url}"')
    async with Orchestrator() as orchestrator:
        with trace.get_tracer("host").start_as_current_span("host"):
            run = await orchestrator.run("How many zebras?", conversation="monday")
        found = spans()
        await orchestrator.replay(run.run_id)
        await orchestrator.resume(run.run_id)
    assert spans() == ()
    assert tree(found) == {
        ("host", None),
        (RUN, "host"),
        ("chat scripted", RUN),
        ("invoke_agent clerk", RUN),
        ("chat scripted", "invoke_agent clerk"),
        ("execute_tool calculate", "invoke_agent clerk"),
    }
    chats = [span.attributes for span in found if span.name == "chat scripted"]
    assert sum(chat["gen_ai.usage.input_tokens"] for chat in chats) == run.usage.input_tokens
    expected = {"gen_ai.provider.name": "vllm", "gen_ai.request.model": "scripted", "gen_ai.conversation.id": "monday"}
    assert (expected | {"orchestrator.run.id": run.run_id}).items() <= chats[0].items()
    said = str([(dict(span.attributes), span.events, span.status.description) for span in found])
    assert [text for text in ("zebra", "7771 +", "thought") if text in said] == []


async def test_paused_continued_and_interrupted_runs_end_their_spans(spans, model, tmp_path):
    model(goals={"Settle up": [call("pay", to="ann"), finish("Paid.")]})
    async with Orchestrator() as orchestrator:
        waiting = await orchestrator.run("Pay", plan=plan(task("t1", "clerk", "Settle up")))
    assert [span.attributes.get("orchestrator.run.status") for span in spans()] == [None, None, "waiting"]

    async with Orchestrator() as another:
        await another.approve(waiting.pending[0].id)
    clerk = "invoke_agent clerk"
    assert tree(spans()) == {(RUN, None), (clerk, RUN), ("execute_tool pay", clerk), ("chat scripted", clerk)}

    with anyio.CancelScope() as scope:
        async with Orchestrator(watch=lambda message: message.kind == "call" and scope.cancel()) as orchestrator:
            await orchestrator.run("Hold", plan=plan(direct("t1", "hold", until="go")))
    (tmp_path / "go").touch()
    assert [(span.name, span.attributes["error.type"]) for span in spans()] == [(RUN, "interrupted")]


async def test_failures_have_an_error_type(spans, model):
    model(handler=lambda _: Raw(401, {"error": {"message": "No."}}))
    tasks = task("t1", "clerk", "Think"), direct("t2", "calculate", expression="1 / 0")
    async with Orchestrator() as orchestrator:
        await orchestrator.run("Fail", plan=plan(*tasks))
    assert {span.name: span.attributes["error.type"] for span in spans() if not span.status.is_ok} == {
        RUN: "failed",
        "invoke_agent clerk": "model",
        "chat scripted": "auth",
        "execute_tool calculate": "error",
    }


def test_the_command_exports_its_spans_or_says_why_not(collector, model, cli, monkeypatch):
    model(ADD, goals=ADDING)
    processes.start("run", "How many zebras?").communicate()
    assert {("orchestrator", RUN), ("orchestrator", "execute_tool calculate")} <= set(collector)

    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", ModuleType("absent"))
    ran = cli("run", "How many zebras?")
    assert (ran.status, "Install orchestrator[otel]" in ran.err) == (0, True)


def test_the_server_counts_for_auditors_and_exports_its_spans(collector, serve, model, monkeypatch):
    endpoint = model(ADD, goals=ADDING)
    monkeypatch.setenv("OTEL_SERVICE_NAME", "shop")
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "key-of-all-0123456789")
    monkeypatch.setenv("ANN", "key-of-ann-0123456789")
    server = serve(
        settings=f"""
            {CLERK}
            service.keys.ann = {{ key_env = "ANN", roles = ["submit"] }}
            models.scripted = {{ base_url = "{endpoint.url}", input_price = 1000, output_price = 0 }}
        """
    )
    ann, auditor = server.client("key-of-ann-0123456789"), server.client("key-of-all-0123456789")
    usage = ann.post("/v1/runs?wait=60", json={"request": "How many zebras?"}).json()["usage"]
    ann.post("/v1/runs?wait=60", json={"request": "Pay", "plan": plan(direct("t1", "pay", to="ann"))})
    assert [each.get("/metrics").status_code for each in (server.http, ann)] == [401, 403]

    text = auditor.get("/metrics").text
    found = {
        (name.removeprefix("orchestrator_"), *(labels[label] for label in sorted(labels))): value
        for family in text_string_to_metric_families(text)
        for name, labels, value, *_ in family.samples
    }
    expected = {
        ("runs_total", "completed"): 1,
        ("runs_total", "failed"): 0,
        ("model_calls_total", "scripted", "ok"): usage["model_calls"],
        ("model_call_seconds_count", "scripted"): usage["model_calls"],
        ("model_tokens_total", "input", "scripted"): usage["input_tokens"],
        ("model_cost_total", "scripted"): pytest.approx(usage["cost"]),
        ("capability_calls_total", "calculate", "ok"): 1,
        ("capability_calls_total", "", "error"): 1,
        ("backlog_runs",): 0,
        ("open_questions",): 1,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert "made_up" not in text

    server.process.terminate()
    server.process.wait()
    assert collector.count(("shop", RUN)) == 2
