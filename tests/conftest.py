import json
import os
import signal
import sys
import textwrap
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from orchestrator.cli import main
from tests import servers, serving
from tests.loopback import Loopback
from tests.script import Script

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="Keep journals in PostgreSQL, and run tests/cluster.")


def pytest_ignore_collect(collection_path, config):
    return (collection_path == Path(__file__).with_name("cluster") and not config.getoption("cluster")) or None


def pytest_sessionstart(session):
    # A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if session.config.getoption("cluster") and (advice := servers.missing()):
        pytest.exit(advice, 2)


@pytest.fixture(scope="session")
def postgres(request):
    """None unless the tests run with --cluster."""
    with servers.Postgres() if request.config.getoption("cluster") else nullcontext() as server:
        yield server


@pytest.fixture
def journal_url(request, postgres, tmp_path):
    if postgres and not request.node.get_closest_marker("sqlite"):
        with postgres.database() as url:
            yield url
    else:
        yield f"sqlite:///{tmp_path}/.state/journal.db"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, journal_url):
    """Each test gets its own journal, cache and working directory, and can't download a model."""
    for name in list(os.environ):
        if name.startswith(("ORCHESTRATOR_", "OPENAI_", "TEMPORAL_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", journal_url)
    monkeypatch.setenv("ORCHESTRATOR_CACHE_DIR", str(tmp_path / ".state/cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / ".state/hub"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def shop():
    return Path(__file__).parent.parent / "examples/shop"


@pytest.fixture
def model(monkeypatch):
    """Starts a scripted endpoint and names it in the environment, for this process and its children."""
    with ExitStack() as stack:

        def start(*plans, goals=None, categories=(), handler=None):
            endpoint = stack.enter_context(Loopback(handler or Script(plans, goals, categories)))
            monkeypatch.setenv("ORCHESTRATOR_MODEL", "scripted")
            monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
            return endpoint

        yield start


@pytest.fixture
def serve(tmp_path):
    """Starts `orchestrator serve` over the project in tests/serving.py. Name a model first."""
    with ExitStack() as stack:

        def start(*arguments, settings=""):
            serving.set_up(tmp_path, settings)
            return stack.enter_context(serving.Server(tmp_path, *arguments))

        yield start


@pytest.fixture
def guided_model(model, write):
    """`model`, with the help for small models turned on."""
    write("orchestrator.toml", "[models.scripted]\nguided = true")
    return model


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(content) if isinstance(content, str) else json.dumps(content))
        return path

    return write


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process. tests/processes.py runs it in others."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["orchestrator", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err, json=lambda: json.loads(out))

    return run
