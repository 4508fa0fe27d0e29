"""The child process that holds an embedded model. It speaks JSON lines on its standard streams.

It says {"ready": true} once loaded, and then answers each request with one reply or error. The line "cancel" cuts the
current request short. {"activity": ...} may come at any time, and says what it is busy with.
"""

import json
import os
import queue
import signal
import sys
import threading
from dataclasses import asdict
from importlib import import_module
from typing import Any

from orchestrator_agents.models.embedded import machine, weights
from orchestrator_agents.models.embedded.activity import Activity, ActivityWatcher
from orchestrator_agents.models.embedded.engine import Engine
from orchestrator_agents.models.embedded.errors import LoadError
from orchestrator_capabilities.system import die_with_parent

PipeMessage = dict[str, Any]


def load(name: str, tell: ActivityWatcher, cancelled: threading.Event) -> Engine:
    machine.check_processor()
    try:
        import_module("xllamacpp")
    except ImportError as error:
        raise LoadError(f"xllamacpp does not run here ({error}). Set ORCHESTRATOR_MODEL to use an endpoint.") from None
    file = weights.find(name, tell)
    tell(Activity(f"Loading {name}"))
    return Engine(file, tell, cancelled)


def listen(requests: queue.SimpleQueue[PipeMessage], cancelled: threading.Event) -> None:
    for line in sys.stdin:
        message = json.loads(line)
        if message == "cancel":
            cancelled.set()
        else:
            cancelled.clear()  # The parent sends no request until the last one is answered.
            requests.put(message)
    os._exit(0)  # The parent has gone.


def main(name: str) -> None:
    die_with_parent()  # Loading may hold the GIL, and until it ends only the kernel can act.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The engine logs to standard output too.

    def send(message: PipeMessage) -> None:
        channel.write(json.dumps(message).encode() + b"\n")
        channel.flush()

    def tell(activity: Activity | None) -> None:
        send({"activity": activity and asdict(activity)})

    requests: queue.SimpleQueue[PipeMessage] = queue.SimpleQueue()
    cancelled = threading.Event()
    threading.Thread(target=listen, args=(requests, cancelled), daemon=True).start()
    try:
        engine = load(name, tell, cancelled)
    except Exception as error:
        send({"error": str(error)})
        return
    # The engine's own handlers would stop its server, and leave this process alive without one.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_DFL)
    send({"ready": True})
    while True:
        try:
            send(engine.answer(**requests.get()))
        except Exception as error:
            send({"error": str(error)})


if __name__ == "__main__":
    main(sys.argv[1])
