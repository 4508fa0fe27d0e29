"""The errors that callers act on. Each message says what to do next."""

from collections.abc import Iterable
from difflib import get_close_matches


class OrchestratorError(Exception):
    """Something went wrong that no run can work around."""


class InputError(OrchestratorError):
    """The request, plan, configuration or an id is wrong. Nothing was changed."""


class NotFound(InputError):
    """No run or question has that id."""

    @classmethod
    def run(cls, run_id: str) -> "NotFound":
        return cls(f"There is no run '{run_id[:100]}'. `orchestrator runs` lists them.")


class Forbidden(InputError):
    """Somebody else may do it."""


class Conflict(InputError):
    """The run or question is not in a state that allows this."""


class CapabilityError(Exception):
    """Raised by a capability that refused or failed cleanly, with no side effect. The model sees the message."""


def suggest(name: str, known: Iterable[str]) -> str:
    """' Did you mean X?' for the nearest known name, or nothing."""
    nearest = get_close_matches(name, sorted(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def first_leaf(error: BaseException) -> BaseException:
    """The error itself, out of the groups that task groups wrap it in."""
    return first_leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    if any("=" not in pair for pair in given or ()):
        raise InputError(f"{option} takes NAME=VALUE, such as tenant=acme.")
    return dict(pair.split("=", 1) for pair in given or ())
