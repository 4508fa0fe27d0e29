"""A capability's own model calls. They are journaled, budgeted and validated like an agent's."""

from collections import Counter

from pydantic import BaseModel

from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.validation import validate
from orchestrator_agents.models.reading import Reading, Unreadable, read_object
from orchestrator_agents.runtime import Runtime
from orchestrator_contracts.canonical import digest, to_text
from orchestrator_contracts.errors import OrchestratorError
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.results import Failure

INSIDE_A_CALL = "/inside/"
"""In the keys of these messages. Replay runs no capability, so it never comes to them."""


class ModelForCapability:
    def __init__(self, runtime: Runtime, place: Place) -> None:
        self._runtime = runtime
        self._place = place
        self._asked: Counter[str] = Counter()

    async def __call__(self, text: str, output: type[BaseModel] | None) -> object:
        schema = output.model_json_schema() if output else schemas.TEXT

        def prompt(card: ModelCard, squeeze: int) -> Prompt:
            definitions = schemas.Definitions()
            whole = definitions.root(schemas.finish_params(schema, schemas.TEXT, definitions))
            rule = f'Reply with one JSON object and nothing else: {{"answer": <a value that fits {to_text(schema)}>}}'
            turns = [Turn(role="system", parts=[rule]), Turn(role="user", parts=[text])]
            return Prompt(
                turns=turns, schema_name="decision", reply_schema=schemas.bounded(whole) if card.guided else whole
            )

        def read(card: ModelCard, content: str | None) -> Reading[object]:
            reading = read_object(content, ["answer"])
            if card.guided and (bound := schemas.bound_reached(reading.value["answer"])):
                raise Unreadable(f"The answer was cut at {bound}.")
            checked = validate(reading.value["answer"], schema, output, {"goal": text})
            if checked.problem:
                raise Unreadable(f"The answer is not valid: {checked.problem}.")
            return Reading(output.model_validate(checked.value) if output else checked.value, reading.repairs)

        # Keyed by its text, so that a call that is made again after a crash finds its own replies.
        name = digest([text, schema])[:12]
        self._asked[name] += 1
        place = self._place.child(f"{INSIDE_A_CALL.strip('/')}/{name}-{self._asked[name]}")
        outcome = await ask(self._runtime, place, Form(prompt, read), self._runtime.cards(place.agent))
        if isinstance(outcome, Failure):
            raise OrchestratorError(outcome.detail)
        return outcome
