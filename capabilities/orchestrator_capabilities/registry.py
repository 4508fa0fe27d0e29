"""The loaded capabilities, and search over their manuals."""

from collections.abc import Iterable
from fnmatch import filter as matching
from functools import cached_property

from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_capabilities.text.search import TextIndex
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.errors import InputError


class Registry(dict[str, Capability]):
    def __init__(self, capabilities: Iterable[Capability], meaning: Meaning = Meaning()) -> None:
        self.meaning = meaning
        for capability in capabilities:
            name = capability.manual.name
            if self.setdefault(name, capability) is not capability:
                raise InputError(f"Two capabilities are named '{name}'. Rename one, or give its adapter a prefix.")

    def allowance(self, patterns: Iterable[str]) -> list[str]:
        found = ([pattern] if pattern in self else matching(self, pattern) for pattern in patterns)
        return list(dict.fromkeys(name for names in found for name in names))

    @cached_property
    def index(self) -> TextIndex:
        return TextIndex({name: _searchable(capability.manual) for name, capability in self.items()}, self.meaning)


def _searchable(manual: Manual) -> str:
    properties = manual.parameters.get("properties")
    params = properties.items() if isinstance(properties, dict) else ()
    described = (f"{name} {spec.get('description', '') if isinstance(spec, dict) else ''}" for name, spec in params)
    return " ".join([manual.name, manual.name, manual.description, *described])
