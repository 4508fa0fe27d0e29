"""Which of the environment's values are credentials, to be kept out of all text."""

import os
import re

from orchestrator_contracts.model import ModelSettings
from orchestrator_contracts.redaction import Secrets

_SECRET_NAME = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_LONG = 20


def add_environment(secrets: Secrets) -> None:
    for name, value in os.environ.items():
        # PRIMARY_KEY=order_id is no secret.
        if _SECRET_NAME.search(name) or (name.upper().endswith("KEY") and len(value) >= _LONG):
            add_variable(secrets, name)


def add_variable(secrets: Secrets, name: str) -> None:
    secrets.add(os.environ.get(name, ""), may_be_placeholder=True)


def add_model(secrets: Secrets, model: ModelSettings) -> None:
    add_variable(secrets, model.api_key_env)
    secrets.add_login(model.base_url or "")
