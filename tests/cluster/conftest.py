from contextlib import ExitStack

import pytest

from tests import servers, serving


@pytest.fixture(scope="session")
def shared_temporal():
    with servers.Temporal() as server:
        yield server


@pytest.fixture
def temporal(shared_temporal, monkeypatch, isolated, tmp_path):
    """Each test has a task queue of its own."""
    if shared_temporal.process.poll() is not None:  # a test failed while it had it down
        shared_temporal.start()
    shared_temporal.queue = tmp_path.name
    monkeypatch.setenv("ORCHESTRATOR_TEMPORAL_ADDRESS", shared_temporal.address)
    monkeypatch.setenv("ORCHESTRATOR_TEMPORAL_TASK_QUEUE", shared_temporal.queue)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", shared_temporal.NAMESPACE)
    return shared_temporal


@pytest.fixture
def workers(temporal, tmp_path):
    """Starts workers over the project in tests/serving.py, each with a cache of its own, as on other machines."""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:

        def start(count, *arguments):
            started = []
            for _ in range(count):
                patch.setenv("ORCHESTRATOR_CACHE_DIR", str(tmp_path / f".state/{id(started)}-{len(started)}"))
                started.append(stack.enter_context(serving.Worker(tmp_path, *arguments)))
            for worker in started:
                worker.started()
            return started

        yield start
