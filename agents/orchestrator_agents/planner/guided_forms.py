"""The short forms in which a small model writes a task, and what they mean in a plan."""

from orchestrator_agents.asking import schemas
from orchestrator_agents.planner.assigner import KINDS
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json, JsonObject, Schema
from orchestrator_contracts.references import escaped

MAX_TASKS = 12
_TRUE: Schema = {"type": "boolean", "const": True}


def schema(goal: Schema) -> Schema:
    """A condition is in words. Asked for a comparison here, the model names a task that has no number."""
    number = {"type": "integer", "minimum": 1, "maximum": MAX_TASKS}
    rest = {"goal": goal, "needs": schemas.list_of(number, maxItems=MAX_TASKS), "kind": schemas.one_of(KINDS)}
    starts: list[dict[str, Schema]] = [{}, {"if": goal}, {"else": _TRUE}, {"each": number}]
    forms = [schemas.closed(id=number, **start, **rest) for start in starts]
    return schemas.closed(tasks=schemas.list_of({"anyOf": forms}, minItems=1, maxItems=MAX_TASKS))


def in_full(reply: JsonObject, request: str) -> tuple[JsonObject, dict[str, str]]:
    """Its tasks in the form that every plan has, and the kinds of those that are yet to be assigned."""
    if not isinstance(entries := reply.get("tasks"), list):
        return reply, {}
    writer = _Writer(request)
    for entry in entries:
        writer.add(entry)
    return reply | {"tasks": writer.tasks}, writer.kinds


class _Writer:
    def __init__(self, request: str) -> None:
        self._asked = set(terms(request))
        self.tasks: list[Json] = []
        self.kinds: dict[str, str] = {}
        self._by_id: dict[str, JsonObject] = {}
        self._tested: list[str] = []
        """The conditions that an `else` would be the opposite of."""
        self._after_else = False

    def add(self, entry: Json) -> None:
        if not isinstance(entry, dict) or entry.keys() & {"agent", "action"}:
            self.tasks.append(entry)
            return
        when, needs = self._condition(entry), entry.get("needs")
        if isinstance(needs, list):  # but not one of the other branch, which would keep this one from ever running
            needs = [n for n in map(_name, needs) if not when or self._by_id.get(str(n), {}).get("when", when) == when]
        task = self._task(_name(entry.get("id")), entry.get("goal"), str(entry.get("kind")))
        task |= {"needs": needs} | ({"when": when} if when else {})
        if (listed := entry.get("each")) and self.kinds.get(str(_name(listed))) != "act":  # a deed gives no list
            task["for_each"] = f"${{{_name(listed)}}}"
            # The answer's rows name their items, so the list need not be shown too.
            self._by_id.get(str(_name(listed)), {}).update(output=schemas.LIST, asked="")

    def _task(self, name: Json, goal: Json, kind: str) -> JsonObject:
        self.kinds[str(name)] = kind = kind if kind in KINDS else "data"
        task: JsonObject = {"id": name, "agent": KINDS[kind], "goal": escaped(goal) if isinstance(goal, str) else goal}
        self.tasks.append(task)
        self._by_id[str(name)] = task
        return task

    def _condition(self, entry: JsonObject) -> str | None:
        """Code writes what `else` means, so that the branches can neither overlap nor leave a case out."""
        if entry.get("else"):
            self._after_else = True
            return f"not ({' or '.join(self._tested)})"
        if not isinstance(words := entry.get("if"), str):
            return None
        # A task that only checks the condition becomes its test, unless it is another's test, or a list.
        earlier = (task for name, task in self._by_id.items() if self.kinds[name] == "data" and "when" not in task)
        free = (task for task in earlier if "output" not in task or task["goal"] == escaped(words))
        test = next((task for task in free if self._only_checks(str(task["goal"]), words)), None)
        test = test or self._task(f"{_name(entry.get('id'))}_if", words, "data")
        test.update(goal=escaped(words), output=schemas.BOOLEAN)
        when = f"${{{test['id']}}}"
        self._tested = [when] if self._after_else else list(dict.fromkeys([*self._tested, when]))
        self._after_else = False
        return when

    def _only_checks(self, goal: str, condition: str) -> bool:
        """If the rest of its words are the request's too, it is a question of the user's, and must be answered."""
        rest = set(terms(goal)) - set(terms(condition))
        return set() < set(terms(condition)) <= set(terms(goal)) and not (rest and rest <= self._asked)


def _name(number: Json) -> Json:
    return f"t{number}" if isinstance(number, int) else number
