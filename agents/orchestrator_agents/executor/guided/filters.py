"""A small model adds filters that nobody asked for. Only a model can tell one of those from a synonym."""

from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.scripts import script_of
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.executor.history import Work
from orchestrator_agents.grounding.literals import Known, is_identifier
from orchestrator_agents.models.reading import Reading, read_object
from orchestrator_agents.runtime import Runtime
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard
from orchestrator_contracts.selection import Selection

_MAX_ASKED = 3
_SCHEMA = schemas.closed(words=schemas.nullable({"type": "string", "maxLength": 40}))


async def vetted(
    runtime: Runtime, place: Place, call: ProposedCall, work: Work, known: Known, selection: Selection
) -> ProposedCall:
    """The query without such filters. What the model says of each is noted in `work`."""
    from orchestrator_capabilities.tables.filters import text_filters, without

    query, guide = call.params.get("query"), selection.guides.get(call.action)
    if not (isinstance(query, str) and guide and guide.dialect):
        return call
    for number, found in enumerate(text_filters(query, guide.dialect), 1):
        unsaid = [v for v in found.values if terms(v) and not is_identifier(v) and known.said.isdisjoint(terms(v))]
        if unsaid != found.values or work.meant.issuperset(unsaid) or number > _MAX_ASKED:
            continue
        here = Place(place.key(f"filter{number}"), "classifier")
        words = await ask(runtime, here, _form(work.goal, found.text), selection.models)
        if isinstance(words, str) and words and words.casefold() in work.goal.casefold():
            work.meant.update(unsaid)
        # It often fails to see a translation, so such a filter stays, in doubt. So does one that an input may call for.
        elif words == "" and script_of(work.goal) == script_of(" ".join(unsaid)) and not work.inputs:
            query = without(query, guide.dialect, found.text)
            work.dropped.append(found.text)
    return ProposedCall(action=call.action, params=call.params | {"query": query})


def _form(goal: str, condition: str) -> Form[str]:
    def read(card: ModelCard, content: str | None) -> Reading[str]:
        found = read_object(content, ["words"])
        return Reading(str(found.value["words"] or ""), found.repairs)

    prompt = job("filter").prompt("classification", _SCHEMA, job("filter").asking(goal=goal, filter=condition))
    return Form(lambda card, squeeze: prompt, read, reasks=0)
