"""Tell a model about the tables that matter to its goal."""

from orchestrator_capabilities.tables.database import Database
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus, Guide


def guide(database: Database, focus: Focus) -> Guide:
    lines = [f"{t.name}({', '.join(c.name for c in t.columns)})" for t in database.tables.values()]
    known = set(terms(" ".join(lines)))
    return Guide(notes="\n".join(lines), matched=[term for term in terms(focus.goal) if term in known])
