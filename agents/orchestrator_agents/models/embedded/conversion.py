"""Writes a folder of safetensors as one quantised GGUF file, a tensor at a time."""

import json
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt, ValidationError

from orchestrator_agents.models.embedded import machine
from orchestrator_agents.models.embedded.errors import ANOTHER_MODEL, LoadError

QUANTISATION = Type.Q8_0
"""Q4_0 is a third quicker, but a small model then adds needless conditions and terms to what it writes."""
VERSION = 1
"""Raise it when the files that this writes change, so that kept ones are replaced."""
ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3, "granite": gguf.MODEL_ARCH.GRANITE}

_ROWS_AT_ONCE = 512


class WeightsConfig(BaseModel):
    """config.json, with the defaults of transformers."""

    model_type: str
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt = 2048
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None
    attention_multiplier: float = 1
    embedding_multiplier: float = 1
    residual_multiplier: float = 1
    logits_scaling: float = 1

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def rope(self) -> dict[str, Any]:
        """Version 5 of transformers gathers these under one key."""
        given = self.rope_parameters or self.rope_scaling or {}
        return {"rope_type": given.get("type", "default"), "rope_theta": self.rope_theta} | given

    @property
    def bytes_per_token(self) -> int:
        """Of context: a key and a value in each layer, at 16 bits."""
        return self.num_hidden_layers * self.kv_heads * self.head_size * 4


def read_config(file: Path) -> WeightsConfig:
    try:
        fields = json.loads(file.read_bytes())
        if fields.get("model_type") not in ARCHITECTURES:
            raise _unsupported(f"Its architecture is {fields.get('model_type')}, not one of {', '.join(ARCHITECTURES)}")
        config = WeightsConfig.model_validate(fields)
    except ValidationError as error:
        raise LoadError(f"Its config.json has no valid {error.errors()[0]['loc'][0]}.") from None
    except (ValueError, AttributeError, TypeError):
        raise LoadError("Its config.json is not a model's configuration in JSON.") from None
    if config.rope["rope_type"] not in ("default", "llama3"):
        raise _unsupported(f"It scales positions by {config.rope['rope_type']}")
    return config


def converted_size(size: int) -> float:
    """At most, from weights of 16 bits. A tenth more allows for the tokenizer and the norms."""
    weights, block_bytes = gguf.GGML_QUANT_SIZES[QUANTISATION]
    return 1.1 * size / 2 * block_bytes / weights


def convert(folder: Path, target: Path, advance: Callable[[float], None]) -> None:
    config = read_config(folder / "config.json")
    writer = gguf.GGUFWriter(target, config.model_type)
    try:
        _describe_model(writer, config)
        _describe_tokenizer(writer, config, folder)
        _write_tensors(writer, config, _tensors(folder, config), advance)
    except (ValueError, KeyError, TypeError) as error:
        raise LoadError(f"Its files in {folder} are damaged ({error}). Delete them, and get them again.") from None
    finally:
        writer.close()
    with target.open("rb+") as written:
        os.fsync(written.fileno())


def _unsupported(reason: str) -> LoadError:
    return LoadError(f"{reason}, so it can't be converted. A .gguf file of it may work. {ANOTHER_MODEL}")


def _describe_model(writer: gguf.GGUFWriter, config: WeightsConfig) -> None:
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if config.model_type == "granite":
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)


def _describe_tokenizer(writer: gguf.GGUFWriter, config: WeightsConfig, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    splitting = json.dumps(tokenizer["pre_tokenizer"])
    if "ByteLevel" not in splitting:
        raise _unsupported("Its tokenizer is not a byte-level one")
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    types = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        texts[added["id"]] = added["content"]
        # The engine finds user-defined tokens in any text, and a document's "<think>" must stay text.
        is_control = added["special"] or added["content"].startswith("<")
        types[added["id"]] = gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    # The engine knows the rules that cut text into words by name: Llama 3's, or GPT-2's with single digits.
    writer.add_tokenizer_pre("llama-bpe" if "{1,3}" in splitting else "smollm")
    writer.add_token_list([texts.get(number, f"[PAD{number}]") for number in range(config.vocab_size)])
    writer.add_token_types([types.get(number, gguf.TokenType.UNUSED) for number in range(config.vocab_size)])
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=config.vocab_size)
    if not special.chat_template:
        raise LoadError(f"It has no chat template, so it is not a model for chat. {ANOTHER_MODEL}")
    special.add_to_gguf(writer, quiet=True)


def _tensors(folder: Path, config: WeightsConfig) -> dict[str, LocalTensor]:
    """By the engine's names."""
    names = gguf.get_tensor_name_map(ARCHITECTURES[config.model_type], config.num_hidden_layers)
    tensors = {}
    for file in sorted(folder.glob("*.safetensors")):
        for key, tensor in SafetensorsLocal(file).tensors.items():
            if key.endswith("rotary_emb.inv_freq"):  # The engine computes these.
                continue
            name = names.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None or tensor.dtype not in ("F32", "F16", "BF16"):
                raise _unsupported(f"It has the tensor {key}, of type {tensor.dtype}")
            if tensor.data_range.offset + tensor.data_range.size > file.stat().st_size:
                raise ValueError(f"{file.name} is cut short")
            tensors[name] = tensor
    return tensors


def _write_tensors(
    writer: gguf.GGUFWriter, config: WeightsConfig, tensors: dict[str, LocalTensor], advance: Callable[[float], None]
) -> None:
    for name, tensor in tensors.items():
        kind = _stored_as(tensor)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
    if (factors := _rope_factors(config)) is not None:
        writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    with ThreadPoolExecutor(machine.cores()) as pool:
        for count, (name, tensor) in enumerate(tensors.items(), 1):
            order = _row_order(name, tensor.shape[0], config.head_size)
            batches = np.array_split(order, math.ceil(len(order) / _ROWS_AT_ONCE))
            quantise = partial(_quantised, tensor, _stored_as(tensor))
            writer.write_tensor_data(np.concatenate(list(pool.map(quantise, batches))))
            advance(count / len(tensors))
    if factors is not None:
        writer.write_tensor_data(factors)


def _stored_as(tensor: LocalTensor) -> Type:
    fits = len(tensor.shape) == 2 and tensor.shape[1] % gguf.GGML_QUANT_SIZES[QUANTISATION][0] == 0
    return QUANTISATION if fits else Type.F32


def _row_order(name: str, rows: int, head_size: int) -> NDArray[Any]:
    """transformers rotates the two halves of a head against each other, and the engine neighbouring rows."""
    order = np.arange(rows)
    rotated = ".attn_q." in name or ".attn_k." in name
    return order.reshape(-1, 2, head_size // 2).swapaxes(1, 2).ravel() if rotated else order


def _quantised(tensor: LocalTensor, kind: Type, rows: NDArray[Any]) -> NDArray[Any]:
    stored = np.asarray(tensor.mmap_bytes()).reshape(tensor.shape[0], -1)[rows]
    # The library works on 16 rows at a time. With long ones it spends less in Python, where threads take turns.
    stored = stored.reshape(math.gcd(len(rows), 64), -1)
    return gguf.quantize(gguf.dequantize(stored, Type[tensor.dtype]), kind).ravel()


def _rope_factors(config: WeightsConfig) -> NDArray[np.float32] | None:
    """Llama 3 slows its long waves by `factor`, leaves the short ones, and blends those between."""
    rope = config.rope
    if rope["rope_type"] != "llama3":
        return None
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, config.head_size, 2) / config.head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), np.float32)
