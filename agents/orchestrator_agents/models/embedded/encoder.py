"""A BERT or XLM-RoBERTa embedding model, run by numpy. It is small enough to need no engine and no process."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from threadpoolctl import ThreadpoolController
from tokenizers import Tokenizer, Truncation

from orchestrator_agents.models.embedded import machine
from orchestrator_agents.models.embedded.weights import fingerprint

Array = Any
_MAX_TOKENS = 512
_WORDS = "embeddings.word_embeddings.weight"


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        if self._config["model_type"] not in ("bert", "xlm-roberta") or self._config["hidden_act"] != "gelu":
            raise ValueError("Its architecture is neither bert nor xlm-roberta.")
        self.name = f"{folder.resolve()} {fingerprint(folder / 'model.safetensors')}"
        self._lock, self._libraries = threading.Lock(), ThreadpoolController()
        self._by_first = json.loads((folder / "1_Pooling/config.json").read_bytes())["pooling_mode_cls_token"]
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        tensors = SafetensorsLocal(folder / "model.safetensors").tensors
        self._stored = {
            name: (each.mmap_bytes().reshape(each.shape[0], -1), each.dtype) for name, each in tensors.items()
        }
        # The vocabulary is most of the file, so it stays on disk.
        self._weights = {name: self._rows(name).squeeze() for name in tensors if name != _WORDS and "_ids" not in name}

    def _rows(self, name: str, rows: Any = slice(None)) -> Array:
        stored, kind = self._stored[name]
        return gguf.dequantize(np.asarray(stored[rows]), gguf.GGMLQuantizationType[kind]).astype(np.float32)

    def encode(self, texts: Sequence[str]) -> list[Array]:
        # A text to each core. BLAS's own threads spin as they wait for each other, which is ruinous if a core is busy.
        with self._lock, self._libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(machine.cores()) as pool:
            return list(pool.map(self._vector, texts))

    def _vector(self, text: str) -> Array:
        tokens = self._tokenizer.encode(text, encode_special_tokens=True).ids
        first = 2 if self._config["model_type"] == "xlm-roberta" else 0
        places = self._weights["embeddings.position_embeddings.weight"][first : first + len(tokens)]
        state = self._rows(_WORDS, tokens) + places + self._weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normal("embeddings", state)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            state = self._added(f"{layer}.attention.output", self._attend(f"{layer}.attention.self", state), state)
            inner = self._linear(f"{layer}.intermediate.dense", state)
            inner *= 0.5 + 0.5 * np.tanh(inner * (0.7978846 + 0.0356774 * inner * inner))  # GELU
            state = self._added(f"{layer}.output", inner, state)
        return state[0] if self._by_first else state.mean(0)

    def _attend(self, name: str, state: Array) -> Array:
        shape = (len(state), self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{name}.{part}", state).reshape(shape).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = query / query.shape[-1] ** 0.5 @ key.swapaxes(1, 2)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        return (shares @ value / shares.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(state.shape)

    def _added(self, name: str, change: Array, state: Array) -> Array:
        return self._normal(name, self._linear(f"{name}.dense", change) + state)

    def _linear(self, name: str, state: Array) -> Array:
        return state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normal(self, name: str, state: Array) -> Array:
        state = (state - state.mean(-1, keepdims=True)) / np.sqrt(
            state.var(-1, keepdims=True) + self._config["layer_norm_eps"]
        )
        return state * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
