"""The part of OpenAI's chat API that the service speaks."""

from typing import Literal

from pydantic import ConfigDict, Field, StrictBool

from orchestrator_contracts.base import Contract
from orchestrator_contracts.service import Problem


class _Lenient(Contract):
    # Clients send many options, such as `temperature`, that mean nothing to a run.
    model_config = ConfigDict(extra="ignore", defer_build=False)


class ChatPart(_Lenient):
    type: str
    """Only `text` can be read."""
    text: str = ""


class ChatMessage(_Lenient):
    role: str = Field(examples=["user"])
    content: str | list[ChatPart] | None = None

    @property
    def parts(self) -> list[ChatPart]:
        return self.content if isinstance(self.content, list) else [ChatPart(type="text", text=self.content or "")]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts).strip()


class StreamOptions(_Lenient):
    include_usage: StrictBool | None = None


class TextFormat(_Lenient):
    type: Literal["text"]


class ChatRequest(_Lenient):
    model: str = Field(examples=["orchestrator"])
    messages: list[ChatMessage] = Field(min_length=1, examples=[[{"role": "user", "content": "What is 2 + 3?"}]])
    """The last is the request, and must be the user's."""
    user: str | None = Field(default=None, max_length=200)
    """Whom the key acts for. Each has conversations and retries of their own."""
    safety_identifier: str | None = Field(default=None, max_length=200)
    """OpenAI's later name for `user`."""
    stream: StrictBool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tool_choice: Literal["none", "auto"] | None = None
    """The caller's tools are never called."""
    response_format: TextFormat | None = None


class ChatReply(Contract):
    role: Literal["assistant"] = "assistant"
    content: str


class ChatChoice(Contract):
    index: int = 0
    message: ChatReply
    finish_reason: Literal["stop"] = "stop"


class ChatUsage(Contract):
    """Of all the run's model calls."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class ChatCompletion(Contract):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[ChatChoice]
    usage: ChatUsage
    run_id: str


class ChatModel(Contract):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "orchestrator"


class ChatModels(Contract):
    object: Literal["list"] = "list"
    data: list[ChatModel]


class ChatError(Contract):
    message: str
    type: str
    param: str | None = None
    code: str | None = None


class ChatProblem(Problem):
    error: ChatError
