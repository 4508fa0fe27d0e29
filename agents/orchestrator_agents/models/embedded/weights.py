"""An embedded model's weights as a GGUF file: downloaded once, converted once, and kept in the Hugging Face cache."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import constants, errors, hf_hub_download, snapshot_download
from tqdm.auto import tqdm

from orchestrator_agents.models.embedded import conversion, machine
from orchestrator_agents.models.embedded.activity import Activity, ActivityWatcher
from orchestrator_agents.models.embedded.errors import ANOTHER_MODEL, LoadError
from orchestrator_agents.models.embedded.server import CONTEXT, SLOTS
from orchestrator_capabilities.credentials import hidden

# Patterns match across folders, and repositories keep other formats of their weights in those.
FILES: dict[str, Any] = {
    "allow_patterns": [
        "*.safetensors",
        "*.safetensors.index.json",
        "*config.json",
        "tokenizer.json",
        "chat_template.*",
    ],
    "ignore_patterns": ["*/*", "consolidated*"],
}
KEPT = Path(constants.HF_ASSETS_CACHE, "orchestrator")
WORKING_MEMORY = 1e9
"""Beside the weights and the context: the engine's buffers, and both processes' Python."""


def find(name: str, tell: ActivityWatcher) -> Path:
    """`name` is a GGUF file, a folder or a hub model."""
    if Path(name).is_file():
        machine.check_memory(Path(name).stat().st_size + WORKING_MEMORY)
        return Path(name)
    folder = Path(name) if Path(name).is_dir() else _downloaded(name) or _download(name, tell)
    if not _holds_model(folder):
        raise LoadError("The folder needs config.json, tokenizer.json and all of its .safetensors weights.")
    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    _check_model(folder / "config.json", size)
    return _converted(name, folder, size, tell)


def fingerprint(*files: Path) -> str:
    """Changes when one of them does, without reading gigabytes."""
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _holds_model(folder: Path) -> bool:
    needed = {"config.json", "tokenizer.json"}
    with suppress(OSError, ValueError, KeyError):  # A download may have been cut short between two shards.
        needed.update(json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values())
    return any(folder.glob("*.safetensors")) and all((folder / name).is_file() for name in needed)


def _check_model(config_file: Path, size: int) -> None:
    config = conversion.read_config(config_file)
    machine.check_memory(conversion.converted_size(size) + SLOTS * CONTEXT * config.bytes_per_token + WORKING_MEMORY)


def _downloaded(name: str) -> Path | None:
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, local_files_only=True, **FILES))
        return folder if _holds_model(folder) else None
    return None


def _download(name: str, tell: ActivityWatcher) -> Path:
    with _hub_errors_explained():
        files = snapshot_download(name, dry_run=True, **FILES)
        size = sum(file.file_size for file in files if file.filename.endswith(".safetensors"))
        if not size or not {"config.json", "tokenizer.json"} <= {file.filename for file in files}:
            raise LoadError(
                f"Its repository lacks config.json, tokenizer.json or .safetensors weights. {ANOTHER_MODEL}"
            )
        _check_model(Path(hf_hub_download(name, "config.json")), size)
        missing = sum(file.file_size for file in files if file.will_download)
        machine.check_disk(Path(constants.HF_HUB_CACHE), missing + conversion.converted_size(size))
        text = f"Downloading {name} ({machine.gigabytes(missing)}) to {constants.HF_HUB_CACHE}, once"

        class Bar(tqdm):  # type: ignore[type-arg]
            def display(self, msg: str | None = None, pos: int | None = None) -> None:
                # The hub keeps several bars. This one counts the bytes written.
                if self.desc.startswith("Reconstructing"):
                    tell(Activity(text, min(self.n / max(missing, 1), 1), setup=True))

        tell(Activity(text, setup=True))
        return Path(snapshot_download(name, tqdm_class=Bar, **FILES))


@contextmanager
def _hub_errors_explained() -> Iterator[None]:
    try:
        yield
    except LoadError:
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, errors.DryRunError) and error.__cause__ else error
        if isinstance(cause, errors.GatedRepoError):
            raise LoadError("It is gated: accept its terms on the hub, and set HF_TOKEN.") from None
        if isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError):
            raise LoadError(
                "There is no such folder or hub model. Check the name, or set HF_TOKEN if it is private."
            ) from None
        said = hidden(str(error.__cause__ or error)).partition("\n")[0][:200]
        raise LoadError(
            f"It could not be downloaded ({said}). Check the name, the network and the disk space."
        ) from None


def _converted(name: str, folder: Path, size: int, tell: ActivityWatcher) -> Path:
    sources = sorted(file for pattern in FILES["allow_patterns"] for file in folder.glob(pattern))
    home = KEPT / "weights" / digest(name)
    kept = home / f"{conversion.QUANTISATION.name}-{conversion.VERSION}-{fingerprint(*sources)}.gguf"
    if _is_whole(kept):
        return kept
    text = f"Converting {name} to {conversion.QUANTISATION.name} in {KEPT}, once"
    tell(Activity(text, setup=True))
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if not _is_whole(kept):  # Another process may have been quicker.
            for outdated in home.glob("*.gguf*"):
                outdated.unlink()
            machine.check_disk(home, conversion.converted_size(size))
            part = kept.with_suffix(".gguf.part")
            try:
                conversion.convert(folder, part, lambda done: tell(Activity(text, done, setup=True)))
                kept.with_suffix(".gguf.size").write_text(str(part.stat().st_size))
                part.replace(kept)
            finally:
                part.unlink(missing_ok=True)
    return kept


def _is_whole(kept: Path) -> bool:
    with suppress(OSError, ValueError):
        return kept.stat().st_size == int(kept.with_suffix(".gguf.size").read_text())
    return False
