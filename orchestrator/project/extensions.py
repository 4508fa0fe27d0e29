"""The capabilities and specialists that a project adds: from plugins, modules, files, adapters and the program."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from orchestrator.project import plugins
from orchestrator.project.cache import cache_dir
from orchestrator.project.config import Config
from orchestrator.project.remote_agents import RemoteAgents
from orchestrator_agents.specialists.catalogue import Catalogue, with_assistant
from orchestrator_agents.specialists.specialist import BUILT_IN_SPECIALISTS, Definition, Specialist, read_specialist
from orchestrator_capabilities.adapters import Adapters
from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.functions import marked
from orchestrator_capabilities.registry import Registry
from orchestrator_capabilities.tables.live.capability import LiveTables
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.errors import InputError, suggest


class Extensions:
    """`given` holds the functions and specialists that a program passed in."""

    def __init__(self, config: Config, root: Path, given: Sequence[object], meaning: Callable[[], Meaning]) -> None:
        self.adapters = Adapters(config.mcp, config.http, config.openapi, root)
        self.databases = [
            LiveTables(name, each, root, cache_dir(), meaning()) for name, each in config.databases.items()
        ]
        self.remote_agents = RemoteAgents(config.a2a)
        self._config = config
        self._root = root
        self._given = given

    def given_names(self) -> list[str]:
        names = (found.manual.name if (found := marked(each)) else getattr(each, "name", "") for each in self._given)
        return sorted(map(str, names))

    def catalogue(
        self, built_in: Sequence[Capability], idle: frozenset[str], meaning: Meaning, offline: bool = False
    ) -> Catalogue:
        """Blocking. `offline`, it reaches no adapter's server, and so can't check the names that specialists use."""
        built_in = [*built_in, *(each for database in self.databases for each in database.capabilities())]
        registry = Registry(
            [*built_in, *self._with_stand_ins(() if offline else self.adapters.capabilities())], meaning
        )
        models = [*self._config.models, "embedded"]
        cards = {
            name: each.typed() if offline else each.card(registry, models) for name, each in self._definitions.items()
        }
        outputs = {
            n: d.specialist.output for n, d in self._definitions.items() if isinstance(d.specialist.output, type)
        }
        catalogue = Catalogue(cards, registry, outputs, idle, frozenset(each.manual.name for each in built_in))
        if offline:
            return catalogue
        self._mark_unattended(registry)
        catalogue = self.remote_agents.added_to(catalogue)
        patterns = (name for card in cards.values() for name in card.capabilities)
        catalogue = with_assistant(catalogue, list(dict.fromkeys(patterns)))
        roles = [*catalogue.specialists, "default", "planner", "classifier"]
        for role in self._config.roles.keys() - roles:
            raise InputError(f"roles.{role} names no specialist or role.{suggest(role, roles)}")
        return catalogue

    def _with_stand_ins(self, adapted: Sequence[Capability]) -> list[Capability]:
        """A program's function replaces the configuration's of that name, which its approvals don't cover."""
        given = set(map(id, self._given))
        passed = [each for key, each in self._functions.items() if key in given]
        others = [*(each for key, each in self._functions.items() if key not in given), *adapted]
        replaced = {each.manual.name for each in others} & {each.manual.name for each in passed}
        stand_ins = (replace(each, target="stand-in") if each.manual.name in replaced else each for each in passed)
        return [*(each for each in others if each.manual.name not in replaced), *stand_ins]

    def _mark_unattended(self, registry: Registry) -> None:
        for pattern in self._config.unattended:
            if not (names := registry.allowance([pattern])):
                raise InputError(f"unattended: no capability matches '{pattern}'.{suggest(pattern, registry)}")
            registry.update({name: replace(registry[name], unattended=True) for name in names})

    @cached_property
    def _values(self) -> list[object]:
        for value in self._given:
            if not (marked(value) or isinstance(value, Specialist)):
                raise InputError(f"{value!r} is neither a Specialist nor a function marked with @capability.")
        in_modules = (value for name in self._config.modules for value in plugins.module_values(self._root / name))
        return [*plugins.installed_values(), *(v for v in in_modules if not isinstance(v, Path)), *self._given]

    @cached_property
    def _functions(self) -> dict[int, Capability]:
        held = (each for value in self._values if isinstance(value, Specialist) for each in value.capabilities)
        return {id(value): found for value in (*self._values, *held) if (found := marked(value))}

    @cached_property
    def _definitions(self) -> dict[str, Definition]:
        """A later one replaces an earlier one of its name: built-in, then plugins', modules', files', a program's."""
        outputs = {v.__name__: v for v in self._values if isinstance(v, type) and issubclass(v, BaseModel)}
        places = [
            BUILT_IN_SPECIALISTS,
            *self._values,
            *(self._root / n for n in self._config.specialists),
            *self._given,
        ]
        definitions: list[Definition] = []
        for place in places:
            if isinstance(place, Specialist):
                definitions.append(Definition(place))
            elif isinstance(place, Path):
                definitions += [read_specialist(path, outputs) for path in _specialist_files(place)]
        return {str(definition.specialist.name): definition for definition in definitions}


def _specialist_files(place: Path) -> Iterator[Path]:
    if not place.exists():
        raise InputError(f"The specialists at {place} do not exist. Check the configuration's `specialists`.")
    if place.is_file():
        yield place
    for path in sorted(place.glob("*")):
        if path.suffix.lower() == ".md" and path.stem.lower() != "readme" and not path.name.startswith("."):
            yield path
