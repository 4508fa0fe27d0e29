"""Alembic's entry point. The caller supplies a connection that is already in a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="orchestrator_version")
context.run_migrations()
