"""`${VAR}` in an adapter's settings: filled from the environment, and hidden again in whatever is shown."""

import os
import re
from collections.abc import Iterable

from orchestrator_capabilities.adapters.settings import AdapterSettings
from orchestrator_capabilities.credentials import declare
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.redaction import Secrets

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_EXPANDED = {"url", "base_url", "document", "headers", "env", "args"}
_SHORTEST_SECRET = 4
_NO_SECRET = re.compile(r"(^|_)(DIR|PATH|REPO|HOST|PORT|PROJECT|REGION|USER|NAME|HOME)$", re.IGNORECASE)


class Environment:
    def __init__(self, tables: Iterable[AdapterSettings]) -> None:
        names = (name for table in tables for name in _VARIABLE.findall(table.model_dump_json(include=_EXPANDED)))
        self.values = {name: value for name in names if (value := os.environ.get(name, "").strip())}
        self.hidden = {name: value for name, value in self.values.items() if not _NO_SECRET.search(name)}
        self.secrets = Secrets()
        for name, value in self.hidden.items():
            if len(value) >= _SHORTEST_SECRET:
                self.secrets.add(declare(name), f"${{{name}}}")

    def expand(self, setting: str) -> str:
        """Only for the user's own settings: a document or a model must never get to name a variable."""
        for name in _VARIABLE.findall(setting):
            if name not in self.values:
                raise InputError(f"the environment variable {name} is not set. Set it, and try again.")
        return _VARIABLE.sub(lambda match: self.values[match[1]], setting)

    def headers(self, settings: AdapterSettings) -> dict[str, str]:
        headers = {name: self.expand(value).strip() for name, value in settings.headers.items()}
        for name, value in headers.items():
            if not fits_header(name + value):
                raise InputError(f"the header {name} must be one line of ASCII text.")
        return headers


def fits_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
