"""A key stands for one request of one owner, so that a retry starts no second run. Blocking."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from orchestrator.journal.enclosures import Enclosures
from orchestrator.journal.store import Store
from orchestrator_contracts.canonical import digest, to_text
from orchestrator_contracts.errors import Conflict, NotFound
from orchestrator_contracts.owner import Owner
from orchestrator_contracts.request import Request

_SUBMITTED: dict[str, Any] = dict.fromkeys(["text", "plan", "plan_only", "output_schema", "conversation"], True)
_SUBMITTED |= {"follows": True, "fork": {"run_id", "head", "task"}}


def new_run_id(owner: Owner, key: str | None) -> str:
    return secrets.token_hex(8) if key is None else digest([owner.id, key])[:16]


def run_with_key(store: Store, owner: Owner, key: str | None, earlier: Sequence[str] = ()) -> str | None:
    """`earlier` has any tag that its project had before."""
    if key is None:
        return None
    # The first release made an id of the key alone, or in a server of the key and its submitter.
    for run_id in (new_run_id(owner, key), digest(key)[:16], digest(to_text([owner.submitter, key]))[:16]):
        with suppress(NotFound):
            run = store.listed(run_id)
            if run.submitter == owner.submitter and run.owner in (owner.id, ""):  # one that it erased has no owner
                return run_id
    return run_with_key(store, owner._replace(project=earlier[0]), key, earlier[1:]) if earlier else None


def check_same(store: Store, run_id: str, request: Request, enclosures: Enclosures, inherits_files: bool) -> None:
    if not (first := store.request(run_id)):
        if request.fork:
            return
        # Nothing is left to compare, and its `completed` must not pass for the outcome of another request.
        raise Conflict(f"That key belongs to run {run_id}, whose request was erased. Use a new one.")
    # What a turn keeps depends on the turns so far, and so may differ by the time of a retry.
    sent, again = ({n: sha for n, sha in each.uploads.items() if n not in each.kept} for each in (first, request))
    same_files = inherits_files or sent == again
    same_caller = store.caller(run_id, first) == {**request.caller, **enclosures.caller}
    same_request = first.model_dump(include=_SUBMITTED) == request.model_dump(include=_SUBMITTED)
    if not (same_caller and same_files and same_request):
        raise Conflict(f"That key belongs to another request, run {run_id}. Use a new one.")
