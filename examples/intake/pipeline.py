"""Text in, a row out. A model fills a schema, and code does the rest."""

import json
import logging
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel, ValidationInfo, model_validator

from orchestrator import Context, Specialist, capability

PERSONAL = {
    "e-mail address": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "identity number": r"(?<!\d)(?:\d{3}-\d\d-\d{4}|\d{17}[\dXx])(?!\d)",
    "phone number": r"(?<![\d.-])(?!\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ()-]{0,2}\d){8,14}(?!\d)",
}


class Extracted(BaseModel):
    @model_validator(mode="after")
    def has_something_to_go_on(self, info: ValidationInfo) -> "Extracted":
        """A model fills a schema from anything. Failing here sends a hopeless document to a person."""
        # There is no context when a person supplies the record.
        if info.context and len(re.findall(r"[A-Za-z]{3,}|[\u4e00-\u9fff]", info.context["goal"])) < 8:
            raise ValueError("the document has too few readable words")
        return self


def without_personal_data(value: object, dropped: list[str]) -> object:
    if isinstance(value, dict):
        return {key: without_personal_data(item, dropped) for key, item in value.items()}
    if isinstance(value, list):
        cleaned = [without_personal_data(item, dropped) for item in value]
        return [item for item in cleaned if (item.get("name") if isinstance(item, dict) else item) != "[dropped]"]
    for kind, pattern in PERSONAL.items() if isinstance(value, str) else ():
        value, count = re.subn(pattern, "[dropped]", value)
        dropped += [kind] * count
    return value


def pipeline(schema: type[Extracted], route: Callable[..., str]) -> tuple[Specialist, Callable[..., dict]]:
    """The specialist that extracts a record, and the capability that files it."""

    @capability(effect="idempotent")
    def file_record(record: schema, context: Context) -> dict:
        """File a record in the queue that its category and priority lead to."""
        queue, dropped = route(record), []
        cleaned = without_personal_data(record.model_dump(mode="json"), dropped)
        if dropped:
            logging.getLogger("intake").warning("Run %s: dropped %s", context.run_id, ", ".join(dropped))
        with closing(sqlite3.connect(Path(__file__).with_name("records.db"))) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, run TEXT, queue TEXT, record TEXT)"
            )
            row = (context.idempotency_key, context.run_id, queue, json.dumps(cleaned, ensure_ascii=False))
            database.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?)", row)
        return {"queue": queue, "dropped": dropped}

    clerk = Specialist(
        "clerk",
        description="Turns a document into a record.",
        instructions=schema.__doc__ or "",
        output=schema,
        limits={"reasks": 1},
    )
    return clerk, file_record
