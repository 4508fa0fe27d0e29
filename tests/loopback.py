"""An OpenAI-compatible server on 127.0.0.1, whose replies a test scripts."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Body = dict[str, Any]


@dataclass(frozen=True)
class Raw:
    """A whole HTTP response. Status 0 closes the connection without one.

    Text and bytes are sent as they are, an iterator of bytes piece by piece, and anything else as JSON.
    """

    status: int
    body: Any = ""
    headers: dict[str, str] = field(default_factory=dict)


Handler = Callable[[Body], str | Body | Raw]


def completion(content: Any, finish_reason: str = "stop", **message: Any) -> Body:
    """The body of a successful response, of 100 input and 20 output tokens."""
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content} | message,
    }
    return {
        "id": "chatcmpl-loopback",
        "object": "chat.completion",
        "created": 0,
        "model": "loopback",
        "choices": [choice],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def in_turn(*replies: str | Body | Raw) -> Handler:
    """A handler that gives these replies in order, and then repeats the last."""
    remaining = iter(replies)
    return lambda _: next(remaining, replies[-1])


class Loopback:
    """Serves while it is open. The handler gets each request's body, on the thread of its connection.

    It returns the reply's content as text, or as a dict to be written as JSON, or else a `Raw` response.
    """

    def __init__(self, handler: Handler) -> None:
        self.handler = handler
        self.requests: list[Body] = []
        self.headers: list[dict[str, str]] = []
        """Of each request, with names in lower case, and the path under ":path"."""
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Connection)
        self._server.loopback = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def respond(self, body: Body, headers: dict[str, str]) -> Raw:
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
        reply = self.handler(body)
        if isinstance(reply, Raw):
            return reply
        return Raw(200, completion(reply if isinstance(reply, str) else json.dumps(reply)))


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    loopback: Loopback

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that gives up is part of many tests. A broken handler is not.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: _Server

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if len(data) < length:
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()} | {":path": self.path}
        raw = self.server.loopback.respond(json.loads(data), headers)
        if raw.status == 0:
            self.close_connection = True
            return
        self.send_response(raw.status)
        for name, value in ({"Content-Type": "application/json"} | raw.headers).items():
            self.send_header(name, value)
        if isinstance(raw.body, Iterator):
            self._send_pieces(raw.body)
        else:
            self._send_whole(raw.body)

    def _send_whole(self, body: Any) -> None:
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _send_pieces(self, pieces: Iterator[bytes]) -> None:
        self.send_header("Connection", "close")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)
            self.wfile.flush()

    def log_message(self, format: str, *args: Any) -> None:
        pass
