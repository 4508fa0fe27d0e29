"""Which model has which role, and the clients that reach them."""

import os
import threading
from collections.abc import Mapping

from orchestrator.project.cache import cache_dir
from orchestrator.project.config import Config
from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.embeddings import Embeddings
from orchestrator_agents.models.model import Model
from orchestrator_agents.models.profiles import OPENAI_KEY, key_variable
from orchestrator_agents.models.scripted import ScriptedModel
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.credentials import add_variable
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.model import ModelSettings
from orchestrator_contracts.redaction import Secrets

EMBEDDED_MODEL = "ibm-granite/granite-3.3-2b-instruct"
EMBEDDING_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
_SCRIPTED = ModelSettings(name="scripted", profile="scripted")

Roles = dict[str, list[ModelSettings]]


class Models:
    """A project's models. `chosen` takes every role, whatever is configured. All but `aclose` block."""

    def __init__(self, config: Config, secrets: Secrets, chosen: str | ScriptedModel | None) -> None:
        self._config = config
        self._secrets = secrets
        self._chosen = chosen
        self._clients: dict[ModelSettings, Model] = {}
        self._lock = threading.Lock()

    def for_new_run(self, catalogue: Catalogue) -> Roles:
        if isinstance(self._chosen, ScriptedModel):
            return {"default": [_SCRIPTED]}
        own = {name: card.model for name, card in catalogue.specialists.items() if card.model}
        return models_by_role(self._config, self._chosen, own)

    def for_stored_run(self, recorded: Roles, catalogue: Catalogue, may_change: bool) -> Roles:
        """A run keeps its models, so that its data goes nowhere new. One that is named today too may have moved."""
        if not recorded or (self._chosen and may_change):
            return self.for_new_run(catalogue)
        named = sorted({*self._config.models, os.environ.get("ORCHESTRATOR_MODEL", "").strip()} - {""})
        today = [model for name in named if (model := _settings(self._config, name)).base_url or model.profile]
        return {role: [_as_of_today(model, today) for model in chain] for role, chain in recorded.items()}

    def connect(self, roles: Roles) -> dict[str, list[Model]]:
        """Refuses bad settings, and learns the credentials. Nothing is contacted yet."""
        if isinstance(self._chosen, ScriptedModel):
            return {"default": [self._chosen]}
        return {role: [self._client(settings) for settings in chain] for role, chain in roles.items()}

    def meaning(self) -> Meaning:
        """Only the configuration can send texts to an endpoint. Nothing is loaded or contacted yet."""
        named = os.environ.get("ORCHESTRATOR_EMBEDDING_MODEL", "").strip()
        if self._config.embeddings and not named:
            settings = _addressed(self._config.embeddings)
        elif named == "none" or (isinstance(self._chosen, ScriptedModel) and not named):  # A test downloads nothing.
            return Meaning()
        else:
            settings = ModelSettings(name=named or EMBEDDING_MODEL, profile="embedded")
        self._learn_secrets(settings)
        return Meaning(Embeddings(settings), cache_dir())

    def _learn_secrets(self, settings: ModelSettings) -> None:
        self._secrets.add_within(settings.base_url or "")
        add_variable(self._secrets, key_variable(settings) or "")

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    def _client(self, settings: ModelSettings) -> Model:
        with self._lock:
            if settings not in self._clients:
                self._learn_secrets(settings)
                cached = self._config.cache_replies
                self._clients[settings] = connect(settings, cache_dir=cache_dir(), cache_replies=cached)
            return self._clients[settings]


def models_by_role(config: Config, chosen: str | None = None, own: Mapping[str, list[str]] | None = None) -> Roles:
    """`own` is what specialists' definitions name. A key that merely lies in the environment chooses nothing."""
    if chosen:
        return {"default": [_settings(config, chosen)]}
    roles = {role: names for role, names in {**(own or {}), **config.roles}.items() if names}
    if named := os.environ.get("ORCHESTRATOR_MODEL", "").strip():
        roles["default"] = [named]
    roles.setdefault("default", ["embedded" if roles else next(iter(config.models), "embedded")])
    return {role: [_settings(config, name) for name in names] for role, names in roles.items()}


def _as_of_today(model: ModelSettings, today: list[ModelSettings]) -> ModelSettings:
    if model in today or model.profile == "embedded":
        return model
    namesakes = [each for each in today if each.name == model.name]
    unmoved = [each for each in namesakes if (each.base_url, each.profile) == (model.base_url, model.profile)]
    if namesakes:
        return (unmoved or namesakes)[-1]
    # A record can't say where OPENAI_API_KEY belongs: the variable holds the key to today's OPENAI_BASE_URL.
    is_todays = model.base_url and model.base_url.rstrip("/") == os.environ.get("OPENAI_BASE_URL", "").rstrip("/")
    if model.api_key_env == OPENAI_KEY and not is_todays:
        return model.model_copy(update={"api_key_env": None})
    return model


def _settings(config: Config, name: str) -> ModelSettings:
    if name == "embedded" and name not in config.models:
        return ModelSettings(name=os.environ.get("ORCHESTRATOR_EMBEDDED_MODEL") or EMBEDDED_MODEL, profile=name)
    return _addressed(config.models.get(name) or ModelSettings(name=name))


def _addressed(model: ModelSettings) -> ModelSettings:
    if model.base_url or model.profile:
        return model
    key = OPENAI_KEY if model.api_key_env is None else model.api_key_env
    return model.model_copy(update={"base_url": os.environ.get("OPENAI_BASE_URL") or None, "api_key_env": key})
