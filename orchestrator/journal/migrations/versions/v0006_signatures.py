"""Signatures, of chains and of answers."""

from alembic import op
from sqlalchemy import Column, Integer, String

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "orchestrator_signatures",
        Column("run_id", String, primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("since", Integer, nullable=False),
        Column("signature", String, nullable=False),
    )
    op.add_column("orchestrator_inbox", Column("signature", String))
