"""Writes turns as tokens, in the model's chat format. Only the format itself can bring control tokens."""

import re
from functools import lru_cache
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from orchestrator_agents.models.embedded.errors import ANOTHER_MODEL, EngineError, LoadError
from orchestrator_agents.models.embedded.server import Server

# The template sees only these marks, of characters for private use: a turn's number, and today's date.
_TURN = re.compile("\ue000(\\d+)\ue001")
_DATE = "\ue002"
_DATE_LINE = re.compile(f"[^\n>]*{_DATE}[^\n<]*\n?")
_TRAINING_TAG = re.compile(r"({%-?\s*)(end)?generation(\s*-?%})")


class Chat:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._tokens = lru_cache(maxsize=256)(self._tokenise)
        source = server.properties["chat_template"]
        # As transformers does it.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.globals |= {name: server.properties.get(name, "") for name in ("bos_token", "eos_token")}
        jinja.globals |= {"strftime_now": lambda _: _DATE, "raise_exception": _refuse}
        try:
            self._template = jinja.from_string(_TRAINING_TAG.sub(r"\1\2with\3", source))
        except TemplateError as error:
            raise LoadError(f"Its chat template can't be read ({error}). {ANOTHER_MODEL}") from None

    def encode(self, turns: list[dict[str, str]], fixed: int) -> tuple[list[int], int]:
        """The tokens, and how many of them come before any text of the turns that are not fixed."""
        marked = [turn | {"content": f"\ue000{number}\ue001"} for number, turn in enumerate(turns)]
        frame = self._template.render(messages=marked, add_generation_prompt=True, enable_thinking=False)
        # A date would make every kept start useless the next day, and the same prompt's reply differ.
        frame = _DATE_LINE.sub("", frame)
        controls = self._controls(frame)
        tokens: list[int] = []
        ends: list[int] = []
        for piece in re.split(f"({'|'.join(map(re.escape, controls))})", frame) if controls else [frame]:
            if any(int(number) >= fixed for number in _TURN.findall(piece)):
                ends.append(len(tokens))
            if piece in controls:
                tokens.append(controls[piece])
            elif piece:
                tokens += self._tokens(_TURN.sub(lambda mark: turns[int(mark[1])]["content"], piece), False)
        return tokens, min(ends, default=len(tokens)) if fixed else 0

    def _controls(self, frame: str) -> dict[str, int]:
        """The tokens that appear only when the engine is told to look for control tokens."""
        numbers = set(self._tokens(frame, True)) - set(self._tokens(frame, False))
        named = {self._server.post("/detokenize", tokens=[number])["content"]: number for number in numbers}
        return {text: number for text, number in named.items() if number not in self._tokens(text, False)}

    def _tokenise(self, text: str, controls: bool) -> list[int]:
        return list(self._server.post("/tokenize", content=text, parse_special=controls)["tokens"])


def _refuse(message: str) -> NoReturn:
    raise EngineError(f"Its chat template refuses the prompt: {message}")
