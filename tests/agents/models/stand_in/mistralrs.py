"""Stands in for the engine in the child process. The model's folder and the prompt say how it behaves."""

import ctypes
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

ChatCompletionRequest = SimpleNamespace
Which = SimpleNamespace(Plain=SimpleNamespace)


def chunk(text, finish_reason=None, usage=None):
    choice = SimpleNamespace(delta=SimpleNamespace(content=text), finish_reason=finish_reason)
    return SimpleNamespace(choices=[choice], usage=usage)


class Runner:
    def __init__(self, which, **options):
        self.folder = Path(which.model_id)
        self.options = options
        self.hoard = []
        if path := getattr(which, "write_uqff", None):
            Path(path).write_text("quantised")
        if any(Path(shard).read_text() != "quantised" for shard in getattr(which, "from_uqff", ())):
            raise ValueError("not a UQFF file")
        print("engine chatter", flush=True)
        (self.folder / "pid.part").write_text(str(os.getpid()))
        (self.folder / "pid.part").replace(self.folder / "pid")
        if (self.folder / "slow").exists():
            ctypes.PyDLL(None).sleep(60)  # With the GIL held, as the real one does.

    def send_chat_completion_request(self, request):
        order = request.messages[-1]["content"]
        (self.folder / "busy").touch()
        if order == "crash":
            print("\x1b[31mpanicked at the disco\x1b[0m", file=sys.stderr, flush=True)
            os._exit(101)
        if order == "hoard":
            self.hoard.append(b"x" * 200_000_000)
        if order == "overflow":
            raise ValueError("Prompt sequence length is greater than 8192")
        if "(?=" in request.grammar:
            raise ValueError("Invalid grammar. regex parse error")
        if order == "stall":
            time.sleep(60)
        while order == "ramble":
            time.sleep(0.005)
            yield chunk("and ")
        yield chunk(json.dumps(vars(request) | self.options | {"pid": os.getpid(), "order": order}))
        yield chunk(None, "stop", SimpleNamespace(prompt_tokens=7, completion_tokens=3))
