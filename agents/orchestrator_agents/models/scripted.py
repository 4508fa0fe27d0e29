"""A model that says what a test tells it to."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator_agents.models.model import Model
from orchestrator_contracts.model import Fault, ModelCard, Prompt, Reply


class ScriptedModel(Model):
    """For testing your own specialists: pass it as `model`. It replies by place, so concurrency doesn't disturb it.

    `plans` has a reply for each time that the planner is asked anew. `goals` maps words of a task's goal to a reply for
    each step. The last reply repeats. A reply is an object or raw text; a function of the prompt's text; or a tuple of
    replies for successive tries.
    """

    def __init__(
        self,
        plans: Sequence[Any] = (),
        goals: Mapping[str, Sequence[Any]] | None = None,
        categories: Sequence[str] = (),
    ) -> None:
        self.card = ModelCard(name="scripted")
        self.prompts: list[str] = []
        """The text of each prompt, in order."""
        self._plans = plans
        self._goals = goals or {}
        self._categories = list(categories)
        self._tries: Counter[tuple[str, int]] = Counter()

    async def complete(self, prompt: Prompt) -> Reply:
        reply = self._reply(prompt.schema_name, "\n".join(turn.text for turn in prompt.turns))
        if reply is None:
            return Reply(model="scripted", error=Fault(kind="rejected", detail="The script has no reply for this."))
        return Reply(model="scripted", content=reply if isinstance(reply, str) else json.dumps(reply))

    def _reply(self, schema_name: str, text: str) -> Any:
        self.prompts.append(text)
        if schema_name == "classification":
            return {"categories": self._categories}
        if schema_name == "plan":
            turn = ("A first plan did not complete" in text) + text.count("You asked the user")
            return self._pick(self._plans, turn, "", text)
        goal = re.split(r"\n\n(?:Step |Steps left|This is the last step)", text.partition("\nGoal: ")[2] or text)[0]
        words = max((words for words in self._goals if words in goal), key=len, default="")
        steps = [int(number) for number in re.findall(r"^Step (\d+)$", text, re.MULTILINE)]
        return self._pick(self._goals.get(words, ()), max(steps, default=0), words, text)

    def _pick(self, replies: Sequence[Any], index: int, name: str, text: str) -> Any:
        reply = replies[min(index, len(replies) - 1)] if replies else None
        if isinstance(reply, tuple):
            self._tries[name, index] += 1
            reply = reply[min(self._tries[name, index], len(reply)) - 1]
        return reply(text) if callable(reply) else reply
