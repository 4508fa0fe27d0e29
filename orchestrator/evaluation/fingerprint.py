"""All that a case's run depends on and that can be seen from here. When any of it changes, the cases run afresh."""

from hashlib import sha256

from orchestrator.engine.version import VERSION
from orchestrator.runs.runner import Runner
from orchestrator_contracts.canonical import digest, plain

# A module may import its neighbours at any time. Any deeper, this would read a virtual environment too.
_NEIGHBOURS = ("*.py", "*/*.py", "*/*/*.py")


def fingerprint(runner: Runner) -> str:
    """Blocking."""
    project, workspace = runner.project, runner.ready_workspace()
    catalogue = workspace.catalogue
    folders = {(project.root / name).parent for name in project.config.modules}
    code = {path for folder in folders for pattern in _NEIGHBOURS for path in folder.glob(pattern)}
    parts = [
        VERSION,
        workspace.versions,
        project.models.for_new_run(catalogue),
        project.config.model_dump(exclude={"service"}),
        catalogue.specialists,
        {name: capability.manual for name, capability in catalogue.capabilities.items()},
        sorted(sha256(path.read_bytes()).hexdigest() for path in code if path.is_file()),
    ]
    return digest(plain(parts))
