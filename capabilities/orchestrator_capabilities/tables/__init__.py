"""SQL over the folder's CSV and SQLite files."""

from orchestrator_capabilities.tables.tables import Tables

__all__ = ["Tables"]
