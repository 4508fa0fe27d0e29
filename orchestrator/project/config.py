"""orchestrator.toml and the environment."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import Field, ValidationError, field_validator

from orchestrator.project.webhooks import WebhookSettings
from orchestrator_capabilities.adapters.settings import A2aSettings, HttpSettings, McpSettings, OpenApiSettings
from orchestrator_capabilities.tables.live.settings import DatabaseSettings
from orchestrator_contracts.base import Contract, explain
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.model import ModelSettings
from orchestrator_contracts.request import Limits
from orchestrator_contracts.service import KeySettings, ServiceSettings

FILE_NAME = "orchestrator.toml"
TEMPORAL_VARIABLE = "ORCHESTRATOR_TEMPORAL_ADDRESS"


def default_journal() -> Path:
    return platformdirs.user_data_path("orchestrator") / "journal.db"


def named_journal() -> str | None:
    return os.environ.get("ORCHESTRATOR_DATABASE_URL") or None


def default_journal_url() -> str:
    with suppress(OSError):  # an earlier release left it open; a new one is made private
        default_journal().parent.chmod(0o700)
    return f"sqlite:///{default_journal()}"


def temporal_address() -> str:
    """Not Temporal's own variable, which may lie in the environment for another program."""
    return os.environ.get(TEMPORAL_VARIABLE, "").strip()


def read_text(path: Path, what: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"The {what} {path} can't be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from None


class Config(Contract):
    """Paths are relative to the file."""

    project: str | None = Field(default=None, min_length=1)
    """A name that its runs go by, in place of this file's path and the folder's."""
    modules: list[str] = []
    specialists: list[str] = []
    unattended: list[str] = []
    """Names or globs of the capabilities whose side effects need no approval merely because a model is small."""
    house_rules: list[str] = []
    """What the planner is told with every request."""
    shown_caller: list[str] = []
    """The caller data that models, logs and exports get, besides `tenant` and `user`."""
    output: str = "reports"
    timezone: ZoneInfo | None = None
    """Of a run's clock. Unset, the machine's."""
    models: dict[str, ModelSettings] = {}
    roles: dict[str, list[str]] = {}
    """For `default`, `planner`, `classifier` or a specialist: a model, and then its fallbacks."""
    embeddings: ModelSettings | None = None
    """For search by meaning. Unset, a model on this machine."""
    limits: Limits = Limits()
    cache_replies: bool = False
    databases: dict[Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")], DatabaseSettings] = {}
    mcp: dict[str, McpSettings] = {}
    http: dict[str, HttpSettings] = {}
    openapi: dict[str, OpenApiSettings] = {}
    a2a: dict[Annotated[str, Field(pattern=r"^[^\W_]([\w-]{0,62}[^\W_])?$")], A2aSettings] = {}
    service: ServiceSettings = ServiceSettings()
    webhooks: dict[str, WebhookSettings] = {}

    @field_validator("modules", "specialists", "house_rules", "shown_caller", "roles", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {role: cls._one_or_many(names) for role, names in value.items()}
        return [value] if isinstance(value, str) else value

    @field_validator("models", mode="before")
    @classmethod
    def _named_by_key(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: {"name": key, **table} if isinstance(table, dict) else table for key, table in value.items()}


def find_config(given: str | os.PathLike[str] | None) -> str | None:
    """Never looked for among a run's files: they are data, and may come from anyone."""
    if given is not None:
        return str(Path(given).expanduser().resolve())
    return str(Path(FILE_NAME).resolve()) if Path(FILE_NAME).is_file() else None


def read_config(path: str | Path | None) -> Config:
    if path is None:
        return Config()
    try:
        data = tomllib.loads(read_text(Path(path), "configuration"))
        config = Config.model_validate(data)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        known = [*Config.model_fields, *Limits.model_fields, *ModelSettings.model_fields]
        known += [*McpSettings.model_fields, *HttpSettings.model_fields, *OpenApiSettings.model_fields]
        known += [*ServiceSettings.model_fields, *KeySettings.model_fields, *WebhookSettings.model_fields]
        known += [field.alias or name for name, field in DatabaseSettings.model_fields.items()]
        hints = (suggest(str(e["loc"][-1]), known) for e in error.errors() if e["type"] == "extra_forbidden")
        problems = "; ".join(explain(error)).replace("Extra inputs are not permitted", "unknown setting")
        raise InputError(f"{path}: {problems}.{''.join(hints)}") from None
    for role, names in config.roles.items():
        for name in set(names) - {*config.models, "embedded"}:
            raise InputError(f"{path}: roles.{role} needs a [models.{name}] table.{suggest(name, config.models)}")
    return config
