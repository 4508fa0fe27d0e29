"""Opening DuckDB, offline and within a memory limit."""

from pathlib import Path

import duckdb

MEMORY_LIMIT = "512MB"


def connect(path: Path | str, spill: Path | str) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    # Each column takes whole blocks, and a thousand of the usual size would not fit in memory.
    limits = {"memory_limit": MEMORY_LIMIT, "default_block_size": "16384", "temp_directory": str(spill)}
    database = duckdb.connect(path, config={**offline, **limits})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database
