"""Runs, their messages and payloads, and the inbox."""

from alembic import op
from sqlalchemy import Column, Double, Integer, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "orchestrator_runs",
        Column("id", String, primary_key=True),
        Column("created", String, nullable=False),
        Column("status", String, nullable=False),
        Column("conversation", String),
        Column("forked_from", String),
        Column("length", Integer, nullable=False),
        Column("head", String, nullable=False),
        Column("epoch", Integer, nullable=False),
        Column("leased_until", Double),
    )
    op.create_index("orchestrator_runs_by_time", "orchestrator_runs", ["created"])
    op.create_index("orchestrator_runs_by_status", "orchestrator_runs", ["status", "created"])
    op.create_index("orchestrator_runs_by_conversation", "orchestrator_runs", ["conversation", "created"])
    op.create_table(
        "orchestrator_messages",
        Column("run_id", String, primary_key=True),
        Column("seq", Integer, primary_key=True),
        *(Column(name, String, nullable=False) for name in ("key", "time", "sender", "recipient", "kind")),
        Column("task", String),
        Column("parent", Integer),
        *(Column(name, String, nullable=False) for name in ("digest", "previous", "hash")),
    )
    op.create_table(
        "orchestrator_payloads",
        Column("run_id", String, primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("salt", String, nullable=False),
        Column("body", String, nullable=False),
    )
    op.create_table(
        "orchestrator_inbox",
        Column("run_id", String, primary_key=True),
        Column("id", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("body", String, nullable=False),
    )
