import socket

import pytest

from orchestrator_agents.models import endpoint


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_DELAY", 0.001)


@pytest.fixture
def closed_port():
    """Bound but not listening, so that nothing else can be there."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
