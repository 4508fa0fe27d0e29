"""The child process that holds an embedded model. Run as a script, it speaks JSON lines on its standard streams.

It says {"ready": true} once loaded, and then answers each request with one reply or error. The line "cancel" cuts the
current request short. {"show": text} is for the user's terminal. A reply with "spent" asks for a new process.
"""

import ctypes
import io
import json
import os
import queue
import resource
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from orchestrator_agents.models import weights

Message = dict[str, Any]
Send = Callable[[Message], None]

CACHE_VARIABLE = "ORCHESTRATOR_PROMPT_CACHE_GB"
PR_SET_PDEATHSIG = 1


class Terminal(io.TextIOBase):
    """Carries the download's progress bar to the parent, as this process's own output goes to a log."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def write(self, text: str) -> int:
        self._send({"show": text})
        return len(text)

    def isatty(self) -> bool:
        return "--terminal" in sys.argv


def load(name: str, caching: bool, send: Send) -> Any:
    try:
        from mistralrs import Runner, Which
    except ImportError as error:
        raise weights.LoadError(
            f"mistralrs does not run here ({error}). Set ORCHESTRATOR_MODEL to use an endpoint."
        ) from None
    folder = weights.find_weights(name, Terminal(send))

    def start(quantisation: str | None, **kept: Any) -> Any:
        which: Any = Which.Plain(model_id=folder, **kept)
        return Runner(which, in_situ_quant=quantisation, prefix_cache_n=16 if caching else 0, max_seqs=1)

    return weights.load(folder, start, Terminal(send))


def cache_bytes() -> float:
    """On a CPU the engine never evicts from its prompt cache. So it is off, or else bounded by starting afresh."""
    try:
        return float(os.environ.get(CACHE_VARIABLE) or 0) * 1e9
    except ValueError:
        raise weights.LoadError(f"{CACHE_VARIABLE} must be a number of gigabytes, such as 4.") from None


def resident_bytes() -> int:
    """At the most so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def generate(runner: Any, request: Message, cancelled: threading.Event) -> Message:
    """Streamed, because dropping the stream is the only way to stop the engine."""
    from mistralrs import ChatCompletionRequest

    options = ChatCompletionRequest(model="default", temperature=0, stream=True, enable_thinking=False, **request)
    reply: Message = {"content": ""}
    for chunk in runner.send_chat_completion_request(options):
        choice = chunk.choices[0]
        reply["content"] += choice.delta.content or ""
        reply["finish_reason"] = choice.finish_reason
        if chunk.usage:
            reply |= {"input_tokens": chunk.usage.prompt_tokens, "output_tokens": chunk.usage.completion_tokens}
        if cancelled.is_set():
            break
    return reply


def listen(requests: queue.SimpleQueue[tuple[Message, threading.Event]]) -> None:
    cancelled = threading.Event()
    for line in sys.stdin:
        message = json.loads(line)
        if message == "cancel":
            cancelled.set()
        else:
            cancelled = threading.Event()
            requests.put((message, cancelled))
    os._exit(0)  # The parent has gone.


def main(name: str) -> None:
    if sys.platform == "linux":
        # Loading holds the GIL, so until it ends only the kernel can act on the parent's death.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The engine logs to standard output.

    def send(message: Message) -> None:
        channel.write(json.dumps(message) + "\n")
        channel.flush()

    requests: queue.SimpleQueue[tuple[Message, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(requests,), daemon=True).start()
    try:
        allowed = cache_bytes()
        runner = load(name, allowed > 0, send)
    except Exception as error:
        send({"error": str(error)})
        return
    send({"ready": True})
    loaded = None
    while True:
        try:
            reply = generate(runner, *requests.get())
            loaded = loaded or resident_bytes()
            send(reply | {"spent": True} if 0 < allowed < resident_bytes() - loaded else reply)
        except Exception as error:
            send({"error": str(error)})


if __name__ == "__main__":
    main(sys.argv[1])
