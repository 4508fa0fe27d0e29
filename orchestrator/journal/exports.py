"""A run as one file: JSON lines, a header and then each message as it is stored."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from orchestrator.journal.chain import Entry, Tampered
from orchestrator.journal.record import Record
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import InputError

FORMAT = "orchestrator-run/1"


def export_lines(record: Record) -> Iterator[str]:
    header = {"format": FORMAT, "run_id": record.run_id, "length": record.length, "head": record.head}
    return (f"{to_text(line)}\n" for line in (header, *(entry._asdict() for entry in record.entries)))


def write_export(record: Record, path: Path) -> None:
    try:
        with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(export_lines(record))
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}. Choose another name.") from None


def read_export(path: Path) -> Record:
    try:
        first, *lines = filter(bytes.strip, path.read_bytes().splitlines())
        header = json.loads(first)
        if header["format"] != FORMAT:
            raise InputError(f"{path} has the format {header['format']}, which needs a later release.")
        record = Record(header["run_id"], [], int(header["length"]), header["head"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path} is not a file that `orchestrator export` wrote.") from None
    adapter = TypeAdapter(Entry)
    for seq, line in enumerate(lines, 1):
        try:
            stored = json.loads(line)
            record.entries.append(adapter.validate_python([stored[name] for name in Entry._fields]))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Tampered(f"Run {record.run_id}: message {seq} in {path} was altered or cut short.") from None
    return record
