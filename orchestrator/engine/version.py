"""The engine's version: the release, and a digest of its code and prompts, so that nobody can forget to raise it."""

from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import orchestrator_agents
import orchestrator_capabilities
import orchestrator_contracts


def _source_digest() -> str:
    """The same for a wheel and a checkout, wherever they lie and however their lines end."""
    packages = (orchestrator_agents, orchestrator_capabilities, orchestrator_contracts)
    engine = Path(__file__).parent
    found = sha256()
    for folder in (engine, engine.with_name("journal"), *(Path(package.__path__[0]) for package in packages)):
        files = (path for path in folder.rglob("[!.]*") if path.parent.name != "__pycache__" and path.is_file())
        for name in sorted(path.relative_to(folder).as_posix() for path in files):
            found.update(name.encode() + (folder / name).read_bytes().replace(b"\r\n", b"\n"))
    return found.hexdigest()[:12]


# Worked out on import, since a server's files may be replaced while it runs.
VERSION = f"{version('orchestrator')}+{_source_digest()}"
