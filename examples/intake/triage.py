"""The same pipeline for support tickets: another schema, and other routes."""

from typing import Literal

from pipeline import Extracted, pipeline
from pydantic import Field


class Ticket(Extracted):
    """Sum the ticket up in one sentence. Its topic is billing, bug or account. Say whether the work is blocked."""

    summary: str = Field(min_length=1, max_length=200)
    topic: Literal["billing", "bug", "account"]
    severity: Literal["minor", "blocked"]


def route(ticket: Ticket) -> str:
    if (ticket.topic, ticket.severity) == ("bug", "blocked"):
        return "on-call"
    return {"billing": "finance", "bug": "engineering", "account": "support"}[ticket.topic]


clerk, file_record = pipeline(Ticket, route)
