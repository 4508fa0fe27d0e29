"""Checks what a user submits, before anything is stored."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.config import read_text
from orchestrator.records import StrPath
from orchestrator_agents.catalogue import Catalogue
from orchestrator_contracts.canonical import one_line, plain
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.graph import InvalidPlan, read_plan
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import MAX_TEXT

GivenPlan = Mapping[str, Any] | StrPath


def checked_text(request: str) -> str:
    if not request.strip():
        raise InputError("The request is empty. Say what you want to know or have done.")
    if len(request) > MAX_TEXT:
        raise InputError(f"The request is over {MAX_TEXT:,} characters. Put long material in a file in the folder.")
    return request.strip()


def checked_conversation(name: str | None) -> str | None:
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= 200):
        raise InputError("A conversation's name is 1 to 200 printable characters.")
    return name


def checked_plan(given: GivenPlan, catalogue: Catalogue) -> Plan:
    label = "The plan" if isinstance(given, Mapping) else f"The plan {given}"
    try:
        data = given if isinstance(given, Mapping) else json.loads(read_text(Path(given), "plan"))
        return read_plan(plain(data), catalogue.specialists, catalogue.capabilities)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label} is not valid JSON: {error}.") from None
    except InvalidPlan as error:
        raise InputError(f"{label} can't run. {one_line(str(error), 4_000)}") from None
