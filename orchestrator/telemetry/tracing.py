"""OpenTelemetry spans under the GenAI conventions, made from stored messages. They hold no text, params or results."""

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer

from orchestrator.display.terminal import warn
from orchestrator.journal.store import Store
from orchestrator.journal.writer import Watcher
from orchestrator_agents.models.profiles import profile_for
from orchestrator_contracts.calls import Observation
from orchestrator_contracts.errors import OrchestratorError
from orchestrator_contracts.messages import Message
from orchestrator_contracts.model import Reply
from orchestrator_contracts.people import Answer
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import Pause, Run, TaskResult
from orchestrator_contracts.selection import Assignment

_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini"}
"""Where the conventions' name is not the profile's."""
_NAMED_BY = {
    "invoke_workflow": "gen_ai.workflow.name",
    "invoke_agent": "gen_ai.agent.name",
    "chat": "gen_ai.request.model",
    "execute_tool": "gen_ai.tool.name",
}


@asynccontextmanager
async def traced(store: Store, run_id: str) -> AsyncIterator[list[Watcher]]:
    """The watchers for one stretch of driving a run. However it stops, its spans end and nothing is kept."""
    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        yield []
        return
    spans = _Spans(provider.get_tracer("orchestrator"), run_id)
    with suppress(OrchestratorError):  # the driver reports what is wrong with the run
        if request := await store.in_thread(store.request, run_id):
            spans.describe(request)
    try:
        yield [spans.watch]
    finally:
        spans.close()


class _Spans:
    def __init__(self, tracer: Tracer, run_id: str) -> None:
        self._tracer = tracer
        self._began = time.time_ns()
        self._caller = trace.get_current_span()
        self._common = {"orchestrator.run.id": run_id}
        self._providers: dict[str, str] = {}
        self._run: Span | None = None
        self._tasks: dict[str | None, Span] = {}
        self._status = "interrupted"

    def describe(self, request: Request) -> None:
        if request.conversation:
            self._common["gen_ai.conversation.id"] = request.conversation
        self._providers = {each.name: profile_for(each).name for chain in request.models.values() for each in chain}

    def watch(self, message: Message) -> None:
        payload, task = message.payload, message.task
        end = int(message.time.timestamp() * 1e9)
        start = end - int(getattr(payload, "latency_ms", 0) * 1e6)
        # Begun only now, so that asking for a run that has ended leaves no span.
        self._run = self._run or self._start("invoke_workflow", "orchestrator", self._caller, self._began)
        # A continued task was assigned long ago, so whatever first reaches its specialist begins its span.
        for_agent = isinstance(payload, Assignment | Answer | Reply | Observation)
        if for_agent and task and task not in self._tasks and message.recipient not in ("engine", "classifier"):
            self._tasks[task] = self._start("invoke_agent", message.recipient, self._run, start, task)
        parent = self._tasks.get(task, self._run)
        match payload:
            case Reply():
                span = self._start("chat", payload.model, parent, start, task)
                self._describe_reply(span, payload)
                _end(span, payload.error.kind if payload.error else None, end)
            case Observation(status=status) if message.sender not in ("engine", "person"):
                span = self._start("execute_tool", message.sender, parent, start, task)
                span.set_attribute("gen_ai.tool.call.id", message.key)
                _end(span, None if status == "ok" else status, end)
            case TaskResult() if task in self._tasks:
                _end(self._tasks.pop(task), payload.cause if payload.status == "failed" else None, end)
        if isinstance(payload, Run | Pause):
            self._status = payload.status if isinstance(payload, Run) else "waiting"

    def close(self) -> None:
        for span in self._tasks.values():
            span.end()
        if self._run:
            self._run.set_attribute("orchestrator.run.status", self._status)
            _end(self._run, self._status if self._status in ("failed", "interrupted") else None, None)

    def _start(self, operation: str, name: str, parent: Span, start: int, task: str | None = None) -> Span:
        attributes = {**self._common, "gen_ai.operation.name": operation, _NAMED_BY[operation]: name}
        return self._tracer.start_span(
            f"{operation} {name}",
            trace.set_span_in_context(parent),
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            attributes | ({"orchestrator.task.id": task} if task else {}),
            start_time=start,
        )

    def _describe_reply(self, span: Span, reply: Reply) -> None:
        profile = self._providers.get(reply.model, "unknown")
        span.set_attribute("gen_ai.provider.name", _PROVIDERS.get(profile, profile))
        span.set_attribute("gen_ai.usage.input_tokens", reply.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", reply.output_tokens)
        if reply.finish_reason:
            span.set_attribute("gen_ai.response.finish_reasons", [reply.finish_reason])


def _end(span: Span, error: str | None, end: int | None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end(end)


def export_spans() -> None:
    """For the commands: send spans to the collector that the environment names, and flush them at exit."""

    def setting(name: str) -> str | None:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")

    wanted = setting("ENDPOINT") and os.environ.get("OTEL_TRACES_EXPORTER") != "none"
    if not (wanted and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)):
        return
    if setting("PROTOCOL") not in (None, "http/protobuf"):
        warn("No traces are sent: OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, with the collector's HTTP port.")
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        warn("No traces are sent: an OTLP endpoint is set, but the extra is missing. Install orchestrator[otel].")
        return
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "orchestrator"}))
    provider = TracerProvider(resource=resource, shutdown_on_exit=True)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
