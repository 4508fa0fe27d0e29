"""The engine's state after each fixed start, on disk, so that no process has to read that start again."""

import os
import zlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from orchestrator_agents.models.embedded.errors import EngineError
from orchestrator_agents.models.embedded.server import SLOTS, Server
from orchestrator_agents.models.embedded.weights import KEPT, digest, fingerprint

FOLDER = KEPT / "starts"
MAX_BYTES = 2e9


class Starts:
    """They only save time, so any trouble with a file is a miss."""

    def __init__(self, server: Server, weights: Path) -> None:
        self._server = server
        self._maker = (str(weights), fingerprint(weights), version("xllamacpp"), SLOTS)

    def restore(self, slot: int, tokens: list[int]) -> bool:
        for file in FOLDER.glob(f"{digest((self._maker, tokens))}-*.state"):
            with suppress(OSError, EngineError):
                # The engine checks a file's layout, but would take wrong numbers in it.
                if file.stem.endswith(_checksum(file)):
                    self._server.post(f"/slots/{slot}?action=restore", filename=file.name)
                    with suppress(OSError):
                        os.utime(file)
                    return True
                file.unlink()
        return False

    def save(self, slot: int, tokens: list[int]) -> None:
        """The slot must hold these tokens and no others."""
        part = FOLDER / f"{os.getpid()}.part"
        with suppress(OSError, EngineError):
            FOLDER.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                self._server.post(f"/slots/{slot}?action=save", filename=part.name)
                part.replace(FOLDER / f"{digest((self._maker, tokens))}-{_checksum(part)}.state")
            finally:
                part.unlink(missing_ok=True)
            _drop_least_used()


def _checksum(file: Path) -> str:
    return f"{zlib.crc32(file.read_bytes()):08x}"


def _drop_least_used() -> None:
    size = 0
    for file in sorted(FOLDER.iterdir(), key=lambda file: file.stat().st_mtime_ns, reverse=True):
        size += file.stat().st_size
        if size > MAX_BYTES:
            file.unlink()
