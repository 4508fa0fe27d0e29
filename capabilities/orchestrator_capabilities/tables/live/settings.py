"""The [databases.NAME] tables of orchestrator.toml."""

from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, model_validator

from orchestrator_capabilities.credentials import declare
from orchestrator_contracts.base import Contract


class DatabaseSettings(Contract):
    url: str = Field("", repr=False)
    url_env: str = ""
    description: str = ""
    schema_name: str | None = Field(None, alias="schema")
    allow: list[str] = ["*"]
    hide: list[str] = []
    """Like `allow`, globs of the form `table` or `table.column`."""
    functions: list[str] = []
    """Those that a query may call, besides the usual ones."""
    timeout: float = Field(30, gt=0, le=86_400)

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("give either url or url_env")
        return self

    def address(self) -> str:
        return self.url or declare(self.url_env)

    def shows(self, table: str, column: str, is_view: bool) -> bool:
        """A view may repeat what is hidden, so then it must be allowed by its name."""
        allowed = [p for p in self.allow if not (is_view and self.hide) or p.lower().partition(".")[0] == table.lower()]
        return any(covers(p, table, column) for p in allowed) and not any(covers(p, table, column) for p in self.hide)


def covers(pattern: str, table: str, column: str) -> bool:
    tables, _, columns = pattern.lower().partition(".")
    return fnmatchcase(table.lower(), tables) and fnmatchcase(column.lower(), columns or "*")
