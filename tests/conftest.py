import gc
import json
import os
import signal
import ssl
import sys
import textwrap
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from orchestrator.cli import main
from orchestrator_capabilities.tables import loading
from tests import forking, servers, serving
from tests.loopback import Loopback
from tests.script import Script

TESTS = Path(__file__).parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def settings_in_environment():
    return [name for name in os.environ if name.startswith(("ORCHESTRATOR_", "OPENAI_", "TEMPORAL_", "OTEL_"))]


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="Keep journals in PostgreSQL, and run tests/cluster.")


def pytest_ignore_collect(collection_path, config):
    return (collection_path == TESTS / "cluster" and not config.getoption("cluster")) or None


def pytest_collection_finish():
    # Otherwise the collector goes over every loaded module again and again.
    gc.freeze()


def pytest_sessionstart(session):
    for name in settings_in_environment():
        del os.environ[name]
    # Every HTTP client parses a whole file of certificates, but reads a folder of them only when it needs one.
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ.setdefault("SSL_CERT_DIR", ssl.get_default_verify_paths().openssl_capath)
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
    for name in settings_in_environment():
        monkeypatch.delenv(name)
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", journal_url)
    monkeypatch.setenv("ORCHESTRATOR_CACHE_DIR", str(tmp_path / ".state/cache"))
    monkeypatch.setenv("ORCHESTRATOR_EMBEDDING_MODEL", "none")
    monkeypatch.setenv("ORCHESTRATOR_SIGNING_DIR", str(tmp_path / ".state/signing"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / ".state/hub"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(scope="session")
def forking_parent(request):
    more = forking.PRELOADED_FOR_CLUSTER if request.config.getoption("cluster") else []
    with forking.Parent(forking.PRELOADED + more) as parent:
        yield parent


@pytest.fixture(autouse=True)
def forked_hosts(request, forking_parent):
    serving.Host.parent = None if request.node.get_closest_marker("cold") else forking_parent


@pytest.fixture(scope="session")
def loaded_tables():
    return {}


@pytest.fixture(autouse=True)
def tables_loaded_once(request, monkeypatch, loaded_tables):
    """Many tests read the same CSV files, and each takes 0.3 s to load. The tests of loading always load."""
    build = loading._build

    def build_once(file, scratch):
        if file.suffix != ".csv":
            return build(file, scratch)
        key = file.path.name, file.path.read_bytes()
        if key not in loaded_tables:
            loaded_tables[key] = build(file, scratch).read_bytes()
        (scratch / "copy").write_bytes(loaded_tables[key])
        return scratch / "copy"

    if not (request.path.is_relative_to(TESTS / "capabilities") or request.node.get_closest_marker("cold")):
        monkeypatch.setattr(loading, "_build", build_once)


@pytest.fixture
def shop():
    return TESTS.parent / "examples/shop"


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
