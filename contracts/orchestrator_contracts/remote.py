"""A remote agent's task, as the journal has it."""

from orchestrator_contracts.base import Contract, Json, JsonObject


class Progress(Contract):
    address: str
    """A digest of the agent's URL. The task is looked for nowhere else."""
    task: str = ""
    context: str = ""
    state: str
    """As A2A names it, such as `working` or `input_required`."""
    time: str = ""
    message: str = ""
    """The id of what it `said`."""
    said: str = ""
    result: Json = None

    @property
    def has_ended(self) -> bool:
        return self.state in ("completed", "failed", "canceled", "rejected")

    def handle(self) -> JsonObject:
        return self.model_dump(exclude={"said", "result"})

    def differs_from(self, earlier: "Progress") -> bool:
        """An agent that has just been answered may show the old state for a while, with or without its question."""
        return (self.state, self.time) != (earlier.state, earlier.time) or self.message not in ("", earlier.message)
