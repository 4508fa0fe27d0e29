"""SQL over the folder's tables."""

from orchestrator_capabilities.tables.tables import Tables

__all__ = ["Tables"]
