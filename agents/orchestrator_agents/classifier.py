"""Coarse classification: code shortlists by search, and a model picks categories only when there is more than fits."""

from collections.abc import Callable, Collection, Sequence

import anyio.to_thread

from orchestrator_agents import prompts
from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.models.reading import Reading, Unreadable, read_object
from orchestrator_agents.prompts.fences import continued
from orchestrator_agents.runtime import Runtime
from orchestrator_agents.specialists.catalogue import UNLISTED, Catalogue
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_contracts.base import Schema
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import CapabilityError
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.results import Failure
from orchestrator_contracts.selection import Selection, SpecialistCard

_MAX_CATEGORIES = 40
_MAX_PICKS = 3
_LISTING = "list_documents"
"""The planner is always shown it, since a request for "every invoice" has none of its words."""


async def classify_request(runtime: Runtime, place: Place, text: str) -> Selection:
    """The specialists that the planner is shown, and the capabilities that it may call directly."""
    catalogue, shown = runtime.catalogue, runtime.request.limits.shown

    def select(picked: Collection[str]) -> Selection:
        models = runtime.cards("planner")
        if all(card.guided for card in models):  # its prompt has the request alone
            return Selection(
                specialists=_sole_reader(catalogue), manuals=[], models=models, indirect=catalogue.indirect
            )
        ranked, usable = catalogue.rank_specialists(text, shown), catalogue.rank_capabilities(text, shown)
        direct = [name for name in usable if name not in catalogue.indirect and name != _LISTING]
        # If all fit, they go in one order, so that every request's prompt starts alike and a provider's cache hits.
        ranked, direct = (sorted(names) if len(names) <= shown else names for names in (ranked, direct))
        direct = [_LISTING] * (_LISTING in usable) + direct[:shown]
        kept = _keep(ranked, picked, shown)
        offered = ranked[:_MAX_CATEGORIES] if len(ranked) > shown else []
        return Selection(
            specialists=[catalogue.specialists[name] for name in kept],
            manuals=[catalogue.capabilities[name].manual for name in direct],
            guides=guides(catalogue, sorted(usable), Focus(goal=text, overview=True)),
            models=models,
            categories={name: one_line(catalogue.specialists[name].description, 150) for name in offered},
            classifiers=runtime.cards("classifier"),
            others=[name for name in ranked if name not in kept],
            indirect=catalogue.indirect,
        )

    return await _classify(runtime, place, text, select)


def _sole_reader(catalogue: Catalogue) -> list[SpecialistCard]:
    """The assistant, if the project has nothing but functions, and none of them changes anything."""
    cards = [card for card in catalogue.active if card.name not in ("calculator", "writer") or not is_built_in(card)]
    effects = {catalogue.capabilities[name].manual.effect for name in catalogue.unlisted()}
    return cards if len(cards) == 1 and UNLISTED in cards[0].capabilities and effects == {"read"} else []


async def show_more(runtime: Runtime, place: Place, selection: Selection, names: Sequence[str]) -> Selection:
    """With the specialists that the planner asked for."""

    async def select() -> Selection:
        more = [card for name in names if (card := runtime.catalogue.specialists.get(name))]
        others = [name for name in selection.others if name not in names]
        return selection.model_copy(update={"specialists": [*selection.specialists, *more], "others": others})

    return await runtime.journal.once(place.gets("selection", "classifier"), select)


