"""Plans, executes and merges multi-part requests with any model that writes JSON, and keeps the whole record."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.api import Orchestrator as Orchestrator
    from orchestrator.api import run as run
    from orchestrator.client import Client as Client
    from orchestrator.journal.chain import Tampered as Tampered
    from orchestrator.runs.records import Records as Records
    from orchestrator_agents.models.scripted import ScriptedModel as ScriptedModel
    from orchestrator_agents.specialists.specialist import Specialist as Specialist
    from orchestrator_capabilities.capability import Context as Context
    from orchestrator_capabilities.capability import Output as Output
    from orchestrator_capabilities.functions import capability as capability
    from orchestrator_contracts.calls import Source as Source
    from orchestrator_contracts.errors import CapabilityError as CapabilityError
    from orchestrator_contracts.errors import Conflict as Conflict
    from orchestrator_contracts.errors import Forbidden as Forbidden
    from orchestrator_contracts.errors import InputError as InputError
    from orchestrator_contracts.errors import NotFound as NotFound
    from orchestrator_contracts.errors import OrchestratorError as OrchestratorError
    from orchestrator_contracts.messages import Message as Message
    from orchestrator_contracts.results import Run as Run
else:
    # Loaded on first use, so that the command starts quickly.
    _HOMES = {
        "CapabilityError": "orchestrator_contracts.errors",
        "Client": "orchestrator.client",
        "Conflict": "orchestrator_contracts.errors",
        "Context": "orchestrator_capabilities.capability",
        "Forbidden": "orchestrator_contracts.errors",
        "InputError": "orchestrator_contracts.errors",
        "Message": "orchestrator_contracts.messages",
        "NotFound": "orchestrator_contracts.errors",
        "Orchestrator": "orchestrator.api",
        "OrchestratorError": "orchestrator_contracts.errors",
        "Output": "orchestrator_capabilities.capability",
        "Records": "orchestrator.runs.records",
        "Run": "orchestrator_contracts.results",
        "ScriptedModel": "orchestrator_agents.models.scripted",
        "Source": "orchestrator_contracts.calls",
        "Specialist": "orchestrator_agents.specialists.specialist",
        "Tampered": "orchestrator.journal.chain",
        "capability": "orchestrator_capabilities.functions",
        "run": "orchestrator.api",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'orchestrator' has no attribute '{name}'")
        return getattr(import_module(_HOMES[name]), name)
