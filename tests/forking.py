"""Runs the command in forks of a process that has done its slow imports.

A fork has its own environment, folder, signals and exit status. Forks share a hash seed and the loaded modules, so a
test about start-up, or about what differs between processes, takes the `cold` mark.
"""

import gc
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

# None of these may start a thread, or read a variable that a test sets, while it is imported.
PRELOADED = [
    "aiohttp",
    "alembic.command",
    "openai",
    "orchestrator.cli",
    "orchestrator.cli.foreground",
    "orchestrator.service.a2a",
    "orchestrator.service.server",
    "orchestrator_agents.models.transport",
    "sqlalchemy.dialects.sqlite",
    "sqlglot",
    "tests.processes",
]
PRELOADED_FOR_CLUSTER = ["orchestrator.dispatch.temporal.worker", "psycopg", "sqlalchemy.dialects.postgresql"]


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LC_", "LANG", "TZ"))}


class Parent:
    """The process that forks. It starts when it is first needed."""

    def __init__(self, modules):
        self._modules = modules
        self._environment = dict(os.environ)
        self._lock = threading.Lock()
        self._process = None

    def can_fork(self) -> bool:
        """Not if the test has set a variable that only a new interpreter would heed."""
        return _read_at_start(os.environ) == _read_at_start(self._environment)

    def fork(self, arguments: list[str], folder: Path, log: Path) -> "Fork":
        return Fork(self, arguments, self.ask("fork", arguments, folder.resolve(), log.resolve(), dict(os.environ)))

    def ask(self, *request):
        with self._lock:
            if not self._process:
                self._start()
            self._pipe.send(request)
            return self._pipe.recv()

    def _start(self):
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno()), *self._modules],
                cwd=Path(__file__).parent.parent,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process:
            self._pipe.close()
            self._process.wait()


class Fork:
    """As much of `subprocess.Popen` as a process without pipes needs."""

    def __init__(self, parent: Parent, arguments: list[str], pid: int):
        self._parent, self.args, self.pid, self.returncode = parent, arguments, pid, None

    def poll(self):
        if self.returncode is None:
            self.returncode = self._parent.ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.005)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:  # only `poll` reaps, so the id is still its own
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve(pipe: Connection):
    """Returns only in a fork, with what it is to run. When the tests end or die, the forks are killed."""
    running = set()
    while True:
        try:
            verb, *details = pipe.recv()
        except (EOFError, OSError, KeyboardInterrupt):
            for pid in running:
                os.kill(pid, signal.SIGKILL)
            os._exit(0)
        if verb == "poll":
            ended, status = os.waitpid(*details, os.WNOHANG)
            running.discard(ended)
            pipe.send(os.waitstatus_to_exitcode(status) if ended else None)
        elif pid := os.fork():
            running.add(pid)
            pipe.send(pid)
        else:
            pipe.close()
            return details


def _become_the_command(arguments, folder, log, environment):
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0], sys.argv[1:] = str(folder), arguments
    runpy.run_module("orchestrator", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    gc.disable()
    for module in sys.argv[2:]:
        import_module(module)
    gc.freeze()
    gc.enable()
    _become_the_command(*_serve(Connection(int(sys.argv[1]))))
