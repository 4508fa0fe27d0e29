"""An embedded model's weights: downloaded once, and quantised once where the machine has room to keep them."""

import ctypes
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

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
CPU_INFO = Path("/proc/cpuinfo")
MEMORY_TO_KEEP = 4
"""Times the weights' size. Writing the quantised ones out peaks at three times."""
MADV_DONTNEED = 4


class LoadError(Exception):
    """Says what to do about it."""


def find_weights(name: str, terminal: Any) -> str:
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
    folder = _download(name, terminal)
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


def quantisation() -> str:
    """On x86 the engine's quick kernel for Q8_0 needs VNNI. Without that, Q6K reads prompts about six times as fast."""
    with suppress(OSError):
        flags = set(CPU_INFO.read_text().split())
        if "avx2" in flags and not flags & {"avx512_vnni", "avx_vnni"}:
            return "Q6K"
    return "Q8_0"


def load(folder: str, start: Callable[..., Any], terminal: Any) -> Any:
    """The engine, from `start`. Kept weights only save time, so any trouble with them leads to a plain start."""
    with suppress(Exception):
        kept = _kept_path(folder)
        if shards := sorted(map(str, kept.glob("*.uqff"))):
            return _from_kept(kept, shards, start)
        if _has_room(folder, kept.parent):
            if terminal.isatty():
                terminal.write(f"Keeping quantised weights in {kept.parent}, so that later starts are quicker.\n")
            return _keeping(kept, start)
    return start(quantisation())


def _kept_path(folder: str) -> Path:
    """Beside the download, under a name that changes with the weights and with the engine."""
    from huggingface_hub import cached_assets_path

    files = [*sorted(Path(folder).glob("*.safetensors")), Path(folder, "config.json")]
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return cached_assets_path("orchestrator", quantisation(), _digest(folder)) / _digest([version("mistralrs"), stamps])


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _has_room(folder: str, place: Path) -> bool:
    size = sum(file.stat().st_size for file in Path(folder).glob("*.safetensors"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container's own limit, which is "max" if it has none.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory > MEMORY_TO_KEEP * size and shutil.disk_usage(place).free > 2 * size


def _keeping(kept: Path, start: Callable[..., Any]) -> Any:
    for outdated in kept.parent.iterdir():
        shutil.rmtree(outdated, ignore_errors=True)
    part = kept.with_name(f"{os.getpid()}.part")
    part.mkdir()
    try:
        engine = start(quantisation(), write_uqff=str(part / "weights.uqff"))
        with suppress(OSError):  # Another process was quicker.
            part.rename(kept)
        return engine
    finally:
        shutil.rmtree(part, ignore_errors=True)


def _from_kept(kept: Path, shards: list[str], start: Callable[..., Any]) -> Any:
    try:
        engine = start(None, from_uqff=shards)
    except Exception:
        shutil.rmtree(kept)
        raise
    # The engine has copied the weights, and yet leaves their files mapped, which would count as memory in use.
    for mapping in Path("/proc/self/maps").read_text().splitlines() if sys.platform == "linux" else ():
        if mapping.endswith(".uqff") and mapping.split()[1].startswith("r-"):
            first, end = (int(address, 16) for address in mapping.split()[0].split("-"))
            ctypes.CDLL(None).madvise(ctypes.c_void_p(first), ctypes.c_size_t(end - first), MADV_DONTNEED)
    return engine
