"""What a user submits, and the request that a run starts from, made of it after checks. All of it blocks."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from orchestrator.journal.listing import RunFilter
from orchestrator.journal.store import digests
from orchestrator.project.config import read_text
from orchestrator.project.project import Project
from orchestrator.project.uploads import check_name
from orchestrator.runs.records import Records, StrPath, current_user
from orchestrator_agents.planner import memory
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_contracts.canonical import one_line, plain, to_text
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.graph import InvalidPlan, read_plan
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import MAX_TEXT, Memory, Request
from orchestrator_contracts.results import Run

GivenPlan = Mapping[str, Any] | StrPath
Uploads = Mapping[str, bytes]


@dataclass(frozen=True)
class Submission:
    text: str
    user: str = field(default_factory=current_user)
    plan: GivenPlan | None = None
    conversation: str | None = None
    caller: Mapping[str, str] = field(default_factory=dict)
    uploads: Uploads = field(default_factory=dict)
    key: str | None = None
    """The same key gives the same run."""
    plan_only: bool = False
    document: str | None = None
    """The name of the file that the text is from."""


def new_request(submission: Submission, project: Project, folder: str | None, records: Records) -> Request:
    text = _checked_text(submission.text)
    workspace = project.workspace(folder)
    for name in submission.uploads:
        if project.secrets.clean(check_name(name)) != name:
            raise InputError("A file's name holds a key. Rename it.")
    return Request(
        text=text,
        document=submission.document,
        by=submission.user,
        caller=checked_caller(submission.caller),
        now=datetime.now().astimezone(project.config.timezone),
        plan=None if submission.plan is None else checked_plan(submission.plan, workspace.catalogue),
        plan_only=submission.plan_only,
        folder=folder,
        files=workspace.versions,
        uploads=digests(submission.uploads),
        config=project.path,
        given=project.extensions.given_names(),
        output=project.output,
        models=project.models.for_new_run(workspace.catalogue),
        limits=project.config.limits,
        conversation=submission.conversation,
        memory=_recall(submission, records),
    )


def earlier_uploads(submission: Submission, records: Records) -> Uploads:
    """A follow-up is about the same files."""
    for turn in _turns(submission, records, 1):
        if request := records.store.request(turn.run_id):
            return records.store.uploads(turn.run_id, request)
    return {}


def _recall(submission: Submission, records: Records) -> Memory:
    runs = _turns(submission, records, memory.RECENT_TURNS + memory.SUMMARISED_TURNS)
    for run in runs:
        records.verify(run.run_id)
    return memory.recall([run for run in reversed(runs) if run.answer])


def _turns(submission: Submission, records: Records, limit: int) -> list[Run]:
    """Newest first. Two users may each have a conversation of one name."""
    if (name := submission.conversation) is None:
        return []
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise InputError("A conversation's name is 1 to 200 printable characters.")
    return records.matching(RunFilter(conversation=name, submitter=submission.user), limit)


def _checked_text(request: str) -> str:
    if not request.strip():
        raise InputError("The request is empty. Say what you want to know or have done.")
    if len(request) > MAX_TEXT:
        raise InputError(f"The request is over {MAX_TEXT:,} characters. Put long material in a file in the folder.")
    return request.strip()


def checked_caller(caller: Mapping[str, str]) -> dict[str, str]:
    if not all(isinstance(part, str) for pair in caller.items() for part in pair) or len(to_text(dict(caller))) > 4_000:
        raise InputError("Caller data maps names to text, in at most 4,000 characters.")
    return dict(caller)


def checked_plan(given: GivenPlan, catalogue: Catalogue) -> Plan:
    label = "The plan" if isinstance(given, Mapping) else f"The plan {given}"
    try:
        data = given if isinstance(given, Mapping) else json.loads(read_text(Path(given), "plan"))
        return read_plan(plain(data), catalogue.specialists, catalogue.capabilities)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label} is not valid JSON: {error}.") from None
    except InvalidPlan as error:
        raise InputError(f"{label} can't run. {one_line(str(error), 4_000)}") from None
