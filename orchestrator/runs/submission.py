"""What a user submits, and the request that a run starts from, made of it after checks. All of it blocks."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from pydantic import BaseModel, PydanticUserError

from orchestrator.journal.enclosures import Enclosures
from orchestrator.journal.listing import RunFilter, Scope
from orchestrator.project.config import read_text
from orchestrator.project.project import Project
from orchestrator.project.uploads import check_name
from orchestrator.runs.records import Records, StrPath, current_user
from orchestrator_agents.asking.validation import fillable
from orchestrator_agents.planner.conversation import RECENT_TURNS, SUMMARISED_TURNS, recall
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.adapters.schemas import standalone
from orchestrator_capabilities.params.references import resolved
from orchestrator_contracts.base import Schema
from orchestrator_contracts.canonical import clean_text, one_line, plain, to_text
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.graph import InvalidPlan, read_plan
from orchestrator_contracts.owner import NAMING_KEYS, Owner
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import MAX_TEXT, Request
from orchestrator_contracts.results import Run

GivenPlan = Mapping[str, Any] | StrPath
GivenOutput = type[BaseModel] | Mapping[str, Any] | str | Path
Uploads = Mapping[str, bytes]


@dataclass(frozen=True)
class Submission:
    text: str
    user: str = field(default_factory=current_user)
    plan: GivenPlan | None = None
    conversation: str | None = None
    caller: Mapping[str, str] = field(default_factory=dict)
    specialist: str | None = None
    output: GivenOutput | None = None
    uploads: Uploads = field(default_factory=dict)
    key: str | None = None
    """The same key gives the same run."""
    plan_only: bool = False
    document: str | None = None
    """The name of the file that the text is from."""
    follows: str | None = None
    """The turn of the conversation to go on from, in place of its latest."""


def new_request(
    submission: Submission, project: Project, folder: str | None, records: Records
) -> tuple[Request, Enclosures]:
    text, caller = checked_text(submission.text), checked_caller(submission.caller)
    if submission.key is not None and not submission.key.strip():
        raise InputError("The key is empty, as when a variable is not set. Give some text, or none at all.")
    workspace = project.workspace(folder)
    for name in submission.uploads:
        if project.secrets.clean(check_name(name)) != name:
            raise InputError("A file's name holds a key. Rename it.")
    owner = Owner.of(project.tags(folder)[0], submission.user, caller)
    turns = list(islice(_turns(submission, owner, records), RECENT_TURNS + SUMMARISED_TURNS))
    if submission.follows and not turns:
        raise InputError("The run to follow is no turn of that conversation, or has another owner. Ask afresh.")
    kept = _kept_files(turns[0].run_id, submission.uploads, records) if turns else {}
    schema = None if submission.output is None else checked_output(submission.output)
    plan = submission.plan if submission.specialist is None else _one_task(submission, schema, workspace.catalogue)
    request = Request(
        text=text,
        document=submission.document,
        by=submission.user,
        project=owner.project,
        now=project.program.now(project.config.timezone),
        plan=None if plan is None else checked_plan(plan, workspace.catalogue),
        output_schema=schema,
        plan_only=submission.plan_only,
        folder=folder,
        files=workspace.versions,
        config=project.path,
        given=project.extensions.given_names(),
        has_deps=bool(project.program.deps),
        listed=workspace.catalogue.listed,
        output=project.output,
        models=project.models.for_new_run(workspace.catalogue),
        limits=project.config.limits,
        house_rules=project.config.house_rules,
        conversation=submission.conversation,
        follows=submission.follows,
        kept=list(kept),
        memory=recall([run for run in reversed(turns) if run.answer]),
    )
    return enclosing(request, caller, {**kept, **submission.uploads}, project)


def enclosing(
    request: Request, caller: Mapping[str, str], uploads: Uploads, project: Project
) -> tuple[Request, Enclosures]:
    """Caller data goes into the request only if it may be shown."""
    shown = {name: value for name, value in caller.items() if name in (*NAMING_KEYS, *project.config.shown_caller)}
    private = {clean_text(name): clean_text(value) for name, value in caller.items() if name not in shown}
    enclosures = Enclosures(uploads, private)
    return request.model_copy(update={"caller": shown, **enclosures.digests()}), enclosures


def _kept_files(run_id: str, uploads: Uploads, records: Records) -> Uploads:
    """A follow-up has the files of the turn before it, except those that it replaces by name."""
    replaced = {name.casefold() for name in uploads}
    earlier = records.store.enclosures(run_id, records.store.request(run_id)).uploads
    return {name: content for name, content in earlier.items() if name.casefold() not in replaced}


def _turns(submission: Submission, owner: Owner, records: Records) -> Iterator[Run]:
    """The owner's, newest first. A turn that follows an older one leaves out those between."""
    conversation, follows = submission.conversation, submission.follows
    if conversation is None:
        return
    if not (conversation.strip() and conversation.isprintable() and len(conversation) <= 200):
        raise InputError("A conversation's name is 1 to 200 printable characters.")
    for _, run, _ in records.search(RunFilter(conversation=conversation, scope=Scope(owner=owner)), None):
        if follows in (None, run.run_id):
            records.verify(run.run_id)
            yield run
            follows = request.follows if (request := records.store.request(run.run_id)) else None


