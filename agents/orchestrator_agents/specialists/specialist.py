"""Specialists as users write them: a Python object, or a Markdown file that holds the same fields."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, SchemaError
from pydantic import BaseModel, PydanticUserError, ValidationError

from orchestrator_capabilities.functions import marked
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.base import explain
from orchestrator_contracts.canonical import one_line, plain
from orchestrator_contracts.decision import CONTROL_ACTIONS
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.selection import Example, SpecialistCard, TaskLimits

BUILT_IN_SPECIALISTS = Path(__file__).with_name("built_in")
_RUNTIME_NAMES = ("user", "person", "engine", "planner", "classifier", "model", "aggregator", "default")


@dataclass(frozen=True)
class Specialist:
    name: str
    _: KW_ONLY
    description: str
    capabilities: Sequence[str | Callable[..., Any]] = ()
    """Names, globs, or functions marked with `@capability`. It can call nothing else."""
    instructions: str = ""
    examples: Sequence[Mapping[str, Any]] = ()
    """Each has a `goal`, and either `calls` (each an `action` and its `params`) or an `answer`."""
    model: str | Sequence[str] = ()
    """A configured model's name, or several, each the fallback of the one before."""
    limits: Mapping[str, int] = field(default_factory=dict)
    """Its own `task_steps`, `reasks` or `shown`."""
    output: type[BaseModel] | Mapping[str, Any] | None = None
    """What its results must satisfy: a Pydantic model or a JSON Schema."""
    quotes: bool = False


@dataclass(frozen=True)
class Definition:
    """A specialist, and the file's text if it came from one, so that a mistake can be pointed at."""

    specialist: Specialist
    path: Path | None = None
    text: str = ""

    def card(self, capabilities: Registry, models: Collection[str]) -> SpecialistCard:
        """The checked form that agents and the journal use."""
        card = self.typed()
        if card.name in _RUNTIME_NAMES:
            raise self._mistake("", f"the name '{card.name}' belongs to the runtime. Choose another.")
        allowed = [*capabilities.allowance(card.capabilities), *CONTROL_ACTIONS]
        for pattern in card.capabilities:
            if not capabilities.allowance([pattern]):
                raise self._mistake(pattern, f"no capability matches '{pattern}'.{suggest(pattern, capabilities)}")
        for action in (call.action for example in card.examples for call in example.calls):
            if action not in allowed:
                raise self._mistake(action, f"an example calls '{action}', which it may not.{suggest(action, allowed)}")
        for name in card.model:
            if name not in models:
                raise self._mistake(name, f"there is no [models.{name}] in the configuration.{suggest(name, models)}")
        return card

    def typed(self) -> SpecialistCard:
        data = {each.name: getattr(self.specialist, each.name) for each in fields(Specialist)}
        for name in ("capabilities", "model"):
            data[name] = data[name].replace(",", " ").split() if isinstance(data[name], str) else data[name]
        if isinstance(data["capabilities"], Sequence):
            data["capabilities"] = [found.manual.name if (found := marked(c)) else c for c in data["capabilities"]]
        data["examples"] = plain(data["examples"])  # YAML reads 2026-03-15 as a date
        try:
            if isinstance(data["output"], type) and issubclass(data["output"], BaseModel):
                data["output"] = data["output"].model_json_schema()
            card = SpecialistCard.model_validate(data)
            Draft202012Validator.check_schema(card.output or {})
        except ValidationError as error:
            key = next(part for part in reversed(error.errors()[0]["loc"]) if isinstance(part, str))
            known = [*TaskLimits.model_fields, *Example.model_fields]
            hint = "" if key in known else suggest(key, known)
            raise self._mistake(f"{key}:", f"{explain(error)[0]}.{hint}") from None
        except PydanticUserError as error:
            raise self._mistake("output:", f"output has no JSON Schema: {error.message.splitlines()[0]}") from None
        except SchemaError as error:
            raise self._mistake("output:", f"output is not a JSON Schema: {one_line(error.message)}.") from None
        return card

    def _mistake(self, near: str, problem: str) -> InputError:
        if self.path:
            return _mistake_in(self.path, self.text, near, problem)
        return InputError(f"Specialist '{self.specialist.name}': {problem}")


def read_specialist(path: Path, outputs: Mapping[str, type[BaseModel]]) -> Definition:
    """NAME.md: YAML front matter, then instructions. Its `output` may name one of these Pydantic models."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} can't be read as UTF-8 text: {one_line(str(error))}") from None
    front, instructions = _front_matter(path, text)
    known = [each.name for each in fields(Specialist)]
    for key in front:
        if key not in known:
            raise _mistake_in(path, text, f"{key}:", f"there is no field '{key}'.{suggest(key, known)}")
    if "description" not in front:
        raise _mistake_in(path, text, "", "add a `description:` line that says what it is for.")
    if isinstance(name := front.get("output"), str):
        if name not in outputs:
            problem = f"no module defines a Pydantic model '{name}'.{suggest(name, outputs)}"
            raise _mistake_in(path, text, "output:", problem)
        front["output"] = outputs[name]
    written: dict[str, Any] = {"name": path.stem, "instructions": instructions} | front
    return Definition(Specialist(**written), path, text)


def is_built_in(card: SpecialistCard) -> bool:
    """False for a user's specialist that has taken a built-in one's name. A task may have given it an output."""
    return card.model_copy(update={"output": None}) in _built_in_cards()


@cache
def _built_in_cards() -> list[SpecialistCard]:
    return [read_specialist(path, {}).typed() for path in BUILT_IN_SPECIALISTS.glob("*.md")]


def _front_matter(path: Path, text: str) -> tuple[dict[str, Any], str]:
    opening, *parts = f"\n{text}".split("\n---", 2)
    try:
        front = yaml.safe_load(parts[0]) if len(parts) == 2 and not opening.strip() else None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = opening.count("\n") + 1 + (mark.line if mark else 0)
        problem = one_line(getattr(error, "problem", None) or str(error))
        raise InputError(
            f"{path}, line {line}: {problem}. Put text that holds ': ' or starts with * in quotes."
        ) from None
    if not isinstance(front, dict):
        raise _mistake_in(path, text, "", "begin with `description:` and `capabilities:` between two lines of ---.")
    return {str(key).lower(): value for key, value in front.items() if value is not None}, parts[1].strip()


def _mistake_in(path: Path, text: str, near: str, problem: str) -> InputError:
    lines = enumerate(text.lower().splitlines(), 1)
    holding = [n for n, line in lines if near.lower() in line and (near.endswith(":") or "description:" not in line)]
    return InputError(f"{path}, line {holding[0] if holding else 1}: {problem}")
