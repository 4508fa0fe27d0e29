"""The calls that differ between Linux, macOS and Windows."""

import asyncio
import ctypes
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

WINDOWS = sys.platform == "win32"
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ]$|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)', re.I)
BEYOND_CTRL_C: dict[str, Any]
"""Options for a child process that the terminal must not interrupt."""

if sys.platform == "win32":
    subprocess_loop = asyncio.ProactorEventLoop  # whatever the host's policy: no other can start a process
    BEYOND_CTRL_C = {"creationflags": 0x200}  # CREATE_NEW_PROCESS_GROUP
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    subprocess_loop = asyncio.new_event_loop
    BEYOND_CTRL_C = {"start_new_session": True}
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def can_name_a_file(name: str) -> bool:
    """On Windows, `C:x` is on another drive and `nul.csv` is a device."""
    return not (WINDOWS and _NOT_ON_WINDOWS.search(name))


def allow_open_files(count: int) -> None:
    if sys.platform != "win32":
        with suppress(ImportError, ValueError, OSError):
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count if hard < 0 else min(hard, count)), hard))


@contextmanager
def on_signals(act: Callable[[], object], *numbers: int) -> Iterator[None]:
    """Not through the event loop, which on Windows takes no signal handlers."""
    before = {number: signal.signal(number, lambda *_: act()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def terminate_with_children() -> None:
    """An MCP server is in a process group of its own, and need not end when its input does."""
    import psutil

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    children = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.Error):
                end(child)
        children = psutil.wait_procs(children, timeout=1)[1]
    signal.raise_signal(signal.SIGTERM)


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