def checked_text(request: str) -> str:
    if not request.strip():
        raise InputError("The request is empty. Say what you want to know or have done.")
    if len(request) > MAX_TEXT:
        raise InputError(f"The request is over {MAX_TEXT:,} characters. Put long material in a file in the folder.")
    return request.strip()


def checked_caller(caller: Mapping[str, str]) -> dict[str, str]:
    if not all(isinstance(part, str) for pair in caller.items() for part in pair) or len(to_text(dict(caller))) > 4_000:
        raise InputError("Caller data maps names to text, in at most 4,000 characters.")
    return dict(caller)


def checked_output(given: GivenOutput) -> Schema:
    try:
        data: Any = json.loads(read_text(Path(given), "file")) if isinstance(given, str | Path) else given
        data = plain(data.model_json_schema() if isinstance(data, type) and issubclass(data, BaseModel) else data)
        if not (isinstance(data, dict) and data.get("type", "object") == "object" and len(to_text(data)) <= 20_000):
            raise InputError("it must describe an object, in at most 20,000 characters. Put a list in a field")
        Draft202012Validator.check_schema(data)
        if not (schema := standalone(data, data)).get("properties"):
            raise InputError("it has no `properties`")
        for definition in schema.get("$defs", {}).values():
            resolved(definition, schema)  # which refuses one that leads only to itself
    except (InputError, ValueError, RecursionError, SchemaError, PydanticUserError) as error:
        raise InputError(f"The output schema can't be used: {one_line(str(error), 200).rstrip('.')}.") from None
    return schema


def _one_task(submission: Submission, schema: Schema | None, catalogue: Catalogue) -> GivenPlan:
    name, known = submission.specialist or "", list(catalogue.specialists)
    if submission.plan or name not in known:
        hint = suggest(name[:100], known)
        raise InputError(f"Give either a plan, or one of the specialists: {', '.join(known[:50])}.{hint}")
    # One with a typed output of its own keeps it, so that its validators still run.
    output = fillable(schema) if schema and not catalogue.specialists[name].output else None
    return {"tasks": [{"id": "answer", "agent": name, "goal": "${request}", "output": output}]}


def checked_plan(given: GivenPlan, catalogue: Catalogue) -> Plan:
    label = "The plan" if isinstance(given, Mapping) else f"The plan {given}"
    try:
        data = given if isinstance(given, Mapping) else json.loads(read_text(Path(given), "plan"))
        return read_plan(plain(data), catalogue.specialists, catalogue.capabilities)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label} is not valid JSON: {error}.") from None
    except InvalidPlan as error:
        raise InputError(f"{label} can't run. {one_line(str(error), 4_000)}") from None
