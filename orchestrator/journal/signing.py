"""What someone who can write to the database can't reach: the installation's key, and the heads that it has signed.

`cryptography` is loaded only to sign or to check a signature.
"""

import os
import secrets
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

import platformdirs

from orchestrator_contracts.errors import InputError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class Keys:
    """Blocking. A signature is the signer's public key, a dot, and Ed25519's 64 bytes, both in hex."""

    def __init__(self) -> None:
        self.folder = _folder()

    @cached_property
    def public(self) -> str:
        return self._private.public_key().public_bytes_raw().hex()

    def sign(self, text: str) -> str:
        return f"{self.public}.{self._private.sign(text.encode()).hex()}"

    def knows(self, key: str) -> bool:
        """Its own, or one that its `trusted` file lists. Reading a record makes no key."""
        with suppress(InputError, OSError):
            if (self.folder / "key").exists() and key == self.public:
                return True
        return key in _words(self.folder / "trusted")

    def problem(self) -> str | None:
        """Why nothing can be signed."""
        try:
            self.public  # noqa: B018
        except InputError as error:
            return str(error)
        return None

    @cached_property
    def _private(self) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        path = self.folder / "key"
        try:
            if not path.exists():
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                # Linked once it is whole, so that processes that start together all get the first one's.
                with NamedTemporaryFile("w", dir=self.folder) as draft, suppress(FileExistsError):
                    print(secrets.token_hex(32), file=draft, flush=True)
                    os.fsync(draft.fileno())
                    os.link(draft.name, path)
            return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(path.read_text()))
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise InputError(
                f"The signing key can't be made or read ({why}). "
                "Set ORCHESTRATOR_SIGNING_DIR to a folder that holds it, or that you can write."
            ) from None


class Heads:
    """The hashes that were signed in one journal, a file for each run. Signatures alone can't show what was removed."""

    def __init__(self, journal: str) -> None:
        self._folder = _folder() / "heads" / _name(journal)

    def of(self, run_id: str) -> list[str]:
        """Read them before the run, or they may be ahead of it."""
        return [head for head in _words(self._folder / _name(run_id)) if len(head) == 64]

    def add(self, run_id: str, heads: list[str]) -> None:
        """Only once they are committed. A folder that can't be written still lends its key."""
        if heads:
            with suppress(OSError):
                if not self._folder.is_dir():
                    self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                with (self._folder / _name(run_id)).open("ab", buffering=0) as file:
                    file.write("\n".join(["", *heads]).encode())

    def forget(self, run_id: str) -> None:
        with suppress(OSError):
            (self._folder / _name(run_id)).unlink()


@lru_cache(maxsize=4096)
def signer(signature: str, text: str) -> str | None:
    """The public key, if it did sign this text."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    with suppress(InvalidSignature, ValueError):
        key, value = map(bytes.fromhex, str(signature).split("."))
        Ed25519PublicKey.from_public_bytes(key).verify(value, text.encode())
        return key.hex()
    return None


def _folder() -> Path:
    named = os.environ.get("ORCHESTRATOR_SIGNING_DIR")
    return Path(named or platformdirs.user_data_path("orchestrator") / "signing").expanduser().absolute()


def _name(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def _words(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_bytes().decode(errors="replace").split()
    return []
