"""HTML as Markdown: what a reader sees, with its headings, lists and tables."""

import re
import warnings
from copy import copy
from itertools import accumulate

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from markdownify import MarkdownConverter

_UNSEEN = "script, style, noscript, template, svg, [hidden], dialog:not([open])"
_ONLY_THEIR_TEXT = ["a", "img", "video", "b", "strong", "i", "em"]
_HIDES = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))", re.IGNORECASE)


def to_markdown(html: str) -> str:
    warnings.filterwarnings("ignore", category=UnusualUsageWarning, module=__name__)
    # lxml closes the cells and items that a page leaves open, as a browser does.
    page = BeautifulSoup(html, "lxml", huge_tree=True)
    # Style sheets are not read: what they hide is mostly tabs and answers that open on a click.
    styled = [tag for tag in page.select("body [style]") if _HIDES.search(str(tag["style"]))]
    for unseen in [*page.select(_UNSEEN), *styled]:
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
