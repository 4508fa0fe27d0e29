"""`orchestrator serve` in a real process, over a small project with a write in it."""

import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import httpx

from tests.forking import Parent
from tests.processes import wait_for

TOOLS = """
    import time
    from pathlib import Path

    from orchestrator import Context, capability

    def note(line):
        with Path(__file__).with_name("calls.txt").open("a") as file:
            file.write(line + "\\n")

    @capability(effect="write")
    def pay(to: str, amount: int = 1) -> str:
        '''Pay a supplier.'''
        note(f"pay {to}")
        return f"paid {to}"

    @capability(effect="write", approval=False)
    def notify(to: str, seconds: float = 0) -> str:
        '''Send a notice.'''
        note(f"notify {to}")
        time.sleep(seconds)
        return f"told {to}"

    @capability(effect="read")
    def hold(until: str) -> str:
        '''Wait until a file of this name exists.'''
        while not Path(__file__).with_name(until).exists():
            time.sleep(0.2)
        return "released"

    @capability(effect="read")
    def tenant(context: Context) -> str:
        '''Name the caller's tenant.'''
        return context.caller.get("tenant", "none")
"""


def set_up(folder: Path, settings: str = "") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tools.py").write_text(textwrap.dedent(TOOLS))
    (folder / "calls.txt").touch()
    (folder / "orchestrator.toml").write_text(f'modules = ["tools.py"]\nlimits.shown = 12\n{textwrap.dedent(settings)}')
    return folder / "orchestrator.toml"


def calls(folder: Path) -> list[str]:
    return (folder / "calls.txt").read_text().splitlines()


class Host:
    """A command that keeps running. It is ready once it has printed a line that `ready` matches."""

    parent: Parent | None = None
    """If it is set, a host that asks for no options of `Popen` is forked from it."""

    def __init__(self, folder: Path, *arguments, ready: str, **options):
        self._log = folder / f".host-{time.monotonic_ns()}.log"
        arguments = [*map(str, arguments)]
        with self._log.open("w") as log:
            if self.parent and self.parent.can_fork() and not options:
                self.process = self.parent.fork(arguments, folder, self._log)
            else:
                command = [sys.executable, "-m", "orchestrator", *arguments]
                self.process = subprocess.Popen(
                    command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
                )
        self._ready = ready

    def started(self) -> re.Match:
        wait_for(lambda: re.search(self._ready, self.output) or self.process.poll() is not None)
        found = re.search(self._ready, self.output)
        assert found, self.output
        return found

    @property
    def output(self) -> str:
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Server(Host):
    def __init__(self, folder: Path, *arguments, port=0, **options):
        super().__init__(folder, "serve", "--port", port, *arguments, ready=r"Serving on (\S+)", **options)
        self.url = self.started()[1]
        self._clients = []
        self.http = self.client()

    def client(self, key=None) -> httpx.Client:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._clients.append(httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False))
        return self._clients[-1]

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self.kill()


class Worker(Host):
    def __init__(self, folder: Path, *arguments, **options):
        super().__init__(folder, "worker", *arguments, ready="Working on", **options)
