"""What the engine asks of any model client."""

from typing import Protocol

from orchestrator_contracts.model import ModelCard, Prompt, Reply


class Model(Protocol):
    card: ModelCard

    async def prepare(self) -> None:
        """Do slow one-off work, such as a download, outside any budget. A failure shows in the next reply."""

    async def complete(self, prompt: Prompt) -> Reply:
        """Ask, with retries. A failure is a reply with an error, never an exception. Safe to cancel."""

    async def aclose(self) -> None: ...
