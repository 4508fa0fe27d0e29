import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test gets its own journal, cache and working directory, and can't download a model."""
    for name in list(os.environ):
        if name.startswith(("ORCHESTRATOR_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", f"sqlite:///{tmp_path}/.state/journal.db")
    monkeypatch.setenv("ORCHESTRATOR_CACHE_DIR", str(tmp_path / ".state/cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / ".state/hub"))
    monkeypatch.chdir(tmp_path)
