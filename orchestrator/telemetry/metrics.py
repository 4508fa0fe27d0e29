"""Prometheus metrics, counted from the messages that this process stores."""

import math
from collections.abc import Callable
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from orchestrator.journal import listing
from orchestrator.journal.database import Database
from orchestrator_contracts.calls import Observation
from orchestrator_contracts.errors import InputError, OrchestratorError
from orchestrator_contracts.messages import Message
from orchestrator_contracts.model import Reply
from orchestrator_contracts.results import ENDED, Run

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    """A watcher. Every label comes from the configuration or a fixed list, and none from a model or a request."""

    def __init__(self, database: Database, scope: listing.Scope) -> None:
        self.registry = CollectorRegistry()
        """Collecting it reads the journal, so it blocks."""
        counter = partial(Counter, namespace="orchestrator", registry=self.registry)
        gauge = partial(Gauge, namespace="orchestrator", registry=self.registry)
        histogram = partial(Histogram, namespace="orchestrator", registry=self.registry, buckets=_SECONDS)
        self._runs = counter("runs", "Runs that ended.", ["status"])
        self._model_calls = counter("model_calls", "Model calls: ok, or the kind of fault.", ["model", "status"])
        self._tokens = counter("model_tokens", "Tokens, some perhaps estimated.", ["model", "direction"])
        self._cost = counter("model_cost", "In the currency of the configured prices.", ["model"])
        self._latency = histogram("model_call_seconds", "How long model calls took.", ["model"])
        self._calls = counter("capability_calls", "Unnamed if the call was not made.", ["capability", "status"])
        for status in ENDED:
            self._runs.labels(status)  # a series that begins at 1 shows no increase
        backlog = gauge("backlog_runs", "Accepted runs that are queued or running.")
        backlog.set_function(partial(_if_reachable, lambda: listing.backlog(database, scope)))
        questions = gauge("open_questions", "Questions that wait for a person.")
        questions.set_function(partial(_if_reachable, lambda: len(listing.open_questions(database, scope))))

    def publish(self, host: str, port: int) -> str:
        """For a process with no server of its own. Returns the URL."""
        try:
            server, _ = start_http_server(port, host, self.registry)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"Can't listen on {host} port {port}: {cause}. Choose another for the metrics.") from None
        return f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"

    def __call__(self, message: Message) -> None:
        match message.payload:
            case Run(status=status):
                self._runs.labels(status).inc()
            case Reply(model=model) as reply:
                self._model_calls.labels(model, reply.error.kind if reply.error else "ok").inc()
                # A counter raises on a negative amount, and an endpoint's figures must not stop a run.
                self._tokens.labels(model, "input").inc(max(reply.input_tokens, 0))
                self._tokens.labels(model, "output").inc(max(reply.output_tokens, 0))
                self._cost.labels(model).inc(max(reply.cost or 0, 0))
                self._latency.labels(model).observe(reply.latency_ms / 1000)
            case Observation(status=outcome):
                # The engine answers a call to a name that a model made up, so that name is never a sender.
                self._calls.labels("" if message.sender in ("engine", "person") else message.sender, outcome).inc()


def _if_reachable(count: Callable[[], int]) -> float:
    """The counters matter most during an outage, so it must not fail the scrape."""
    try:
        return count()
    except OrchestratorError:
        return math.nan
