"""The [webhooks.NAME] tables of orchestrator.toml, which alone say where a webhook goes."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator
from standardwebhooks import Webhook

from orchestrator_capabilities.credentials import declare
from orchestrator_contracts.base import Contract
from orchestrator_contracts.errors import InputError

_SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2,3}={0,2})?")


class WebhookSettings(Contract):
    url: str = ""
    url_env: str = ""
    secret_env: str
    events: list[Literal["question.opened", "run.ended"]] = Field(["question.opened", "run.ended"], min_length=1)

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("give either url or url_env")
        return self

    def resolve(self, name: str) -> tuple[str, Webhook]:
        """Its address and its signer. An error quotes no value, since any may be a credential."""
        from orchestrator_capabilities.adapters.fetching import origin  # httpx is slow to load

        try:
            origin(url := self.url or declare(self.url_env))
        except (InputError, ValueError):
            where = "url" if self.url else "the variable that url_env names"
            raise InputError(f"webhooks.{name}: set {where} to a URL that begins with http:// or https://.") from None
        if not _SECRET.fullmatch(secret := declare(self.secret_env)):
            raise InputError(
                f"webhooks.{name}: set the variable that secret_env names to whsec_ and 24 or more random bytes in "
                'base64. This makes one: echo "whsec_$(openssl rand -base64 32)"'
            )
        return url, Webhook(secret)
