"""The embedded model's own server and weights, with the chat template turned on for native tool calls."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx2

from orchestrator.project.model_roles import EMBEDDED_MODEL
from orchestrator_agents.models.embedded import weights
from orchestrator_agents.models.embedded.activity import announce
from orchestrator_agents.models.embedded.host import CHILD_DEFAULTS
from orchestrator_agents.models.embedded.server import Server


@contextmanager
def embedded() -> Iterator[httpx2.Client]:
    """A template beside this file, with the model's name, replaces the model's own."""
    os.environ.update(CHILD_DEFAULTS | dict(os.environ))  # The engine reads these as it is imported.
    import xllamacpp

    name = os.environ.get("ORCHESTRATOR_EMBEDDED_MODEL") or EMBEDDED_MODEL
    template = Path(__file__).with_name(f"{Path(name).name}.jinja")

    def with_template(params: xllamacpp.CommonParams, engine: type = xllamacpp.Server) -> xllamacpp.Server:
        params.use_jinja = True
        params.default_template_kwargs = {"enable_thinking": "false"}  # as the product has it
        if template.exists():
            params.chat_template = template.read_text()
        return engine(params)

    with patch.object(xllamacpp, "Server", with_template):
        server = Server(weights.find(name, announce), Path.cwd())
    for ending in (signal.SIGINT, signal.SIGTERM):  # The engine's own handlers would stop only its server.
        signal.signal(ending, signal.SIG_DFL)
    if not server.properties["chat_template_caps"]["supports_tool_calls"]:
        raise SystemExit(f"The chat template of {name} writes no tool calls. Put one that does in {template}.")
    server._http.base_url = server._http.base_url.join("/v1")
    yield server._http
