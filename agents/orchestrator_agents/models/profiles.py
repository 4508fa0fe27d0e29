"""Provider profiles, and the address that a model's settings come to."""

import re
import tomllib
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from orchestrator_contracts.base import Contract, JsonObject
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.model import ModelCard, ModelSettings

Mode = Literal["schema", "object", "prompt", "tools"]
Subset = Literal["open", "closed", "strict"]
OPENAI_KEY = "OPENAI_API_KEY"
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


class Profile(Contract):
    name: str
    base_url: str | None = None
    hosts: tuple[str, ...] = ()
    """The provider's domains. They select the profile, and need a key."""
    key_env: str | None = None
    """The variable in which the provider's own documentation keeps its key."""
    port: int | None = None
    """A port that selects the profile."""
    modes: tuple[Mode, ...] = ("schema", "object", "prompt")
    """Ways to ask for JSON, best first."""
    schemas: Subset = "open"
    """closed: no free-form objects. strict: also every value typed, and every property required."""
    unions: int = 1000
    """How many a strict schema may hold."""
    object_format: JsonObject = {"type": "json_object"}
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    extra: JsonObject = {}
    no_thinking: JsonObject = {}
    """The fields that turn thinking off. They are sent unless reasoning_effort asks for some."""
    guided: bool = False
    prompt_chars: int = 60_000
    max_tokens: int = 4096
    timeout: float = 120
    concurrency: int = 128

    def hosted_at(self, host: str) -> bool:
        return any(host == domain or host.endswith(f".{domain}") for domain in self.hosts)


@dataclass(frozen=True)
class EndpointAddress:
    url: str
    """Without credentials or a query, so that it is safe to show."""
    host: str
    port: int | None
    query: dict[str, str] = field(repr=False)
    basic_auth: str | None = field(repr=False)
    secrets: list[str] = field(repr=False)


@cache
def profiles() -> dict[str, Profile]:
    tables = tomllib.loads(files(__package__).joinpath("profiles.toml").read_text(encoding="utf-8"))
    return {name: Profile(name=name, **table) for name, table in tables.items()}


def profile_for(settings: ModelSettings) -> Profile:
    known = profiles()
    if settings.profile is not None:
        if settings.profile not in known:
            hint = suggest(settings.profile, known)
            raise InputError(f"There is no model profile '{settings.profile}'.{hint} Known: {', '.join(known)}.")
        return known[settings.profile]
    if settings.base_url is None:
        return known["openai"]
    address = parse_address(settings.base_url)
    matches = (p for p in known.values() if p.hosted_at(address.host) or (p.port and p.port == address.port))
    return next(matches, known["unknown"])


def card_for(settings: ModelSettings) -> ModelCard:
    profile = profile_for(settings)
    guided = profile.guided if settings.guided is None else settings.guided
    return ModelCard(name=settings.name, guided=guided, prompt_chars=settings.prompt_chars or profile.prompt_chars)


def address_for(settings: ModelSettings) -> EndpointAddress:
    profile = profile_for(settings)
    url = profile.base_url if settings.base_url is None else settings.base_url
    if url is None:
        raise InputError(f"The profile '{profile.name}' has no address of its own. Set base_url for {settings.name}.")
    return parse_address(url)


def key_variable(settings: ModelSettings) -> str | None:
    """The address decides whose key is sent: a profile is only a dialect, which anyone's server may speak."""
    if settings.api_key_env is not None or settings.profile == "embedded":
        return settings.api_key_env
    host = address_for(settings).host
    if owner := next((profile for profile in profiles().values() if profile.hosted_at(host)), None):
        return owner.key_env
    # A gateway on this machine may stand for the profile's provider. But every server speaks OpenAI's dialect.
    own = profile_for(settings).key_env
    return own if host in _THIS_MACHINE and own != OPENAI_KEY else None


def key_advice(settings: ModelSettings) -> str:
    if variable := key_variable(settings):
        return f"Check the key in {variable}."
    return f"Name its key's variable in api_key_env. {OPENAI_KEY} goes only to OpenAI and to today's OPENAI_BASE_URL."


def parse_address(url: str) -> EndpointAddress:
    # The error doesn't quote the URL: there is no telling where the password is in a malformed one.
    malformed = InputError("The model's base_url (or OPENAI_BASE_URL) must be a URL like http://127.0.0.1:8080/v1.")
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url.strip()):
        raise malformed
    login, _, place = parts.netloc.rpartition("@")
    user, _, password = unquote(login).partition(":")
    basic_auth = b64encode(f"{user}:{password}".encode()).decode() if login else None
    query = dict(parse_qsl(parts.query))
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    secrets = [secret for secret in (basic_auth, login, user, password, *query.values()) if secret]
    return EndpointAddress(f"{parts.scheme}://{place}{path}", parts.hostname, port, query, basic_auth, secrets)
