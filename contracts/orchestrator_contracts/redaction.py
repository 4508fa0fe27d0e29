"""Hiding credentials in text."""

import re
from urllib.parse import quote, quote_plus, unquote

from orchestrator_contracts.canonical import clean_text, to_text

SECRET = "[secret]"
SECRET_NAME = (
    r"(?:(?:API|ACCESS|ACCOUNT|SECRET|PRIVATE)[_-]?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)"
    r"|(?:(?<![A-Z])|DB|PG|SSH)(?:PASS|PWD)|_PW)"
)
"""How the name of a variable, a setting or a header ends, if its value is a credential."""
_SHORTEST_IN_DATA = 8
_LONGEST_WORD = 13

# In each shape, the last group that matched is the credential. A password may hold a / or an @, and a port is none.
_LOGIN = re.compile(r"""://[^\s/:\["]{0,256}:(?!\d*[/?])([^\s"]{1,2048}?)@(?!(?:(?!://)[^\s",?]){0,256}@)""")
_SETTING = re.compile(
    rf"""{SECRET_NAME}(?:(?:\ ?=\ ?|\\?["']:\ ?(?=b?\\?["']))  # password=..., as in a DSN, or "password": "..."
            (?:b?\\?"([^"\n]+?)\\?"|b?'([^'\n]+)'|\{{([^}}\n]{{1,256}})\}}|([^\s;&"'=][^\s;&"']*))
        |:\ (?=[^\s\d]{{0,256}}\d)([^\s"']{{6,}}))  # after a bare colon, a word is more likely prose""",
    re.IGNORECASE | re.VERBOSE,
)
_SHAPES = (
    _LOGIN,
    _SETTING,
    re.compile(r"://([\w-]{20,})@|:([^\s:]{1,256})@(?:tcp|unix)\(|:thin:\w+/(\S{1,256})@"),  # other logins
    re.compile(r"[?&](?:key|sig|[\w-]{0,20}signature)=([\w%+/=-]{16,})", re.IGNORECASE),
    re.compile(r"""authorization["']?[:=,] ?b?["']?(?:bearer|basic|token) ([\w.~+/=-]{4,})""", re.IGNORECASE),
    re.compile(r"\b[Bb]earer (?![A-Za-z][a-z]{0,13}\b(?![.~+/-]\w))([\w.~+/=-]{6,})"),
    re.compile(r"(?<![\w-])((?:sk-|[sr]k_live_|gh[pousr]_|xox[abp]-|eyJ[\w-]{8,}\.)[\w.-]{16,})"),  # issuers' prefixes
    re.compile(r"input_value=(.{20,30}\.\.\..{20,30}), input_type="),  # Pydantic has cut it, so it can't be recognised
)
_LABEL = re.compile(r"\[(secret|hidden)\]|\$\{\w+\}")


class Secrets:
    """Credentials, each with the label that is shown in its place."""

    def __init__(self) -> None:
        # Longest first, and replaced whole, since other threads read them.
        self._in_data: dict[str, str] = {}
        self._in_errors: dict[str, str] = {}

    def add(self, value: str, label: str = SECRET, *, may_be_placeholder: bool = False) -> None:
        """A placeholder, such as "ollama" or "password", is an ordinary word, which must survive in data."""
        if not (value := value.strip()) or value in self._in_data:
            return
        spellings = dict.fromkeys(_spellings(value), label)
        self._in_errors = _longest_first(self._in_errors | spellings)
        if len(value) >= _SHORTEST_IN_DATA and not (may_be_placeholder and _is_word(value)):
            self._in_data = _longest_first(self._in_data | spellings)

    def add_within(self, text: str) -> None:
        """The passwords in a URL or a connection string. In its place there, even a short one is no ordinary word."""
        for match in (*_LOGIN.finditer(text), *_SETTING.finditer(text)):
            start, end = match.span(match.lastindex or 0)
            password = text[start:end]
            before, after = (":", "@") if match.re is _LOGIN else (text[match.start() : start], text[end : match.end()])
            in_place = dict.fromkeys(_spellings(before + password + after), before + SECRET + after)
            self._in_data = _longest_first(self._in_data | in_place)
            for spelling in (password, unquote(password)):
                self.add(spelling, may_be_placeholder=True)

    def clean(self, text: str) -> str:
        """For any text. Short values are spared, being ordinary data too."""
        for value, label in self._in_data.items():
            if value[:_SHORTEST_IN_DATA] in text:
                text = text.replace(value, label)
                for length in range(_SHORTEST_IN_DATA, len(value)) if "…" in text else ():  # cut on its way here
                    text = text.replace(f"{value[:length]}…", f"{label}…")
        return clean_text(text)

    def clean_error(self, text: str, *, ours: bool = False) -> str:
        """For an error's text or an address, which quote credentials far more often than data.

        So short ones go too, and unknown ones by their shape. In a message of `ours`, a word is only a word.
        """
        text = self.clean(text)
        for value, label in self._in_errors.items():
            if not (len(value) < 4 or _is_word(value)):
                text = text.replace(value, label)
            elif not ours:
                # After an escape, such as a repr's \n or a URL's %20, a word begins too.
                start = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
                text = label.join(re.split(rf"{start}(?!secret\]|hidden\]){re.escape(value)}(?![^\W_])", text))
        for shape in _SHAPES:
            text = shape.sub(_without_credential, text)
        return text


def _without_credential(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    if _LABEL.fullmatch(match.string[start:end].rstrip(".,:)")):
        return match[0]
    return match.string[match.start() : start] + SECRET + match.string[end : match.end()]


def _is_word(value: str) -> bool:
    return value.isalpha() and len(value) <= _LONGEST_WORD and value in (value.lower(), value.upper(), value.title())


def _spellings(value: str) -> list[str]:
    """As it is, in a URL, in a repr, as JSON escapes it in a reply, and as that is stored and searched in a payload."""
    escaped = to_text(value)[1:-1]
    in_urls = (quote(value, safe, errors="replace") for safe in ("/", ""))
    return [value, *in_urls, quote_plus(value, errors="replace"), repr(value)[1:-1], escaped, to_text(escaped)[1:-1]]


def _longest_first(labels: dict[str, str]) -> dict[str, str]:
    return dict(sorted(labels.items(), key=lambda item: -len(item[0])))
