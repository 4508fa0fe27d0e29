"""Read JSON lines and Parquet, whose rows name their own fields and may nest them."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from orchestrator_capabilities.files.decoding import UnreadableError, open_text, read_as
from orchestrator_capabilities.tables.schema import EMPTY, Sheet, literal, quoted

MAX_COLUMNS = 1_000
MAX_PARQUET_ROWS = 10_000_000
Field = tuple[str, ...]


def read_json_lines(path: Path, scratch: Path) -> Iterator[Sheet]:
    with open_text(path) as lines:
        yield _sheet(lines, "line")


def read_parquet(path: Path, scratch: Path) -> Iterator[Sheet]:
    from orchestrator_capabilities.tables.connection import connect  # DuckDB is slow to import

    # A copy, because DuckDB takes `*` or `[` in a name for a pattern, which could match a link to another folder.
    copy, converted = shutil.copyfile(path, scratch / "copy"), scratch / "rows.jsonl"
    source = f"read_parquet({literal(copy)}, hive_partitioning = false)"
    with read_as("a Parquet file"), connect(":memory:", scratch / "parquet") as database:
        if database.sql(f"SELECT count(*) FROM {source}").fetchall()[0][0] > MAX_PARQUET_ROWS:
            raise UnreadableError(f"it has more than {MAX_PARQUET_ROWS:,} rows. Split it.")
        columns = ", ".join(_widened(*column[:2]) for column in database.sql(f"DESCRIBE FROM {source}").fetchall())
        database.execute(f"COPY (SELECT {columns} FROM {source}) TO {literal(converted)} (FORMAT json)")
    with converted.open(encoding="utf-8") as lines:
        yield _sheet(lines, "row")


def _widened(name: str, type_: str) -> str:
    """By way of text, or a 32-bit 1.1 would become 1.10000002."""
    text, double = (re.sub(r"\bFLOAT(?=[,)\[]|$)", wider, type_) for wider in ("VARCHAR", "DOUBLE"))
    return quoted(name) if text == type_ else f"{quoted(name)}::{text}::{double} AS {quoted(name)}"


def _sheet(lines: TextIO, row_word: str) -> Sheet:
    """Two passes, since the last record may bring a new field."""
    is_filled: dict[Field, bool] = {}
    for _, record in _records(lines):
        is_filled |= {field: value is not None for field, value in record.items() if not is_filled.get(field)}
        if len(is_filled) > MAX_COLUMNS:
            raise UnreadableError(f"it has more than {MAX_COLUMNS:,} fields. Turn keys that are data into values.")
    # A null in place of an object is no column of its own.
    objects = {field[:depth] for field in is_filled for depth in range(len(field))}
    fields = [field for field, filled in is_filled.items() if filled or field not in objects]
    if not fields:
        raise UnreadableError(EMPTY)
    rows = ([number, *map(record.get, fields)] for number, record in _records(lines))
    return Sheet("", ["_".join(field) for field in fields], rows, row_word=row_word, is_typed=True)


def _records(lines: TextIO) -> Iterator[tuple[int, dict[Field, object]]]:
    lines.seek(0)
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield number, dict(_flattened(json.loads(line), ()))
            except (ValueError, RecursionError, AttributeError):
                raise UnreadableError(f"line {number} is not a whole JSON object. Write one on each line.") from None


def _flattened(record: dict[str, Any], outer: Field) -> Iterator[tuple[Field, object]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*outer, key))
        else:
            yield (*outer, key), json.dumps(value, ensure_ascii=False) if isinstance(value, list | bool) else value
