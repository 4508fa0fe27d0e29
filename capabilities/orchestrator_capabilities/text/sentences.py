"""Split a text into the pieces that can be quoted: sentences, list items and table rows."""

import re
from collections.abc import Iterator

_LINE = re.compile(r"(?P<quote>[ \t>]*)(?P<marker>(?:[-*+•–]|#{1,6}|\d{1,3}[.)])[ \t]+)?(?P<body>[^\n]*)\n?")
_NO_WORDS = re.compile(r"[\W_]*|(?:```|~~~).*")
_LABELLED = re.compile(r"[\w -]{1,30}(?:: |：)")
_STOP = re.compile(r"""[。！？]+[”’」』）]*|(?<![.!?])[.!?]+["'”’)\]*_]*(?=\s+(\S))""")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|[a-z]\.[a-z]|Mrs?|Ms|Dr|Prof|St|Mt|vs|cf|[Aa]pprox|[Ii]ncl|[Ee]xcl)$")
_BEFORE_A_NUMBER = re.compile(r"\b(?:no|nr|fig|art|sec|vol|pp?|ca?|max|min|jan|feb|aug|sept?|oct|nov|dec)$", re.I)


def sentences(text: str) -> list[str]:
    """Each piece verbatim, but for folded whitespace and without its bullet."""
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each piece starts and ends."""
    for start, end in _blocks(text):
        if not is_table_row(text[start:end]):
            for stop in _STOP.finditer(text, start, end):
                if _ends_sentence(text, stop):
                    yield start, stop.end()
                    start = stop.start(1) if stop[1] else stop.end()
        if text[start:end].strip():
            yield start, end


def is_table_row(line: str) -> bool:
    return line.startswith("|") or " | " in line or "\t" in line


def _blocks(text: str) -> list[tuple[int, int]]:
    """Paragraphs, list items, headings and rows. Any other line break is only a hard wrap."""
    blocks: list[tuple[int, int]] = []
    above, in_list = "", False
    for line in _LINE.finditer(text):
        body, marker = line["body"].rstrip(), (line["marker"] or "").strip()
        # In running text, "30. The" at the start of a line is the end of a wrapped sentence.
        if above and not in_list and marker[:-1].isdigit() and marker[:-1] != "1":
            marker = ""
        if _NO_WORDS.fullmatch(body):
            above = ""
            continue
        end = line.start("body") + len(body)
        if not above or marker or is_table_row(body) or (_LABELLED.match(above) and _LABELLED.match(body)):
            blocks.append((line.start("body"), end))
            in_list = bool(marker)
        else:
            blocks[-1] = (blocks[-1][0], end)
        above = "" if marker.startswith("#") or is_table_row(body) else body
    return blocks


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    following, before = stop[1], text[max(stop.start() - 8, 0) : stop.start()]
    if following is None:
        return True
    if following.islower():
        return False
    shortened = _ABBREVIATION.search(before) or (following.isdigit() and _BEFORE_A_NUMBER.search(before))
    return not (stop[0] == "." and shortened)
