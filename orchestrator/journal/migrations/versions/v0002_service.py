"""Who submitted each run, what to find it by, when a dispatcher should drive it, and uploaded files."""

import json

from alembic import op
from sqlalchemy import Column, Double, LargeBinary, String, text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("submitter", "title"):
        op.add_column("orchestrator_runs", Column(name, String, nullable=False, server_default=""))
    op.add_column("orchestrator_runs", Column("due", Double))
    op.add_column("orchestrator_runs", Column("held", String))
    op.create_index("orchestrator_runs_by_submitter", "orchestrator_runs", ["submitter", "created"])
    op.create_index("orchestrator_runs_by_due", "orchestrator_runs", ["due"])
    op.create_index("orchestrator_runs_by_parent", "orchestrator_runs", ["forked_from"])
    op.create_table(
        "orchestrator_uploads",
        Column("run_id", String, primary_key=True),
        Column("name", String, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    connection = op.get_bind()
    fill = text("UPDATE orchestrator_runs SET submitter = :by, title = :title WHERE id = :id")
    for run_id, body in connection.execute(text("SELECT run_id, body FROM orchestrator_payloads WHERE seq = 1")):
        try:
            request = json.loads(body)
            found = {"by": str(request["by"]), "title": " ".join(request["text"].split())[:500].casefold()}
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # a damaged run must not keep the others shut
        connection.execute(fill, {"id": run_id, **found})
