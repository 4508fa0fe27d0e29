"""What goes wrong in the child process."""

ANOTHER_MODEL = (
    "Name another model in ORCHESTRATOR_EMBEDDED_MODEL (a hub model, a folder or a .gguf file), "
    "or an endpoint's in ORCHESTRATOR_MODEL and OPENAI_BASE_URL."
)


class LoadError(Exception):
    """Says what to do about it."""


class EngineError(Exception):
    """The engine's own words for a request that failed."""


class Cancelled(Exception):
    """The parent no longer wants the reply."""
