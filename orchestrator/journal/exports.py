"""A run as one file: JSON lines, a header and then each message as it is stored."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from orchestrator.journal.chain import Entry, Signed
from orchestrator.journal.record import Record
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import InputError

FORMAT = "orchestrator-run/1"


def export_lines(record: Record) -> Iterator[str]:
    header = {"format": FORMAT, "run_id": record.run_id, "length": record.length, "head": record.head}
    header |= {"altered": record.problem, "signatures": [each._asdict() for each in record.signatures]}
    lines = (header, *(entry._asdict() for entry in record.entries))
    return (f"{json.dumps(line, ensure_ascii=False, separators=(',', ':'), default=repr)}\n" for line in lines)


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
        run_id, length, head, signatures = TypeAdapter(tuple[str, int, Any, list[Signed]]).validate_python(
            (header["run_id"], header["length"], header["head"], header.get("signatures", []))
        )
        record = Record(run_id, [], length, head, signatures=signatures)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path} is not a file that `orchestrator export` wrote.") from None
    adapter, problem = TypeAdapter(Entry), header.get("altered")
    for seq, line in enumerate(lines, 1):
        try:
            stored = json.loads(line)
            record.entries.append(adapter.validate_python([stored[name] for name in Entry._fields]))
        except (ValueError, LookupError, TypeError, RecursionError):
            problem = problem or f"Run {record.run_id}: message {seq} in {path} was altered or cut short."
    return replace(record, problem=one_line(str(problem), 500) if problem else None)
