"""Bytes to text, for tables and documents alike."""

from pathlib import Path

import charset_normalizer

# Left to choose among every code page, the detector takes short Western files for Baltic or Korean ones. It also
# takes rows of figures and currency signs for garbled text, so it judges by how a file starts.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]


def decode(path: Path) -> charset_normalizer.CharsetMatch | None:
    return charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, steps=1, chunk_size=16).best()
