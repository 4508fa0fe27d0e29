import socket

import pytest

from orchestrator_agents.models import endpoint
from tests.agents.models import tiny
from tests.agents.models.embedding import stop_children


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_DELAY", 0.001)


@pytest.fixture
def folder(tmp_path):
    """The tiny model. Any engine that the test starts is stopped after it."""
    yield tiny.build(tmp_path / "model")
    stop_children()


@pytest.fixture
def closed_port():
    """Bound but not listening, so that nothing else can be there."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
