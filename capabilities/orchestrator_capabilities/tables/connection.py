"""Opening DuckDB, offline and within a memory limit."""

from pathlib import Path

import duckdb

MEMORY_LIMIT = "512MB"


def connect(path: Path | str, spill: Path | str) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(path, config={**offline, "memory_limit": MEMORY_LIMIT, "temp_directory": str(spill)})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database
