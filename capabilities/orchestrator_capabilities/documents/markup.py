"""HTML as Markdown: what a reader sees, with its headings, lists and tables."""

import re
import warnings
from contextlib import suppress
from copy import copy
from itertools import accumulate

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

_UNSEEN = "script, style, noscript, template, svg, [hidden], dialog:not([open])"
_ONLY_THEIR_TEXT = ["a", "img", "video", "b", "strong", "i", "em"]
_HIDES = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))", re.IGNORECASE)
_SHOWS = re.compile(r"(?<![\w-])(?:display\s*:\s*(?!none)\w|visibility\s*:\s*visible)", re.IGNORECASE)


def names_its_encoding(html: bytes) -> bool:
    return EncodingDetector.find_declared_encoding(html, is_html=True) is not None


def to_markdown(html: str) -> str:
    warnings.filterwarnings("ignore", category=UnusualUsageWarning, module=__name__)
    # lxml closes the cells and items that a page leaves open, as a browser does.
    page = BeautifulSoup(html, "lxml", huge_tree=True)
    for unseen in [*page.select(_UNSEEN), *_hidden_by_style(page)]:
        # An invisible cell still holds its column.
        unseen.clear() if unseen.name == "td" and "visibility" in str(unseen.get("style")) else unseen.extract()
    for box in page.select("input[type=checkbox], input[type=radio]"):
        box.replace_with("☒" if box.has_attr("checked") else "☐")
    if page.title and page.h1:
        page.title.extract()
    elif page.title:
        page.title.name = "h1"
    for table in page.select("table:has([rowspan])"):
        _repeat_merged_cells(table)
    return MarkdownConverter(
        heading_style="atx",
        strip=_ONLY_THEIR_TEXT,
        table_infer_header=True,
        escape_asterisks=False,
        escape_underscores=False,
        sup_symbol="^",
    ).convert_soup(page)


def _hidden_by_style(page: BeautifulSoup) -> list[Tag]:
    """What a style always hides. If any rule may show it again, it stays, as does a page that a script reveals."""
    hidden: list[Tag] = []
    shown = {id(tag) for tag in page.select("[style]") if _SHOWS.search(str(tag["style"]))}
    for sheet in page.select("style:not([media]), style[media=all], style[media*=screen]:not([media*='('])"):
        css, depth = re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", "", sheet.get_text()), 0
        for block in css.split("}"):
            *selectors, style = block.split("{")
            depth += len(selectors) - 1
            with suppress(SelectorSyntaxError, NotImplementedError, IndexError):
                if _SHOWS.search(style):
                    shown.update(map(id, page.select(selectors[-1].rpartition(";")[2])))
                elif _HIDES.search(style) and not depth:  # Not within @media.
                    hidden += page.select(selectors[-1].rpartition(";")[2])
    inline = [tag for tag in page.select("[style]") if _HIDES.search(str(tag["style"]))]
    return [tag for tag in [*inline, *(tag for tag in hidden if id(tag) not in shown)] if tag.find_parent("body")]


def _repeat_merged_cells(table: Tag) -> None:
    """Markdown has no cell that spans rows, and without it the cells beside it would slip under the wrong header."""
    above: list[Tag] = []
    for row in table.select(":scope > tr, :scope > * > tr"):
        cells, column = list(row.find_all(["td", "th"], recursive=False)), 0
        for upper in above:
            if (rows := _span(upper, "rowspan")) > 1:
                repeated = copy(upper)
                repeated["rowspan"] = str(rows - 1)
                starts = accumulate((_span(cell, "colspan") for cell in cells), initial=0)
                cells.insert(sum(start < column for start in starts), repeated)
            column += _span(upper, "colspan")
        row.clear()
        row.extend(above := cells)


def _span(cell: Tag, attribute: str) -> int:
    given = str(cell.get(attribute))
    return int(given) if given.isdecimal() else 1
