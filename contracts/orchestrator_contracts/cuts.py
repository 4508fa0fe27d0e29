"""A value that is only part of what was asked for says so, in its `cut`."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from orchestrator_contracts.base import Contract
from orchestrator_contracts.canonical import one_line

_SAID_IN_A_NOTE = re.compile(r"Only the first [\d,]+ rows are given\.|The result was cut at [\d,]+ characters\.")


class Cut(Contract):
    reason: str
    """What was left out, and how to get it."""
    page: int = 0
    pages: int = 0
    """If the whole comes in pages. They all give the same reason, and together they are no cut."""
    end_only: bool = False
    """The value is a list that lacks only its end, so each item in it is whole."""
    total: int = 0
    """The items that the whole list has at least, if that is known."""


def _or_from_note(cut: Cut | None, info: ValidationInfo) -> Cut | None:
    """Runs that the first release stored have only a note."""
    said = None if cut else _SAID_IN_A_NOTE.search(info.data.get("note", ""))
    return Cut(reason=said[0]) if said else cut


StoredCut = Annotated[Cut | None, AfterValidator(_or_from_note), Field(validate_default=True)]


def still_cut(cuts: Iterable[Cut | None]) -> list[Cut]:
    """Without the pages that make a whole."""
    found = dict.fromkeys(filter(None, cuts))
    return [cut for cut in found if not 0 < cut.pages == sum(other.reason == cut.reason for other in found)]


def inherited(cuts: Iterable[Cut | None]) -> Cut | None:
    """The cut of a value that was made from values with these."""
    found = still_cut(cuts)
    if len(found) > 1:
        return Cut(reason=one_line(" ".join(dict.fromkeys(cut.reason for cut in found)), 600))
    return found[0].model_copy(update={"end_only": False}) if found else None
