"""Downloads and loads an embedding model on a thread of its own, so that no search waits long for the hub."""

import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import cached
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from tqdm.auto import tqdm

from orchestrator_agents.models.embedded.activity import Activity, announce

if TYPE_CHECKING:
    from orchestrator_agents.models.embedded.encoder import Encoder

STALLED_SECONDS = 20.0
_MOST_SECONDS = 300
_CONNECT_SECONDS = 3
_FILES = ("1_Pooling/config.json", "config.json", "tokenizer.json", "model.safetensors")


class _Loading:
    def __init__(self, name: str) -> None:
        self._began = self._moved = time.monotonic()
        self._bytes = 0
        self._loaded: Future[Encoder] = Future()
        threading.Thread(target=self._load, args=[name], name="embedding-model", daemon=True).start()

    def result(self) -> "Encoder":
        while not wait([self._loaded], 0.1).done:
            if time.monotonic() > min(self._moved + STALLED_SECONDS, self._began + _MOST_SECONDS):
                raise TimeoutError("It is still being downloaded or loaded.")
        return self._loaded.result()

    def _load(self, name: str) -> None:
        try:
            is_folder = name.startswith(("/", ".", "~")) or Path(name).is_dir()
            folder = Path(name).expanduser() if is_folder else self._download(name)
            from orchestrator_agents.models.embedded.encoder import Encoder

            self._loaded.set_result(Encoder(folder))
        except Exception as error:
            self._loaded.set_exception(error)

    def _download(self, name: str) -> Path:
        with suppress(OSError):
            return [Path(hf_hub_download(name, file, local_files_only=True)) for file in _FILES][-1].parent
        if constants.HF_HUB_OFFLINE:
            raise OSError("It is not downloaded, and HF_HUB_OFFLINE is set.")
        # A download would try again and again, and log each try.
        found = get_hf_file_metadata(hf_hub_url(name, _FILES[-1]), timeout=_CONNECT_SECONDS)
        size = found.size or 1
        text = f"Downloading {name} ({size / 1e6:.0f} MB) to {constants.HF_HUB_CACHE}, once"

        class Bar(tqdm):  # type: ignore[type-arg]
            def display(bar, msg: str | None = None, pos: int | None = None) -> None:
                # The hub keeps several bars. The furthest counts.
                self._moved, self._bytes = time.monotonic(), max(self._bytes, bar.n)
                announce(Activity(text, min(self._bytes / size, 1), setup=True))

            def close(bar) -> None:
                """It would print a blank line."""

        try:
            return [Path(hf_hub_download(name, file, tqdm_class=Bar)) for file in _FILES][-1].parent
        finally:
            announce(None)


loading = cached({}, condition=threading.Condition())(_Loading)
"""One for each name, for as long as this process lives."""
