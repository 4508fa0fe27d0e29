"""A model that runs on this machine, constrained to each prompt's JSON Schema."""

import time
from contextlib import suppress
from pathlib import Path

from orchestrator_agents.models.embedded.host import PipeMessage, host_of
from orchestrator_agents.models.profiles import Mode, card_for, profile_for
from orchestrator_agents.models.replies import make_reply
from orchestrator_agents.models.request import messages
from orchestrator_agents.models.response import Completion, is_overflow
from orchestrator_agents.models.schemas import reduce_schema
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.canonical import clean_text, one_line, to_text
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import Fault, ModelSettings, Prompt, Reply

# One space after a comma or colon, as models are used to. With any more, a small one can get lost in it.
_SPACING: JsonObject = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class EmbeddedModel:
    def __init__(self, settings: ModelSettings) -> None:
        if settings.base_url or settings.native_tools or settings.reasoning_effort or settings.extra_body:
            raise InputError("The embedded profile takes no base_url, native_tools, reasoning_effort or extra_body.")
        self.card = card_for(settings)
        self._settings = settings
        self._profile = profile_for(settings)
        self._source = _source(settings.name)

    async def prepare(self) -> None:
        await host_of(self._source).ask(None)

    async def aclose(self) -> None:
        """The model stays loaded for the next run, and goes when this process does."""

    async def complete(self, prompt: Prompt) -> Reply:
        started = time.monotonic()
        faults: list[Fault] = []
        # A capability's own schema may hold a pattern, or more, that the grammar engine refuses.
        grammars: list[tuple[Mode, JsonObject, bool]] = [
            ("schema", prompt.reply_schema, True),
            ("schema", prompt.reply_schema, False),
            ("object", {"type": "object"}, False),
        ]
        restarts = min(self._settings.retries, 1)
        seconds = self._settings.timeout or self._profile.timeout
        while True:
            mode, schema, guided = grammars[0]
            answer = await host_of(self._source).ask(self._request(prompt, schema, guided), seconds)
            outcome = self._outcome(answer)
            if "died" in answer:
                again, restarts = restarts > 0, restarts - 1
            else:
                again = isinstance(outcome, Fault) and outcome.kind == "format" and len(grammars) > 1
                grammars.pop(0)
            if isinstance(outcome, Completion) or not again:
                return make_reply(self._settings, prompt, outcome, mode=mode, retried=faults, started=started)
            faults.append(outcome)

    def _request(self, prompt: Prompt, schema: JsonObject, guided: bool) -> PipeMessage:
        return {
            "messages": messages(prompt),
            "fixed": prompt.fixed,
            "max_tokens": (self._settings.max_tokens or self._profile.max_tokens) * prompt.room,
            "temperature": self._settings.temperature or 0,
            "grammar": _grammar(schema, guided),
        }

    def _outcome(self, answer: PipeMessage) -> Completion | Fault:
        subject = f"The embedded model {self.card.name}"
        if cause := answer.get("not_loaded"):
            return Fault(kind="unavailable", detail=one_line(f"{subject} can't be loaded. {cause}", 600))
        if cause := answer.get("died"):
            return Fault(kind="unavailable", detail=f"{subject} stopped. {cause}")
        if seconds := answer.get("timeout"):
            return Fault(kind="timeout", detail=f"{subject} gave no whole reply in {seconds:g} s. Raise its timeout.")
        if "error" not in answer:
            counts = {name: answer[name] for name in ("input_tokens", "output_tokens")}
            return Completion(clean_text(answer["content"]), finish_reason=answer["finish_reason"], **counts)
        detail = one_line(f"{subject} failed: {answer['error']}", 400)
        if is_overflow(answer["error"]):
            return Fault(kind="overflow", detail=detail)
        return Fault(kind="format" if "grammar" in answer["error"].lower() else "rejected", detail=detail)


def _grammar(schema: JsonObject, guided: bool) -> str:
    """In the notation of llguidance, which the engine is built with."""
    reduced = reduce_schema(schema, "open", guided=guided) or {}
    text = clean_text(to_text(reduced | {"x-guidance": _SPACING}))
    # Where only one text can follow, the engine forces its tokens, and would take "<|im_end|>" for a control token.
    return f"%llguidance {to_text({'no_forcing': '<' in text})}\nstart: %json {text}"


def _source(name: str) -> str:
    """A folder's or a GGUF file's full path, or else a hub model's name."""
    with suppress(OSError, RuntimeError):
        if (path := Path(name).expanduser()).is_dir() or (path.is_file() and path.suffix.lower() == ".gguf"):
            return str(path.resolve())
    if name.lower().endswith(".gguf"):
        raise InputError(f"The embedded model's file {name} does not exist.")
    if name.startswith(("/", ".", "~")):
        raise InputError(
            f"The embedded model's folder {name} does not exist. Give a folder, a .gguf file or a hub model's name."
        )
    return name
