from contextlib import ExitStack

import pytest

from tests import servers, serving


@pytest.fixture
def temporal(monkeypatch, isolated):
    with servers.Temporal() as server:
        monkeypatch.setenv("ORCHESTRATOR_TEMPORAL_ADDRESS", server.address)
        monkeypatch.setenv("TEMPORAL_NAMESPACE", server.NAMESPACE)
        yield server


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
