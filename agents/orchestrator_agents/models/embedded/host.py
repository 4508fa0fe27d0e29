"""Runs an embedded model in a child process, so that a crash or a lack of memory there spares this one.

The child is served by an event loop of its own, one request at a time, so that any number of other loops can share it.
"""

import asyncio
import json
import math
import os
import re
import signal
import sys
import threading
import time
from asyncio.subprocess import PIPE, Process
from collections import deque
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from orchestrator_agents.models.embedded.activity import Activity, announce
from orchestrator_capabilities import system
from orchestrator_contracts.canonical import one_line

PipeMessage = dict[str, Any]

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


class _Child:
    def __init__(self, process: Process) -> None:
        self.process = process
        self._log: deque[str] = deque(maxlen=3)  # Not a file, as an error may quote a prompt.
        self._log_reader = asyncio.create_task(self._read_log())
        self.greeting = self.answer = asyncio.create_task(self._receive())
        self._refusal: asyncio.Future[PipeMessage] = asyncio.Future()

    @classmethod
    async def start(cls, name: str) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", Path(__file__).with_name("worker.py"), name),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=sys.maxsize,  # of a line
            env=CHILD_DEFAULTS | dict(os.environ),
            **system.BEYOND_CTRL_C,
        )
        return cls(process)

    @property
    def is_ready(self) -> bool:
        return self.greeting.done() and "ready" in self.greeting.result() and self.process.returncode is None

    async def ask(self, request: PipeMessage, seconds: float | None) -> PipeMessage:
        self.answer, self._refusal = asyncio.create_task(self._receive()), asyncio.Future()
        self.send(request)
        await asyncio.wait([self.answer, self._refusal], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return next((each.result() for each in (self._refusal, self.answer) if each.done()), {"timeout": seconds})

    def send(self, message: PipeMessage | str) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _read_log(self) -> None:
        assert self.process.stderr
        async for line in self.process.stderr:
            if text := re.sub(r"\x1b\[[\d;]*m", "", line.decode(errors="replace")).strip():
                self._log.append(text)
            # The engine only logs a grammar that it can't use, and then writes without one.
            # Drafted tokens beyond a whole reply's end are logged too, and do no harm.
            if "llg error:" in text and "parser stopped in" not in text and not self._refusal.done():
                self._refusal.set_result({"error": f"It can't use the grammar: {text.partition('llg error:')[2]}"})

    async def _receive(self) -> PipeMessage:
        assert self.process.stdout
        async for line in self.process.stdout:
            with suppress(ValueError):  # Python's start-up may print.
                message: PipeMessage = json.loads(line)
                activity = message.get("activity")
                announce(activity and Activity(**activity))
                if "activity" not in message:
                    return message
        announce(None)
        return {"died": await self._cause_of_death()}

    async def _cause_of_death(self) -> str:
        status = await self.process.wait()
        if status == -9:
            return "Its process was killed, most likely for lack of memory. Free some, or name a smaller model."
        if status in ILLEGAL_INSTRUCTION:
            return "This processor lacks instructions that the engine needs. Set ORCHESTRATOR_MODEL to use an endpoint."
        await asyncio.wait([self._log_reader], timeout=1)
        return f"Its process ended with status {status}. Its last words: {one_line(' '.join(self._log)[-300:])}"


class Host:
    def __init__(self, name: str) -> None:
        self._name = name
        self._child: _Child | None = None
        self._load_error = ("", -math.inf)
        self._turn = asyncio.Lock()
        self._newcomer = asyncio.Lock()
        """Fresh prompts queue one at a time. So one that follows up gets its turn while the engine still holds it."""
        self._ending: asyncio.Task[None] | None = None
        self._loop = system.subprocess_loop()
        # It never ends: Linux kills the child when the thread that started it does.
        threading.Thread(target=self._loop.run_forever, name="embedded-model", daemon=True).start()

    async def ask(self, request: PipeMessage | None, seconds: float | None = None) -> PipeMessage:
        """The child's answer; or else `error`, `died`, `not_loaded` or `timeout`. With no request, only load the model.

        `seconds` counts from when the child gets the request.
        """
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._ask(request, seconds), self._loop))

    async def _ask(self, request: PipeMessage | None, seconds: float | None) -> PipeMessage:
        if not request and self._child and self._child.is_ready:
            return {}
        is_fresh = request and len(request["messages"]) <= request["fixed"] + 1
        async with self._newcomer if is_fresh else nullcontext():
            await self._turn.acquire()
            try:
                if error := await self._load():
                    return {"not_loaded": error}
                return await self._child.ask(request, seconds) if self._child and request else {}
            finally:
                self._ending = asyncio.create_task(self._end_turn())

    async def _load(self) -> str:
        """Why the model can't be loaded, if it can't. A load goes on when its caller is cancelled."""
        error, when = self._load_error
        # Calls that queued behind a failed load get its error, without each waiting for one of their own.
        if time.monotonic() < when + LOAD_RETRY_SECONDS:
            return error
        try:
            if not self._child or self._child.process.returncode is not None:
                self._child = await _Child.start(self._name)
            greeting = await asyncio.shield(self._child.greeting)
        except OSError as cause:
            greeting = {"error": str(cause)}
        if error := greeting.get("error") or greeting.get("died", ""):
            self._load_error = (error, time.monotonic())
            self._discard_child()
        return error

    async def _end_turn(self) -> None:
        """Take an unwanted answer off the line, or the next caller would get it."""
        if (child := self._child) and child.greeting.done() and not child.answer.done():
            child.send("cancel")
            await asyncio.wait([child.answer], timeout=CANCEL_SECONDS)
            if not child.answer.done():
                self._discard_child()
        self._turn.release()

    def _discard_child(self) -> None:
        if self._child:
            with suppress(ProcessLookupError):
                self._child.process.kill()
            self._child = None


def host_of(name: str) -> Host:
    """The same host for as long as this process lives. A forked process gets its own."""
    key = (os.getpid(), name)
    return _HOSTS.get(key) or _HOSTS.setdefault(key, Host(name))
