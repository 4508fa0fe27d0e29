"""A run's progress, on standard error: a live task tree on a terminal, and plain lines elsewhere."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text
from rich.tree import Tree

from orchestrator.display.messages import summary
from orchestrator.display.terminal import safe, warn
from orchestrator.engine.aggregator import aggregate
from orchestrator_agents.models.embedded.activity import Activity, Lines, watching
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.messages import Message
from orchestrator_contracts.results import TaskResult

_MARKS = {"pending": ("·", "dim"), "waiting": ("?", "yellow"), "completed": ("✓", "green"), "failed": ("✗", "red")}
_MAX_TASKS = 30


class Progress:
    def __init__(self, quiet: bool) -> None:
        self.earlier: Callable[[str], list[Message]] = lambda run_id: []
        """Reads the messages that a run had before this command."""
        self._quiet = quiet
        self._messages: list[Message] = []
        self._console = Console(stderr=True)
        self._live: Live | None = None
        self._activity: Activity | None = None
        self._open = ExitStack()

    def __enter__(self) -> Self:
        if not self._quiet:
            self._open.enter_context(watching(self._note if self._console.is_terminal else Lines(setup_only=False)))
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()
        if self._live:
            self._live.stop()

    def how_to_resume(self) -> str:
        return f"`orchestrator resume {self._messages[0].run_id}` continues the run." if self._messages else ""

    def watch(self, message: Message) -> None:
        if not self._messages and message.seq > 1:
            self._messages = self.earlier(message.run_id)[: message.seq - 1]
        self._messages.append(message)
        if self._quiet:
            return
        if not self._console.is_terminal:
            if message.kind in ("plan", "assignment", "task_result"):
                agent = message.recipient if message.kind == "assignment" else message.sender
                warn(f"[{message.task or 'plan'}] {agent}: {summary(message)}")
        elif not self._live and message.kind not in ("request", "notice", "classification"):
            self._live = Live(console=self._console, get_renderable=self._tree, transient=True, refresh_per_second=4)
            self._live.start()

    def _note(self, activity: Activity | None) -> None:
        self._activity = activity

    def _tree(self) -> RenderableType:
        messages = list(self._messages)
        run = aggregate(messages, running=True)
        latest = {message.task: message for message in messages}
        tree = Tree(Text(f"Run {run.run_id}", style="bold"))
        if not run.tasks:
            tree.add(Spinner("dots", "planning"))
        for task in sorted(run.tasks, key=lambda task: len(run.tasks) > _MAX_TASKS and task.status != "running")[
            :_MAX_TASKS
        ]:
            branch = tree.add(_label(task))
            if task.id in latest:
                branch.add(_line(summary(latest[task.id]), "dim"))
        activity = self._activity
        return Group(tree, Spinner("dots", Text(safe(str(activity))))) if activity else tree


def _label(task: TaskResult) -> RenderableType:
    after = f" (after {', '.join(task.needs)})" if task.needs else ""
    label = f"{task.id} {task.agent}{after}: {task.goal}"
    if task.status == "running":
        return Spinner("dots", _line(label, ""))
    mark, style = _MARKS.get(task.status, ("-", "dim"))
    return _line(f"{mark} {label}", style)


def _line(text: str, style: str) -> Text:
    return Text(safe(one_line(text)), style=style, no_wrap=True, overflow="ellipsis")
