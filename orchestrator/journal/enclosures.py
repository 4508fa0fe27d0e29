"""What comes with a request and is stored beside its chain, so that no model, log or export gets it whole."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator_contracts.canonical import digest, to_text


@dataclass(frozen=True)
class Enclosures:
    uploads: Mapping[str, bytes] = field(default_factory=dict)
    caller: Mapping[str, str] = field(default_factory=dict)
    """The caller data that only capabilities get."""
    salt: str = field(default_factory=lambda: secrets.token_hex(16))

    @classmethod
    def stored(cls, uploads: Mapping[str, bytes], private: str | None) -> "Enclosures":
        return cls(uploads, **json.loads(private or "{}"))

    @property
    def private(self) -> str | None:
        return to_text({"caller": dict(self.caller), "salt": self.salt}) if self.caller else None

    def digests(self) -> dict[str, object]:
        """The request's fields that vouch for all this."""
        return {
            "uploads": {name: hashlib.sha256(content).hexdigest() for name, content in self.uploads.items()},
            "private_caller": self.private and digest(self.private),
        }
