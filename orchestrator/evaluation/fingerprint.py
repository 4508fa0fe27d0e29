"""All that a case's run depends on and that can be seen from here. When any of it changes, the cases run afresh."""

from hashlib import sha256
from pathlib import Path

import orchestrator
import orchestrator_agents
import orchestrator_capabilities
import orchestrator_contracts
from orchestrator.submitting import Submitter
from orchestrator_contracts.canonical import digest, plain
from orchestrator_contracts.request import Request

_PRODUCT = (orchestrator, orchestrator_agents, orchestrator_capabilities, orchestrator_contracts)
# A module may import its neighbours at any time. Any deeper, this would read a virtual environment too.
_NEIGHBOURS = ("*.py", "*/*.py", "*/*/*.py")


def fingerprint(submitter: Submitter, trial: Request) -> str:
    """Blocking. `trial` is any request that the submitter made."""
    project, catalogue = submitter.outfitter.project(submitter.config), submitter.workspace().catalogue
    folders = {(project.root / name).parent for name in project.config.modules}
    code = {path for folder in folders for pattern in _NEIGHBOURS for path in folder.glob(pattern)}
    for package in _PRODUCT:
        code |= {path for path in Path(package.__path__[0]).rglob("*") if path.suffix in (".py", ".jinja", ".toml")}
    parts = [
        trial.model_dump(include={"files", "models"}),
        project.config.model_dump(exclude={"service"}),
        catalogue.specialists,
        {name: capability.manual for name, capability in catalogue.capabilities.items()},
        sorted(sha256(path.read_bytes()).hexdigest() for path in code if path.is_file()),
    ]
    return digest(plain(parts))
