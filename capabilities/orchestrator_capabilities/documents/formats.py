"""Read each kind of document as text. A new format is one function and one entry in READERS."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from orchestrator_capabilities.documents.passages import Passage, split_markdown, split_page
from orchestrator_capabilities.files.decoding import UnreadableError, check_archive, open_text, read_as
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
    import mammoth

    from orchestrator_capabilities.documents.markup import to_markdown

    with read_as("a Word document"), path.open("rb") as file:
        check_archive(path, MAX_MEGABYTES)
        converted = mammoth.convert_to_html(
            file,
            style_map="p[style-name='Title'] => h1:fresh",
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=lambda image: [],
        )
        return split_markdown(name, to_markdown(converted.value), cite_lines=False)


def _read_pdf(path: Path, name: str) -> Iterator[Passage]:
    import pypdf

    with read_as("a PDF"), path.open("rb") as file:
        reader = pypdf.PdfReader(file)
        if reader.is_encrypted and not reader.decrypt(""):
            raise UnreadableError("it is encrypted. Save a copy without the password.")
        scanned = []
        for number, page in enumerate(reader.pages, 1):
            text = page.extract_text()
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
}
