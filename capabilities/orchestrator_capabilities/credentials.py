"""Which of the environment's values are credentials, and the one way from an exception to text."""

import os
import re
import traceback
from collections.abc import Iterable, Mapping

from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import CapabilityError, OrchestratorError, first_leaf
from orchestrator_contracts.owner import NAMING_KEYS
from orchestrator_contracts.redaction import SECRET_NAME, Secrets

_NAME = re.compile(rf"{SECRET_NAME}(_?\d+)?$", re.IGNORECASE)
_LONG = 20
_SHORTEST_WORDED = 8
_SWITCHES = {"0", "1", "true", "false", "yes", "no", "on", "off"}
_declared: set[str] = set()


def declare(name: str) -> str:
    """The value of a variable that a configuration uses as a credential, whatever it is called."""
    _declared.add(name)
    return os.environ.get(name, "").strip()


def add_variable(secrets: Secrets, name: str) -> None:
    secrets.add(declare(name), may_be_placeholder=True)


def add_environment(secrets: Secrets) -> None:
    for name, value in os.environ.copy().items():
        secrets.add_within(value)
        # PRIMARY_KEY=order_id is no secret, nor is ASK_PASSWORD=no, nor the shell's PWD.
        named = _NAME.search(name) or (name.upper().endswith("KEY") and len(value) >= _LONG)
        is_folder = name.endswith("PWD") and value.startswith("/") and os.path.isdir(value)  # noqa: PTH112
        if named and value.lower() not in _SWITCHES and not is_folder:
            secrets.add(value, may_be_placeholder=True)


def hidden(text: str, *, ours: bool = False, also: Iterable[str] = ()) -> str:
    """An error's text without credentials. The environment is read now, since the code that failed may have set it."""
    secrets = Secrets()
    add_environment(secrets)
    for value in also:
        secrets.add(value)
    for name in _declared.copy():
        add_variable(secrets, name)
    return secrets.clean_error(text, ours=ours)


def describe(error: BaseException, limit: int = 300, caller: Mapping[str, str] | None = None) -> str:
    """One line on what other people's code raised. It is hidden before it is cut, or half a secret would be left.

    The caller's data goes too, but for short values in an error that was worded for others to read.
    """
    error = first_leaf(error)
    worded = isinstance(error, CapabilityError | OrchestratorError)
    private = [value for name, value in (caller or {}).items() if name not in NAMING_KEYS]
    also = [value for value in private if not worded or len(value) >= _SHORTEST_WORDED]
    return one_line(hidden(str(error) if worded else f"{type(error).__name__}: {error}", also=also), limit)


def report(error: BaseException) -> str:
    """All of an error that ended a command, a request or a drive. Only one that is not foreseen has a traceback."""
    if isinstance(error, OrchestratorError):
        return hidden(str(error), ours=True)
    return hidden("".join(traceback.format_exception(error)))
