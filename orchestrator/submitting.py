"""Checks what a user submits, and makes the request that a run starts from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from orchestrator.config import read_text
from orchestrator.forking import fork_of
from orchestrator.journal.listing import Filter
from orchestrator.outfitter import Outfitter
from orchestrator.records import Records, StrPath
from orchestrator.workspace import Workspace
from orchestrator_agents import memory
from orchestrator_agents.catalogue import Catalogue
from orchestrator_contracts.canonical import one_line, plain, to_text
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.graph import InvalidPlan, read_plan
from orchestrator_contracts.messages import Message
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import MAX_TEXT, Memory, Request
from orchestrator_contracts.results import Run

GivenPlan = Mapping[str, Any] | StrPath


@dataclass(frozen=True)
class Submitter:
    """Blocking."""

    outfitter: Outfitter
    records: Records
    config: str | None
    folder: str | None
    user: str

    def workspace(self) -> Workspace:
        return self.outfitter.workspace(self.config, self.folder, self._output())

    def request(
        self,
        text: str,
        plan: GivenPlan | None = None,
        conversation: str | None = None,
        caller: Mapping[str, str] | None = None,
        plan_only: bool = False,
    ) -> Request:
        text = _checked_text(text)
        config, workspace = self.outfitter.project(self.config).config, self.workspace()
        return Request(
            text=text,
            by=self.user,
            caller=_checked_caller(caller or {}),
            now=datetime.now().astimezone(config.timezone),
            plan=None if plan is None else _checked_plan(plan, workspace.catalogue),
            plan_only=plan_only,
            folder=self.folder,
            files=workspace.versions,
            config=self.config,
            given=self.outfitter.given_names(),
            output=self._output(),
            models=self.outfitter.roles(self.config, workspace.catalogue),
            limits=config.limits,
            conversation=conversation,
            memory=Memory() if conversation is None else self._recall(conversation),
        )

    def fork(self, messages: list[Message], task: str | None) -> Request:
        """The parent's request, with today's files, models and limits."""
        request, fork = fork_of(messages, task)
        workspace = self.outfitter.workspace(request.config, request.folder, request.output)
        changes = {
            "fork": fork,
            "by": self.user,
            "files": workspace.versions,
            "models": self.outfitter.roles(request.config, workspace.catalogue),
            "limits": self.outfitter.project(request.config).config.limits,
            "plan_only": False,
        }
        return request.model_copy(update=changes)

    def turns(self, conversation: str, limit: int) -> list[Run]:
        """Newest first. Two users may each have a conversation of one name."""
        if not (conversation.strip() and conversation.isprintable() and len(conversation) <= 200):
            raise InputError("A conversation's name is 1 to 200 printable characters.")
        return self.records._list(Filter(conversation=conversation, submitter=self.user), limit)

    def _output(self) -> str:
        project = self.outfitter.project(self.config)
        return str((project.root / project.config.output).resolve())

    def _recall(self, conversation: str) -> Memory:
        runs = self.turns(conversation, memory.RECENT_TURNS + memory.SUMMARISED_TURNS)
        for run in runs:
            self.records.verify(run.run_id)
        return memory.recall([run for run in reversed(runs) if run.answer])


def _checked_text(request: str) -> str:
    if not request.strip():
        raise InputError("The request is empty. Say what you want to know or have done.")
    if len(request) > MAX_TEXT:
        raise InputError(f"The request is over {MAX_TEXT:,} characters. Put long material in a file in the folder.")
    return request.strip()


def _checked_caller(caller: Mapping[str, str]) -> dict[str, str]:
    if not all(isinstance(part, str) for pair in caller.items() for part in pair) or len(to_text(dict(caller))) > 4_000:
        raise InputError("Caller data maps names to text, in at most 4,000 characters.")
    return dict(caller)


def _checked_plan(given: GivenPlan, catalogue: Catalogue) -> Plan:
    label = "The plan" if isinstance(given, Mapping) else f"The plan {given}"
    try:
        data = given if isinstance(given, Mapping) else json.loads(read_text(Path(given), "plan"))
        return read_plan(plain(data), catalogue.specialists, catalogue.capabilities)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label} is not valid JSON: {error}.") from None
    except InvalidPlan as error:
        raise InputError(f"{label} can't run. {one_line(str(error), 4_000)}") from None
