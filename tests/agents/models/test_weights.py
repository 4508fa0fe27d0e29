"""Getting an embedded model's weights, and telling a person when that can't work."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from gguf.utility import SafetensorsLocal

from orchestrator_agents.models.doctor import examine, usable
from orchestrator_agents.models.embedded import conversion, machine
from orchestrator_agents.models.embedded.errors import LoadError
from orchestrator_contracts.errors import InputError
from orchestrator_contracts.model import ModelSettings
from tests.agents.models import tiny
from tests.agents.models.embedding import echo, embedded, failure, stop_children

COMMIT = "a" * 40
FIND = "import sys; from orchestrator_agents.models.embedded import weights; weights.find(sys.argv[1], print)"


@pytest.fixture
def hub(folder, monkeypatch):
    """Serves the tiny model as some/tiny. `sizes` overrides what it says of a file."""
    state = SimpleNamespace(sizes={}, fetched=[])

    def size(file):
        return state.sizes.get(file.name, file.stat().st_size)

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            if "some/tiny" not in path:
                self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
            elif "/resolve/" in path:
                file = folder / path.rpartition("/")[2]
                state.fetched += [file.name] if self.command == "GET" else []
                headers = {"ETag": hashlib.sha1(file.read_bytes()).hexdigest(), "Content-Length": size(file)}
                self.answer(200, file.read_bytes(), headers | {"X-Repo-Commit": COMMIT})
            elif "/tree/" in path:
                tree = [{"type": "file", "path": f.name, "size": size(f), "oid": COMMIT} for f in folder.iterdir()]
                self.answer(200, json.dumps(tree).encode(), {})
            else:
                self.answer(200, json.dumps({"id": "some/tiny", "sha": COMMIT}).encode(), {})

        do_HEAD = do_GET

        def answer(self, status, body, headers):
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield state
        server.shutdown()


async def works(name):
    reply = await embedded(name).complete(echo("hello"))
    stop_children()
    return reply.error.detail if reply.error else reply.content == '{"echo": "hello"}'


async def test_a_hub_model_is_downloaded_once_and_then_needs_no_network(hub, monkeypatch, capfd):
    assert await works("some/tiny") is True
    assert "Downloading some/tiny" in capfd.readouterr().err
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert await works("some/tiny") is True
    assert capfd.readouterr() == ("", "")


async def test_a_download_that_lacks_a_shard_is_finished(hub, folder, tmp_path):
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"all": "model.safetensors"}}))
    assert await works("some/tiny") is True
    shard = next(tmp_path.glob(".state/hub/**/snapshots/*/model.safetensors"))
    shard.unlink()
    assert await works("some/tiny") is True


async def test_a_model_that_is_not_cached_needs_the_network(folder):
    await embedded("some/tiny").prepare()
    assert "could not be downloaded" in await failure("some/tiny")


async def test_a_name_that_the_hub_does_not_know_is_reported(hub):
    assert "no such folder or hub model" in await failure("some/typo")


@pytest.mark.parametrize(
    ("config", "size", "message"),
    [
        ({}, 10**15, "GB of memory"),
        ({"num_hidden_layers": 10**7}, 1000, "GB of memory"),
        ({"model_type": "qwen3"}, 1000, "architecture is qwen3, not one of llama, smollm3, granite"),
    ],
)
async def test_a_model_that_cannot_run_is_refused_before_its_download(hub, folder, config, size, message):
    tiny.build(folder, **config)
    hub.sizes["model.safetensors"] = size
    detail = await failure("some/tiny")
    assert (message in detail, "ORCHESTRATOR_EMBEDDED_MODEL" in detail, hub.fetched) == (True, True, ["config.json"])


async def test_too_little_disk_is_told_before_the_download(hub):
    hub.sizes["tokenizer.json"] = 10**16
    detail = await failure("some/tiny")
    assert ("GB of disk" in detail, "ORCHESTRATOR_EMBEDDED_MODEL" in detail) == (True, True)
    assert hub.fetched == ["config.json"]


@pytest.mark.parametrize("limit", ["memory.max", "user/memory.max", "memory/user/job/memory.limit_in_bytes"])
def test_a_control_groups_limits_count(tmp_path, monkeypatch, write, limit):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path / "groups")
    monkeypatch.setattr(machine, "OWN_CGROUPS", write("own", "0::/user/job\n"))
    write("groups/user/job/memory.max", "max\n")
    write("groups/user/job/cpu.max", "max 100000\n")
    machine.check_memory(1e9)
    write(f"groups/{limit}", "500000000\n")
    with pytest.raises(LoadError, match=r"needs 1\.0 GB of memory, and has 0\.5 GB"):
        machine.check_memory(1e9)
    write("groups/cpu.max", "50000 100000\n")
    assert machine.cores() == 1


@pytest.mark.skipif("X86_V3" not in np.show_config(mode="dicts")["SIMD Extensions"].get("found", []), reason="x86 only")
async def test_a_processor_without_avx2_is_told_before_the_download(hub, monkeypatch):
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", "X86_V3")
    assert ("lacks AVX2" in await failure("some/tiny"), hub.fetched) == (True, [])


async def test_a_platform_without_the_engine_is_reported(folder, monkeypatch):
    (folder / "xllamacpp.py").write_text("raise ImportError('no wheel')")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    assert "xllamacpp does not run here (no wheel)" in await failure(folder)


async def test_converted_weights_are_kept_until_they_are_outdated_or_damaged(folder, tmp_path, capfd):
    async def converts():
        assert await works(folder) is True
        return "Converting" in capfd.readouterr().err

    assert [await converts(), await converts()] == [True, False]
    tiny.build(folder, seed=1)
    assert [await converts(), await converts()] == [True, False]
    (kept,) = tmp_path.rglob("*.gguf")
    os.truncate(kept, kept.stat().st_size - 100)
    kept.with_suffix(".gguf.part").write_text("left by a process that was killed")
    assert [await converts(), await converts()] == [True, False]
    assert not list(tmp_path.rglob("*.part"))


def test_processes_that_start_together_convert_once(folder):
    started = [subprocess.Popen([sys.executable, "-c", FIND, folder], stdout=subprocess.PIPE) for _ in range(3)]
    told = b"".join(process.communicate()[0] for process in started)
    assert ([process.returncode for process in started], told.count(b"100%")) == ([0, 0, 0], 1)


def test_weights_are_quantised_and_rotated_rows_interleaved(folder, tmp_path):
    conversion.convert(folder, tmp_path / "tiny.gguf", lambda done: None)
    written = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "tiny.gguf").tensors}
    types = [written[f"{name}.weight"].tensor_type.name for name in ("token_embd", "blk.0.attn_k", "output_norm")]
    assert types == ["Q8_0", conversion.QUANTISATION.name, "F32"]
    stored = SafetensorsLocal(folder / "model.safetensors").tensors["model.layers.0.self_attn.k_proj.weight"]
    rows = gguf.dequantize(np.asarray(stored.mmap_bytes()), gguf.GGMLQuantizationType.BF16).reshape(stored.shape)
    expected = gguf.quantize(rows[[0, 16, 1, 17]], conversion.QUANTISATION)
    assert (written["blk.0.attn_k.weight"].data[:4] == expected).all()


async def test_a_gguf_file_is_used_as_it_is(folder, tmp_path):
    conversion.convert(folder, tmp_path / "tiny.gguf", lambda done: None)
    assert await works("tiny.gguf") is True
    assert list(tmp_path.rglob("*.gguf")) == [tmp_path / "tiny.gguf"]
    (tmp_path / "tiny.gguf").write_text("not a model")
    assert "The engine can't read" in await failure("tiny.gguf")
    with pytest.raises(InputError, match=r"other\.gguf does not exist"):
        embedded("other.gguf")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("config.json", lambda data: b"[", "not a model's configuration"),
        ("config.json", lambda data: data.replace(b"hidden_size", b"width"), "no valid hidden_size"),
        ("config.json", lambda data: data[:-1] + b', "rope_scaling": {"type": "yarn"}}', "scales positions by yarn"),
        ("tokenizer.json", lambda data: data.replace(b"ByteLevel", b"Metaspace"), "not a byte-level one"),
        ("tokenizer_config.json", lambda data: data.replace(b"chat_template", b"other"), "no chat template"),
        ("model.safetensors", lambda data: data[:-10], "model.safetensors is cut short"),
        ("model.safetensors", lambda data: b"", "are damaged"),
    ],
)
async def test_a_folder_that_cannot_be_converted_is_explained(folder, name, change, message):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    assert message in await failure(folder)


async def test_a_folder_without_weights_is_reported(folder):
    (folder / "model.safetensors").unlink()
    findings = await examine(ModelSettings(name=str(folder), profile="embedded"), Path("cache"))
    assert not usable(findings)
    assert "The folder needs" in findings[0].detail
