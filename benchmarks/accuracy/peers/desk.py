"""Serves a peer its model and its tools during one request, and counts what it uses."""

import math
import time
from datetime import datetime

import httpx2
from anyio.from_thread import BlockingPortal

from orchestrator import Orchestrator
from orchestrator_agents.models.profiles import profiles
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_capabilities.capability import Context, Output
from orchestrator_contracts.calls import Call, Focus
from orchestrator_contracts.canonical import plain
from orchestrator_contracts.results import Usage
from tests.loopback import Body, Raw

BUILT_IN = {
    "calculate": "",
    "search_documents": " Returns a list of passages.",
    "sql": " Returns a list of rows, each a dict by column name.",
}


class Desk:
    def __init__(self, orchestrator: Orchestrator, model: httpx2.Client, portal: BlockingPortal) -> None:
        self._catalogue = orchestrator._runner.project.workspace(orchestrator._runner.folder).catalogue
        self._model, self._portal = model, portal
        self.deadline = math.inf
        self.calls: list[Call] = []
        self._usages: list[dict] = []

    def briefing(self) -> dict:
        """All that the product knows of a folder before it sees a request."""
        catalogue = self._catalogue
        own = [name for name in catalogue.capabilities if name not in catalogue.built_in]
        manuals = [catalogue.capabilities[name].manual for name in (*own, *BUILT_IN) if name not in catalogue.idle]
        tables = catalogue.capabilities["sql"].guide(Focus(goal="", overview=True)).notes
        return {
            "tools": [
                {"name": m.name, "description": m.description + BUILT_IN.get(m.name, ""), "parameters": m.parameters}
                for m in manuals
            ],
            "tables": "" if "sql" in catalogue.idle else tables,
            "instructions": "\n".join(s.instructions for s in catalogue.specialists.values() if not is_built_in(s)),
        }

    def serve(self, body: Body) -> Raw:
        return self._call(**body) if "action" in body else self._complete(body)

    def warm(self, body: Body) -> Raw:
        """Has the engine read the peer's fixed prompt, and then ends the request."""
        self._post(body, 1, None).raise_for_status()
        return _refusal("The warm-up is over.")

    def usage(self) -> Usage:
        """The engine gives no count for a call that the time limit cut short."""
        read, written = (sum(u.get(name, 0) for u in self._usages) for name in ("prompt_tokens", "completion_tokens"))
        calls = len(self._usages)
        return Usage(model_calls=calls, input_tokens=read, output_tokens=written, total_tokens=read + written)

    def _complete(self, body: Body) -> Raw:
        self._usages.append(usage := {})
        try:
            # Hanging up stops the engine, which would otherwise slow the next request.
            response = self._post(body, profiles()["embedded"].max_tokens, max(self.deadline - time.monotonic(), 0.01))
        except httpx2.TimeoutException:
            return _refusal("Out of time.")
        usage.update(response.json().get("usage", {}))
        return Raw(response.status_code, response.content)

    def _post(self, body: Body, max_tokens: int, seconds: float | None) -> httpx2.Response:
        settings = {"temperature": 0, "samplers": ["temperature"], "max_tokens": max_tokens, "cache_prompt": True}
        parallel = {"parallel_tool_calls": True} if "tools" in body else {}  # OpenAI's default
        return self._model.post("/chat/completions", json=parallel | body | settings, timeout=seconds)

    def _call(self, action: str, params: dict) -> Raw:
        capability = self._catalogue.capabilities[action]
        try:
            params = capability.check(params)
            self.calls.append(Call(action=action, params=params))
            if capability.manual.effect != "read":  # As in the product's runs, it is proposed and never made.
                return Raw(200, {"value": "Accepted. It will be done once a person has approved it."})
            context = Context("peer", "peer", str(len(self.calls)), datetime.now().astimezone())
            result = self._portal.call(capability.invoke, params, context)
        except Exception as error:
            return Raw(200, {"error": str(error)})
        return Raw(200, {"value": plain(result.value if isinstance(result, Output) else result)})


def _refusal(message: str) -> Raw:
    """With a status that no client tries again."""
    return Raw(400, {"error": {"message": message}})
