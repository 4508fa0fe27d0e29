"""Claims to `once` side effects."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, String

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "orchestrator_claims",
        Column("key", String, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("call", String, nullable=False),
        Column("made", Boolean, nullable=False),
    )
    op.create_index("orchestrator_claims_by_call", "orchestrator_claims", ["call"])
