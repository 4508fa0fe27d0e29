"""A model with random weights and a token for each byte, small enough to convert and load in a moment."""

import json

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

TEMPLATE = (
    "<|im_start|>system\nToday: {{ strftime_now('%d %B %Y') }}\n<|im_end|>"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% generation %}{{ message.content }}{% endgeneration %}<|im_end|>{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking is not defined or enable_thinking %}<think>{% endif %}"
)
WIDTH = 64
LAYER = {
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (WIDTH // 2, WIDTH),
    "self_attn.v_proj": (WIDTH // 2, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (WIDTH, WIDTH),
    "mlp.up_proj": (WIDTH, WIDTH),
    "mlp.down_proj": (WIDTH, WIDTH),
}


def build(folder, seed=0, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    texts = [*bytes_to_unicode().values(), "ĠĠ"]
    added = [
        {"id": len(texts) + number, "content": text, "special": text != "<think>"}
        for number, text in enumerate(["<|im_start|>", "<|im_end|>", "<think>"])
    ]
    config = {
        "model_type": "llama",
        "vocab_size": len(texts) + len(added),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 8192,
    }
    tokenizer = {
        "added_tokens": added,
        "pre_tokenizer": {"type": "ByteLevel"},
        "model": {"vocab": {text: number for number, text in enumerate(texts)}, "merges": [["Ġ", "Ġ"]]},
    }
    chat = {"chat_template": TEMPLATE, "bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
    for name, content in {"config": config | changes, "tokenizer": tokenizer, "tokenizer_config": chat}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    shapes = {"embed_tokens": (config["vocab_size"], WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{name}": shape for name, shape in LAYER.items()}
    random = np.random.default_rng(seed)
    tensors = {f"model.{name}.weight": random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    _write_safetensors(folder / "model.safetensors", tensors)
    return folder


def _write_safetensors(file, tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        stored = gguf.quantize(values.astype(np.float32), gguf.GGMLQuantizationType.BF16).tobytes()
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(data), len(data) + len(stored)]}
        data += stored
    text = json.dumps(header).encode()
    file.write_bytes(len(text).to_bytes(8, "little") + text + data)
