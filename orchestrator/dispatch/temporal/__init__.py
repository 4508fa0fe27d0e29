"""Many machines: Temporal hands whole runs to workers, and the journal makes a takeover safe."""

from importlib.util import find_spec

from orchestrator_contracts.errors import InputError

if not find_spec("temporalio"):
    raise InputError("Temporal needs the `cluster` extra: pip install '.[cluster]'.")
