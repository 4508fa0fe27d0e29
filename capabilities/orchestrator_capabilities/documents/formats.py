"""Read each kind of document as text. A new format is one function and one entry in READERS."""

import email.policy
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from orchestrator_capabilities.documents.passages import Passage, split_markdown, split_page
from orchestrator_capabilities.files.decoding import UnreadableError, check_archive, encoding_of, open_text, read_as
from orchestrator_capabilities.files.folder import File

MAX_MEGABYTES = 20
MAX_MEGABYTES_WITH_PICTURES = 200

# pypdf logs each flaw that it works round. With no handler, Python would print them.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_passages(file: File) -> Iterator[Passage]:
    """Raises UnreadableError, after any passages that could be read."""
    limit = MAX_MEGABYTES_WITH_PICTURES if file.suffix in (".pdf", ".docx") else MAX_MEGABYTES
    try:
        if file.path.stat().st_size > limit * 2**20:
            raise UnreadableError(f"it is larger than {limit} MB. Split it.")
        yield from READERS[file.suffix](file.path, file.name)
    except OSError as error:
        raise UnreadableError(f"{error.strerror or error}.") from None


def _read_text(path: Path, name: str) -> Iterator[Passage]:
    with open_text(path) as text:
        return split_markdown(name, text.read(), cite_lines=True)


def _read_html(path: Path, name: str) -> Iterator[Passage]:
    from orchestrator_capabilities.documents.markup import to_markdown

    with read_as("a web page"), open_text(path) as text:
        return split_markdown(name, to_markdown(text.read()), cite_lines=False)


def _read_docx(path: Path, name: str) -> Iterator[Passage]:
    from orchestrator_capabilities.documents.markup import to_markdown
    from orchestrator_capabilities.documents.word import to_html

    with read_as("a Word document"):
        check_archive(path, MAX_MEGABYTES)
        return split_markdown(name, to_markdown(to_html(path)), cite_lines=False)


def _read_xml(path: Path, name: str) -> Iterator[Passage]:
    from lxml import etree

    with read_as("XML"):
        parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)
        lines = _xml_lines(etree.fromstring(path.read_bytes().lstrip(), parser), [])
        return split_markdown(name, "\n".join(lines), cite_lines=False)


def _xml_lines(element: Any, parents: list[str]) -> Iterator[str]:
    """A line for each value, under the names that say what it is. Text with tags inside it stays whole."""
    trail = [*parents[-2:], element.tag.rpartition("}")[2]]
    is_text = "".join(element.xpath("text()")).strip()
    values = ["".join(element.itertext())] if is_text else []
    values += [f"({key.rpartition('}')[2]}: {value})" for key, value in element.items()]
    if values:
        yield " ".join(f"- {'/'.join(trail)}: {' '.join(values)}".split())
    for child in [] if is_text else element:
        yield from _xml_lines(child, trail)


def _read_email(path: Path, name: str) -> Iterator[Passage]:
    with read_as("an e-mail"):
        message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        return split_markdown(name, "\n\n".join(_email_texts(message)), cite_lines=False)


def _email_texts(part: Any) -> Iterator[str]:
    from orchestrator_capabilities.documents.markup import to_markdown

    yield "\n".join(f"{field}: {part[field]}" for field in ("Subject", "From", "To", "Cc", "Date") if field in part)
    if part.is_multipart():
        parts = part.get_payload()
        if part.get_content_subtype() == "alternative":  # They say the same, and the last says it best.
            parts = [inner for inner in parts if inner.get_body() is not None][-1:]
        yield from (text for inner in parts for text in _email_texts(inner) if text)
    elif part.get_filename() or part.get_body() is None:
        yield f"Attachment, not read: {part.get_filename(part.get_content_type())}"
    else:
        raw = part.get_payload(decode=True)
        text = raw.decode(part.get_content_charset() or encoding_of(raw), "replace")
        yield to_markdown(text) if part.get_content_subtype() == "html" else text


def _read_pdf(path: Path, name: str) -> Iterator[Passage]:
    import pypdf

    from orchestrator_capabilities.documents.pdf import page_text

    with read_as("a PDF"), path.open("rb") as file:
        reader = pypdf.PdfReader(file)
        if reader.is_encrypted and not reader.decrypt(""):
            raise UnreadableError("it is encrypted. Save a copy without the password.")
        scanned = []
        for number, page in enumerate(reader.pages, 1):
            text = page_text(page)
            if not text.strip() and len(page.images):
                scanned.append(number)
            yield from split_page(name, text, number)
    if scanned:
        pages = f"page {scanned[0]} is" if len(scanned) == 1 else f"page {scanned[0]} and {len(scanned) - 1} more are"
        raise UnreadableError(f"{pages} scanned, with pictures but no text. Run it through OCR.")


READERS: dict[str, Callable[[Path, str], Iterator[Passage]]] = {
    **dict.fromkeys((".md", ".markdown", ".txt", ".text"), _read_text),
    **dict.fromkeys((".html", ".htm"), _read_html),
    ".docx": _read_docx,
    ".pdf": _read_pdf,
    ".eml": _read_email,
    ".xml": _read_xml,
}
