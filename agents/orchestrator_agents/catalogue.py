"""The specialists and capabilities that a run may use."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator, SchemaError
from pydantic import ValidationError

from orchestrator_capabilities.registry import Index, Registry
from orchestrator_contracts.base import explain
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.selection import Specialist

BUILT_IN_SPECIALISTS = Path(__file__).with_name("specialists")
_RUNTIME_NAMES = ("user", "person", "engine", "planner", "classifier", "model", "aggregator", "default")


@dataclass(frozen=True)
class Catalogue:
    specialists: dict[str, Specialist]
    capabilities: Registry
    idle: frozenset[str] = frozenset()
    """Capabilities with nothing to work on, such as `sql` with no tables. They are offered only as a last resort."""
    remembered: set[str] = field(default_factory=set)
    """In a replay, names that the record used and that are not loaded here."""

    def allowance(self, specialist: Specialist) -> list[str]:
        allowed = self.capabilities.allowance(specialist.capabilities)
        return [name for name in allowed if name not in self.idle] or allowed

    def active_specialists(self) -> list[str]:
        return [
            name
            for name, specialist in self.specialists.items()
            if not self.idle.intersection(self.allowance(specialist))
        ]

    @cached_property
    def specialist_index(self) -> Index:
        return Index(
            {name: " ".join([name, s.description, *self.allowance(s)]) for name, s in self.specialists.items()}
        )


def read_specialist(path: Path, capabilities: Registry) -> Specialist:
    """NAME.md: YAML front matter, then instructions."""
    try:
        opening, front, *rest = f"\n{path.read_text(encoding='utf-8-sig').lstrip()}".split("\n---", 2)
        fields = yaml.safe_load(front)
    except (OSError, UnicodeError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {one_line(str(error))}") from None
    except ValueError:
        opening, fields, rest = "", None, []
    if opening or not rest or not isinstance(fields, dict):
        raise InputError(f"{path}: begin with `description:` and `capabilities:` between two lines of ---.")
    if isinstance(names := fields.get("capabilities"), str):
        fields["capabilities"] = names.replace(",", " ").split()
    try:
        specialist = Specialist.model_validate({"name": path.stem, **fields, "instructions": rest[0].strip()})
        Draft202012Validator.check_schema(specialist.output or {})
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(explain(error))}.") from None
    except SchemaError as error:
        raise InputError(f"{path}: output is not a JSON Schema: {error.message}.") from None
    if specialist.name in _RUNTIME_NAMES:
        raise InputError(f"{path}: the name '{specialist.name}' belongs to the runtime. Rename the file.")
    for pattern in specialist.capabilities:
        if not capabilities.allowance([pattern]):
            raise InputError(f"{path}: no capability matches '{pattern}'.{suggest(pattern, capabilities)}")
    return specialist
