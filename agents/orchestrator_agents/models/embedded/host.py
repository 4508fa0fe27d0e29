"""Runs an embedded model in a child process, so that a crash or a lack of memory there spares this one.

A thread owns the child and takes jobs one at a time, so that any number of event loops can share it.
"""

import asyncio
import json
import math
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator_agents.models.embedded.activity import Activity, announce
from orchestrator_contracts.canonical import one_line

PipeMessage = dict[str, Any]

POLL_SECONDS = 0.05
CANCEL_SECONDS = 15.0
"""The engine stops only between batches of a prompt. Past this, loading it again is the shorter wait."""
LOAD_RETRY_SECONDS = 30.0
ILLEGAL_INSTRUCTION = (-signal.SIGILL, 0xC000001D)
"""The exit status on Unix, and on Windows."""
CHILD_DEFAULTS = {
    "HF_HUB_VERBOSITY": "error",
    # By default the engine's threads spin as they wait for each other, which is ruinous if a core is busy.
    "GOMP_SPINCOUNT": "1000",
}

_HOSTS: dict[tuple[int, str], "Host"] = {}


class Died(Exception):
    """The child ended while it was needed."""


class NotLoaded(Exception):
    """The model could not be loaded."""


@dataclass
class _Job:
    request: PipeMessage | None
    seconds: float
    result: Future[PipeMessage] = field(default_factory=Future)
    abandoned: bool = False


class _Child:
    def __init__(self, name: str) -> None:
        self.grammar_error = ""
        """The engine only logs a grammar that it can't use, and then writes without one."""
        self._log: deque[str] = deque(maxlen=3)  # Not a file, as an error may quote a prompt.
        self._messages: queue.SimpleQueue[PipeMessage | None] = queue.SimpleQueue()
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=CHILD_DEFAULTS | dict(os.environ),
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
        )
        self._log_reader = threading.Thread(target=self._read_log, name="embedded-model-log", daemon=True)
        self._log_reader.start()
        threading.Thread(target=self._listen, name="embedded-model-output", daemon=True).start()

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as lines:
            for line in lines:
                if text := re.sub(r"\x1b\[[\d;]*m", "", line.decode(errors="replace")).strip():
                    self._log.append(text)
                # Drafted tokens beyond a whole reply's end are logged too, and do no harm.
                if "llg error:" in text and "parser stopped in" not in text:
                    self.grammar_error = text.partition("llg error:")[2]

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    message = json.loads(line)
                    activity = message.get("activity")
                    announce(activity and Activity(**activity))
                    if "activity" not in message:
                        self._messages.put(message)
        announce(None)
        self._messages.put(None)

    def send(self, message: PipeMessage | str) -> None:
        assert self.process.stdin
        with suppress(OSError):  # If it has died, `receive` says so.
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self, seconds: float | None) -> PipeMessage | None:
        try:
            message = self._messages.get(timeout=seconds)
        except queue.Empty:
            return None
        if message is None:
            raise Died(self._cause_of_death())
        return message

    def _cause_of_death(self) -> str:
        status = self.process.wait()
        if status == -9:
            return "Its process was killed, most likely for lack of memory. Free some, or name a smaller model."
        if status in ILLEGAL_INSTRUCTION:
            return "This processor lacks instructions that the engine needs. Set ORCHESTRATOR_MODEL to use an endpoint."
        self._log_reader.join(1)
        return f"Its process ended with status {status}. Its last words: {one_line(' '.join(self._log)[-300:])}"

    def kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()


class Host:
    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._child: _Child | None = None
        self._load_error = ("", -math.inf)
        threading.Thread(target=self._serve, name="embedded-model", daemon=True).start()

    async def ask(self, request: PipeMessage | None, seconds: float = math.inf) -> PipeMessage:
        """The child's answer. `seconds` counts from when it gets the request. With no request, only load the model."""
        job = _Job(request, seconds)
        self._jobs.put(job)
        try:
            return await asyncio.wrap_future(job.result)
        finally:
            job.abandoned = True

    def _serve(self) -> None:
        # It never ends: Linux kills the child when the thread that started it does.
        while True:
            job = self._jobs.get()
            if not job.result.set_running_or_notify_cancel():
                continue
            try:
                self._run(job, self._loaded())
            except Exception as error:
                self._discard_child()
                if not job.result.done():
                    job.result.set_exception(error)

    def _loaded(self) -> _Child:
        if self._child and self._child.process.poll() is None:
            return self._child
        self._discard_child()
        error, when = self._load_error
        # Calls that queued behind a failed load get its error, without each waiting for one of their own.
        if time.monotonic() > when + LOAD_RETRY_SECONDS:
            try:
                self._child = _Child(self._name)
                greeting = self._child.receive(None) or {}
                if greeting.get("ready"):
                    return self._child
                error = greeting["error"]
            except (Died, OSError) as cause:
                error = str(cause)
            self._load_error = (error, time.monotonic())
        raise NotLoaded(error)

    def _run(self, job: _Job, child: _Child) -> None:
        if job.request is None or job.abandoned:
            job.result.set_result({})
            return
        child.grammar_error = ""
        child.send(job.request)
        deadline = time.monotonic() + job.seconds
        answer = None
        while answer is None and not (job.abandoned or child.grammar_error) and time.monotonic() < deadline:
            answer = child.receive(POLL_SECONDS)
        if child.grammar_error:
            job.result.set_result({"error": f"It can't use the grammar: {child.grammar_error}"})
        elif answer is None:
            job.result.set_exception(TimeoutError())
        else:
            job.result.set_result(answer)
        if answer is None:
            # Take its answer off the line, or the next caller would get it.
            child.send("cancel")
            if child.receive(CANCEL_SECONDS) is None:
                self._discard_child()

    def _discard_child(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None


def host_of(name: str) -> Host:
    """The same host for as long as this process lives. A forked process gets its own."""
    key = (os.getpid(), name)
    return _HOSTS.get(key) or _HOSTS.setdefault(key, Host(name))
