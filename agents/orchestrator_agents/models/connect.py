"""Makes a client from a model's settings."""

from pathlib import Path

from orchestrator_agents.models.cache import CachedModel
from orchestrator_agents.models.embedded.client import EmbeddedModel
from orchestrator_agents.models.endpoint import EndpointModel
from orchestrator_agents.models.model import Model
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import ModelSettings


def connect(settings: ModelSettings, *, cache_dir: Path, cache_replies: bool = False) -> Model:
    """Checks the settings. Nothing is loaded or contacted until the model is prepared or asked."""
    if not settings.name.strip():
        raise InputError("A model's name is empty. Give the name that its endpoint or the hub knows it by.")
    model: Model = EmbeddedModel(settings) if settings.profile == "embedded" else EndpointModel(settings)
    return CachedModel(model, settings, cache_dir / "replies") if cache_replies else model
