"""The child process that holds an embedded model. Run as a script, it speaks JSON lines on its standard streams.

It says {"ready": true} once loaded, and then answers each request with one reply or error. The line "cancel" cuts the
current request short. {"show": text} is for the user's terminal.
"""

import ctypes
import io
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

Message = dict[str, Any]
Send = Callable[[Message], None]

# Patterns match across folders, and repositories keep other formats of their weights in those.
FILES: dict[str, Any] = {
    "allow_patterns": [
        "*.safetensors",
        "*.safetensors.index.json",
        "*config.json",
        "tokenizer.json",
        "special_tokens_map.json",
        "chat_template.*",
    ],
    "ignore_patterns": ["*/*", "consolidated*"],
}
PR_SET_PDEATHSIG = 1


class LoadError(Exception):
    """Says what to do about it."""


class Terminal(io.TextIOBase):
    """Carries the download's progress bar to the parent, as this process's own output goes to a log."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def write(self, text: str) -> int:
        self._send({"show": text})
        return len(text)

    def isatty(self) -> bool:
        return "--terminal" in sys.argv


def find_weights(name: str, send: Send) -> str:
    if Path(name).is_dir():
        if not _holds_model(name):
            raise LoadError("The folder needs config.json, tokenizer.json and .safetensors weights.")
        return name
    from huggingface_hub import snapshot_download

    try:
        folder = str(snapshot_download(name, local_files_only=True, **FILES))
        if _holds_model(folder):
            return folder
    except (OSError, ValueError):
        pass
    folder = _download(name, Terminal(send))
    if not _holds_model(folder):
        raise LoadError("Its repository lacks config.json, tokenizer.json or .safetensors weights. Name another model.")
    return folder


def _holds_model(folder: str) -> bool:
    return all(any(Path(folder).glob(pattern)) for pattern in ("config.json", "tokenizer.json", "*.safetensors"))


def _download(name: str, terminal: Any) -> str:
    from huggingface_hub import constants, errors, snapshot_download

    try:
        if not constants.HF_HUB_OFFLINE:
            terminal.write(f"Downloading {name} to {constants.HF_HUB_CACHE}, once.\n")
        with redirect_stderr(terminal):
            return str(snapshot_download(name, **FILES))
    except errors.GatedRepoError:
        raise LoadError("It is gated: accept its terms on the hub, and set HF_TOKEN.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise LoadError(
            "There is no such folder or hub model. Check the name, or set HF_TOKEN if it is private."
        ) from None
    except Exception as error:
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        raise LoadError(
            f"It could not be downloaded ({cause}). Check the name, the network and the disk space."
        ) from None


def load(name: str, send: Send) -> Any:
    try:
        from mistralrs import Runner, Which
    except ImportError as error:
        raise LoadError(f"mistralrs does not run here ({error}). Set ORCHESTRATOR_MODEL to use an endpoint.") from None
    weights: Any = Which.Plain(model_id=find_weights(name, send))
    # On a CPU the prefix cache is never evicted, and grows with every request.
    return Runner(weights, in_situ_quant="Q8_0", prefix_cache_n=0, max_seqs=1)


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
        runner = load(name, send)
    except Exception as error:
        send({"error": str(error)})
        return
    send({"ready": True})
    while True:
        try:
            send(generate(runner, *requests.get()))
        except Exception as error:
            send({"error": str(error)})


if __name__ == "__main__":
    main(sys.argv[1])
