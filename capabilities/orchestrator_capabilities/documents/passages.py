"""Cut a document into passages of bounded size that know their place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from orchestrator_capabilities.text.sentences import sentence_spans
from orchestrator_contracts.canonical import clean_text, one_line

MAX_CHARACTERS = 600
_FRONT_MATTER = re.compile(r"\A---[ \t]*(\n[\w-]+:.*?\n)(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_TABLE = re.compile(r"^(?P<header>(?=.*\|).*\n(?=.*\|)[ |:]*-[ |:-]*\n)(?P<rows>(?:(?=.*\|).*\n?)+)", re.MULTILINE)
_WORDS_THAT_FIT = re.compile(rf"\S.{{0,{MAX_CHARACTERS - 1}}}(?!\S)|\S{{{MAX_CHARACTERS}}}", re.DOTALL)


@dataclass(frozen=True)
class Passage:
    file: str
    headings: str
    """Those that it stands under, one a line, the outermost first."""
    position: str
    """Its line or page, where the user's file has such a thing."""
    text: str

    @property
    def place(self) -> str:
        return ", ".join(filter(None, [self.headings.rpartition("\n")[2], self.position]))

    @property
    def topic(self) -> str:
        """What it is about, even where its own words don't say."""
        return f"{PurePosixPath(self.file).with_suffix('')}\n{self.headings}"


def split_page(name: str, text: str, number: int) -> Iterator[Passage]:
    return (Passage(name, "", f"page {number}", piece) for _, piece in _pieces(clean_text(text)))


def split_markdown(name: str, markdown: str, *, cite_lines: bool) -> Iterator[Passage]:
    markdown = clean_text(markdown).replace("\r\n", "\n").replace("\r", "\n")
    # Without its fences, front matter is searched like any text, and its last line is not taken for a heading.
    for headings, line, section in _sections(_FRONT_MATTER.sub(r"\1", markdown)):
        for offset, text in _pieces(section):
            yield Passage(name, headings, f"line {line + offset}" if cite_lines else "", text)


def _pieces(section: str) -> Iterator[tuple[int, str]]:
    """Each passage's text, with the number of lines before it."""
    lines = counted = 0
    tables = list(_TABLE.finditer(section))
    for start, end in _pack(section):
        lines += section.count("\n", counted, start)
        counted = start
        while tables and tables[0].end() <= start:
            del tables[0]
        # Rows mean nothing without their header, so a table that goes on repeats it.
        header = tables[0]["header"] if tables and tables[0].start("rows") <= start else ""
        yield lines, (header if len(header) <= MAX_CHARACTERS else "") + section[start:end]


def _sections(markdown: str) -> Iterator[tuple[str, int, str]]:
    """The text under each heading, with its headings and the number of its first line."""
    lines = markdown.split("\n")
    tokens = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(markdown)
    headings = [
        (int(token.tag[1]), tokens[index + 1].content, token.map)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    trail: dict[int, str] = {}
    title_start = body_start = 0
    for level, title, (start, end) in [*headings, (0, "", [len(lines), len(lines)])]:
        has_body = any(line.strip() for line in lines[body_start:start]) or level > max(trail, default=0)
        # Markdown takes a paragraph with a rule under it for a heading. That, or a heading left empty, is text too.
        is_paragraph = "".join(trail.values()).endswith(("…", ".", "。"))
        first = body_start if has_body and not is_paragraph else title_start
        yield "\n".join(trail.values()), first + 1, "\n".join(lines[first:start])
        trail = {outer: text for outer, text in trail.items() if outer < level} | {level: one_line(title, 100)}
        title_start, body_start = start, end


def _pack(section: str) -> list[tuple[int, int]]:
    """Spans of as many whole sentences as fit. A sentence that is too long by itself is cut between words."""
    packed: list[tuple[int, int]] = []
    for sentence in sentence_spans(section):
        for piece in _WORDS_THAT_FIT.finditer(section, *sentence):
            if packed and piece.end() - packed[-1][0] <= MAX_CHARACTERS:
                packed[-1] = (packed[-1][0], piece.end())
            else:
                packed.append((_with_bullet(section, piece.start()), piece.end()))
    return packed


def _with_bullet(section: str, start: int) -> int:
    bullet = re.search(r"(?:\A|(?<=\n)) *(?:[-*+•]|\d+[.)]) +\Z", section[max(start - 12, 0) : start])
    return start - len(bullet[0]) if bullet else start
