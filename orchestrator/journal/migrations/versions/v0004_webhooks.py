"""The webhooks that are still to be delivered."""

from alembic import op
from sqlalchemy import Column, Double, Integer, String

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "orchestrator_deliveries",
        Column("id", String, primary_key=True),
        *(Column(name, String, nullable=False) for name in ("run_id", "hook", "body")),
        Column("failures", Integer, nullable=False),
        Column("due", Double, nullable=False),
    )
    op.create_index("orchestrator_deliveries_by_due", "orchestrator_deliveries", ["hook", "due"])
    op.create_index("orchestrator_deliveries_by_run", "orchestrator_deliveries", ["run_id"])
