"""Text for a reader that renders Markdown. Only what would come alive is escaped, so it reads well unrendered too."""

import re

from orchestrator.display.terminal import safe

_LIVE = re.compile(
    r"""(?P<address>(?:(?:https?|ftp)://|\bwww\.)[^\s`<>()\[\]"'\\]*[\w/])
    | (?P<tag><(?=[^\s\d=]|[^\s<>]{1,64}@))
    | [\\`] | &(?=\#?\w+;)
    | (?<=!)\[ | (?<=\])[(:]  # an image, a link, or the definition of either
    | (?<=\S)\* | \*(?=\S) | ~(?=\D) | (?<=\w)~ | (?<![^\W_])_ | _(?![^\W_])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BLOCK = re.compile(
    r"""^(?:\ *(?:[-+*]|\d+[.)])\ (?=\ *\S))*+\ *+  # a list stays one, and may hold any other block
    (?=\#+(?:\s|$) | > | [-=*|:][-=*|:\ ]*$)  # a heading, a quote, a rule, or the line under a table's head
    """,
    re.VERBOSE | re.MULTILINE,
)


def inert(text: str) -> str:
    """With no image, link, HTML, heading or emphasis. An address is shown as code, which nothing fetches."""
    text = "\n".join(text.expandtabs(4).splitlines())
    return safe(_BLOCK.sub(r"\g<0>\\", _LIVE.sub(_escaped, text)))


def inert_answer(answer: str) -> str:
    """The same, but its tables render. Its indented text is quoted, since a renderer would drop the indent."""
    text = re.sub(r"(?m)^\\?(\|.*)", lambda row: row[1].replace(r"\\|", r"\|"), inert(answer))
    return re.sub(r"(?m)^  ", "> ", text)


def _escaped(match: re.Match[str]) -> str:
    return f"`{match[0]}`" if match["address"] else "&lt;" if match["tag"] else f"\\{match[0]}"
