"""The schema and routes for archiving documents."""

from typing import Literal

from pipeline import Extracted, pipeline
from pydantic import BaseModel, Field, model_validator


class Entity(BaseModel):
    name: str = Field(max_length=60)
    category: Literal["person", "organisation", "place", "product", "other"]
    confidence: float = Field(ge=0, le=1)


class Record(Extracted):
    """Give the document's title, a one-sentence summary, the people, organisations and places that it names, and tags.
    File it as an invoice, contract, report or letter. Its priority is high only if it says that something is urgent."""

    title: str = Field(min_length=1, max_length=80)
    summary: str = Field(min_length=1, max_length=240)
    entities: list[Entity] = Field(max_length=4)
    tags: list[str] = Field(max_length=4)
    category: Literal["invoice", "contract", "report", "letter"]
    priority: Literal["low", "normal", "high"]
    reason: str = Field(max_length=160, description="Why that category and priority.")

    @model_validator(mode="after")
    def fill_what_is_empty(self) -> "Record":
        self.tags = self.tags or [self.category]
        self.entities = self.entities or [Entity(name="unknown", category="other", confidence=0)]
        return self


QUEUES = {"invoice": "accounts", "contract": "legal", "report": "library", "letter": "office"}


def route(record: Record) -> str:
    """On the enums alone, so that no text of a model or a document decides where a record goes."""
    return QUEUES[record.category] + ("-urgent" if record.priority == "high" else "")


clerk, file_record = pipeline(Record, route)
