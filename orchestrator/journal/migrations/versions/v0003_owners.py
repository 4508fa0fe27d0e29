"""Each run's project, tenant and owner, and the caller data that stays out of its messages."""

import json
from pathlib import Path

import platformdirs
from alembic import op
from sqlalchemy import Column, String, text

from orchestrator_contracts.owner import Owner, tag

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("project", "tenant", "owner"):
        op.add_column("orchestrator_runs", Column(name, String, nullable=False, server_default=""))
    op.add_column("orchestrator_runs", Column("private", String))
    op.create_index("orchestrator_runs_by_project", "orchestrator_runs", ["project", "created"])
    connection = op.get_bind()
    default = (platformdirs.user_data_path("orchestrator") / "journal.db").resolve()
    is_shared = connection.engine.url.database == str(default)
    fill = text("UPDATE orchestrator_runs SET project = :project, tenant = :tenant, owner = :owner WHERE id = :id")
    for run_id, body in connection.execute(text("SELECT run_id, body FROM orchestrator_payloads WHERE seq = 1")):
        try:
            request = json.loads(body)
            config, folder = (
                request.get(name) and str(Path(request[name]).absolute()) for name in ("config", "folder")
            )
            # With no configuration, reports went to a folder in the working directory.
            home = str(Path(request.get("output") or "").parent) if is_shared and not (config or folder) else None
            owner = Owner.of(tag(config, folder, home), request["by"], request.get("caller", {}))
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # a damaged run must not keep the others shut
        connection.execute(
            fill, {"id": run_id, "project": owner.project, "tenant": tag(owner.tenant), "owner": owner.id}
        )
    erased = "SELECT run_id FROM orchestrator_messages WHERE kind = 'erasure'"
    connection.execute(text(f"UPDATE orchestrator_runs SET conversation = NULL WHERE id IN ({erased})"))
