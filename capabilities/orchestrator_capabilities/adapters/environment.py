"""`${VAR}` in an adapter's settings: filled from the environment, and hidden again in whatever is shown."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from orchestrator_capabilities.adapters.settings import AdapterSettings
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_EXPANDED = {"url", "base_url", "document", "headers", "env", "args"}
_SHORTEST_SECRET = 4
_SHORTEST_IN_DATA = 8
_NO_SECRET = re.compile(r"(^|_)(DIR|PATH|REPO|HOST|PORT|PROJECT|REGION|USER|NAME|HOME)$", re.IGNORECASE)


class Environment:
    def __init__(self, tables: Iterable[AdapterSettings]) -> None:
        names = (name for table in tables for name in _VARIABLE.findall(table.model_dump_json(include=_EXPANDED)))
        self.values = {name: value for name in names if (value := os.environ.get(name, "").strip())}
        self.secrets = {name: value for name, value in self.values.items() if not _NO_SECRET.search(name)}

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

    def hide(self, text: str, shortest: int = _SHORTEST_SECRET) -> str:
        for name, value in sorted(self.secrets.items(), key=lambda item: -len(item[1])):
            if len(value) >= shortest:
                for spelling in (value, quote(value), quote(value, safe=""), to_text(value)[1:-1]):
                    text = text.replace(spelling, f"${{{name}}}")
        return text

    def hide_in_data(self, text: str) -> str:
        """A reply may echo its request, as paging links do. Short values are spared, being ordinary data too."""
        return self.hide(text, _SHORTEST_IN_DATA)


def fits_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