async def classify_task(
    runtime: Runtime, place: Place, specialist: SpecialistCard, focus: Focus, rank: int = 0, known: Sequence[str] = ()
) -> Selection:
    """The capabilities that an executor is shown: those `known` already, and the best of the rest of its allowance."""
    catalogue, shown = runtime.catalogue, runtime.request.limits.of(specialist).shown

    def select(picked: Collection[str]) -> Selection:
        models = runtime.cards(specialist.name)
        registry = catalogue.capabilities
        fresh, members = shortlist(catalogue, specialist, focus.goal, shown, known, picked)
        names = [*(name for name in known if name in registry), *fresh]
        guided = models[min(rank, len(models) - 1)].guided
        if guided and UNLISTED in specialist.capabilities and "calculate" not in names:
            names.append("calculate")  # it may have the whole request, with no task after it for a sum
        return Selection(
            specialists=[specialist],
            manuals=[registry[name].manual for name in names],
            guides=guides(catalogue, names, focus.model_copy(update={"guided": guided})),
            models=models,
            more=bool(members),
            categories={name: ", ".join(inside[:5]) for name, inside in list(members.items())[:_MAX_CATEGORIES]},
            classifiers=runtime.cards("classifier"),
        )

    # With no search to make and no file to read, a thread would cost more than the work.
    allowed = [*known, *catalogue.allowance(specialist)]
    quick = len(allowed) <= shown and not any(each.guide for each in map(catalogue.capabilities.get, allowed) if each)
    return await _classify(runtime, place, focus.goal, select, quick)


def shortlist(
    catalogue: Catalogue,
    specialist: SpecialistCard,
    goal: str,
    shown: int,
    known: Collection[str] = (),
    picked: Collection[str] = (),
) -> tuple[list[str], dict[str, list[str]]]:
    """The capabilities to show and, if there are more than fit, all of them by category, best first."""
    names = [name for name in catalogue.allowance(specialist) if name not in known]
    if len(names) <= shown:
        return names, {}
    ranked = [name for name in catalogue.rank_capabilities(goal, shown, specialist) if name not in known]
    members: dict[str, list[str]] = {}
    for name in ranked:
        members.setdefault(catalogue.capabilities[name].manual.category, []).append(name)
    return _keep(ranked, {name for category in picked for name in members.get(category, ())}, shown), members


def guides(catalogue: Catalogue, names: Sequence[str], focus: Focus) -> dict[str, Guide]:
    """Blocking: it may read the user's files."""
    found = {}
    for name in names:
        if guide := catalogue.capabilities[name].guide:
            try:
                found[name] = guide(focus)
            except CapabilityError as error:
                found[name] = Guide(notes=str(error), failed=True)
    return found


def _keep(ranked: list[str], preferred: Collection[str], shown: int) -> list[str]:
    """The better half of code's shortlist always stands, so a wrong pick can't hide a plain match."""
    half = shown // 2
    return (ranked[:half] + sorted(ranked[half:], key=lambda name: name not in preferred))[:shown]


async def _classify(
    runtime: Runtime, place: Place, text: str, select: Callable[[Collection[str]], Selection], quick: bool = False
) -> Selection:
    async def record(name: str, picked: Collection[str]) -> Selection:
        async def work() -> Selection:
            return select(picked) if quick else await anyio.to_thread.run_sync(select, picked, abandon_on_cancel=True)

        return await runtime.journal.once(place.gets(name, "classifier"), work)

    first = await record("shortlist", ())
    if len(first.categories) < 2:
        return first
    here = Place(place.key("classify"), "classifier", place.task)
    picked = await ask(runtime, here, _form(text, first.categories), first.classifiers)
    return first if isinstance(picked, Failure) else await record("selection", picked)


def _form(text: str, categories: dict[str, str]) -> Form[list[str]]:
    prompt = Prompt(
        turns=[
            Turn(role="system", parts=[prompts.render("classifier", categories=categories, most=_MAX_PICKS)]),
            Turn(role="user", parts=[f"Work: {continued(text)}"]),
        ],
        schema_name="classification",
        reply_schema=schema(categories, _MAX_PICKS),
    )
    return Form(lambda card, squeeze: prompt, reader(categories))


def schema(categories: Collection[str], most: int) -> Schema:
    return schemas.closed(categories=schemas.list_of(schemas.one_of(categories), minItems=1, maxItems=most))


def reader(categories: Collection[str]) -> Callable[[ModelCard, str | None], Reading[list[str]]]:
    def read(card: ModelCard, content: str | None) -> Reading[list[str]]:
        reading = read_object(content, ["categories"])
        names = reading.value["categories"]
        if not isinstance(names, list) or not all(isinstance(name, str) and name in categories for name in names):
            raise Unreadable(f'"categories" must be a list of names from: {", ".join(categories)}.')
        return Reading([str(name) for name in names], reading.repairs)

    return read
