"""Many requests at once. Each item has a key made from what it says, so the journal alone tells what is done."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.display.terminal import warn
from orchestrator.project.workspace import own_notice
from orchestrator_capabilities.documents.formats import READERS, read_passages
from orchestrator_capabilities.files.decoding import UnreadableError, open_text
from orchestrator_capabilities.files.folder import File, read_folder
from orchestrator_contracts.canonical import digest
from orchestrator_contracts.errors import InputError


@dataclass(frozen=True)
class Item:
    id: str
    request: str = ""
    problem: str = ""
    """Why it can't be run. The other items still are."""
    occurrence: int = 1
    """Tells apart lines that are the same."""
    named: bool = True
    """Whether its id is its own, and not a line number, which an added line would change."""
    shares_id: bool = False
    """An earlier item has the same id."""
    document: str | None = None

    def key(self, *batch: object) -> str:
        return digest([batch, self.named and self.id, self.request, self.occurrence])

    def lasting_key(self, *batch: object) -> str:
        """Outlasts an edit of its text, if its id tells which item it is."""
        return digest([batch, self.id]) if self.named and not self.shares_id else self.key(*batch)


def read_items(source: Path) -> list[Item]:
    if not source.exists():
        raise InputError(f"'{source}' does not exist. Give a file of requests, or a folder of documents.")
    items = list(_documents(source) if source.is_dir() else _lines(source))
    if not items:
        raise InputError(f"'{source}' holds no requests or documents.")
    return items


def read_lines(path: Path) -> list[str]:
    try:
        with open_text(path) as text:
            return [line.strip() for line in text]
    except OSError as error:
        raise InputError(f"'{path}' can't be read: {error.strerror}.") from None
    except UnreadableError as error:
        raise InputError(f"'{path}' can't be read: {error}") from None


def _documents(folder: Path) -> Iterator[Item]:
    listing = read_folder(folder)
    if listing.own:
        warn(own_notice(listing.own))
    for file in listing.files:
        if file.suffix not in READERS:
            yield Item(file.name, problem=f"It is not a document ({', '.join(READERS)}).")
            continue
        try:
            yield Item(file.name, _whole_text(file), document=file.name)
        except UnreadableError as error:
            yield Item(file.name, problem=f"It can't be read: {error}")


def _whole_text(file: File) -> str:
    parts, headings = [], ""
    for passage in read_passages(file):
        parts += [passage.text] if passage.headings == headings else [passage.headings, passage.text]
        headings = passage.headings
    return "\n".join(parts)


def _lines(path: Path) -> Iterator[Item]:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".json"):
        raise InputError(f"'{path}' is not a list of requests. Save one on each line, as .txt or .jsonl.")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson")
    seen, ids = Counter[str](), Counter[str]()
    for number, line in enumerate(read_lines(path), 1):
        if line:
            item = _from_json(line, number) if is_json else Item(str(number), line, named=False)
            seen[item.key()] += 1
            ids[item.id] += item.named
            yield replace(item, occurrence=seen[item.key()], shares_id=ids[item.id] > 1)


def _from_json(line: str, number: int) -> Item:
    try:
        fields = {key.lower(): value for key, value in json.loads(line).items()}
        return Item(str(fields.get("id", number)), fields["request"].strip(), named="id" in fields)
    except (ValueError, KeyError, AttributeError, RecursionError):
        return Item(str(number), problem=f'Line {number} is not a JSON object with text under "request".')
