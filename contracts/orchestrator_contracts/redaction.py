"""Hiding credentials in text."""

import re
from urllib.parse import quote

from orchestrator_contracts.canonical import clean_text, to_text

SECRET = "[secret]"
_SHORTEST_IN_DATA = 8
_SHORTEST_PLAIN_WORD = 16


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
        if len(value) >= (_SHORTEST_PLAIN_WORD if may_be_placeholder and value.isalpha() else _SHORTEST_IN_DATA):
            self._in_data = _longest_first(self._in_data | spellings)

    def add_login(self, url: str) -> None:
        """A URL's password. Between its colon and its @, even a short one is no ordinary word."""
        if password := re.search(r"//[^/:@]*(:[^/]+@)", url):
            self._in_data = _longest_first(self._in_data | dict.fromkeys(_spellings(password[1]), f":{SECRET}@"))

    def clean(self, text: str) -> str:
        """For any text. Short values are spared, being ordinary data too."""
        for value, label in self._in_data.items():
            if value[:_SHORTEST_IN_DATA] in text:
                text = text.replace(value, label)
                for length in range(_SHORTEST_IN_DATA, len(value)) if "…" in text else ():  # cut on its way here
                    text = text.replace(f"{value[:length]}…", f"{label}…")
        return clean_text(text)

    def clean_error(self, text: str) -> str:
        """For an error's text or an address, which quote credentials far more often than data."""
        text = self.clean(text)
        for value, label in self._in_errors.items():
            could_be_in_a_word = len(value) < (_SHORTEST_IN_DATA if value.isalpha() else 4)
            pattern = rf"(?<![\w\[]){re.escape(value)}(?!\w)" if could_be_in_a_word else re.escape(value)
            text = label.join(re.split(pattern, text))
        return text


def _spellings(value: str) -> list[str]:
    """As it is, in a URL, as JSON escapes it in a reply, and as that is stored, since a payload is searched as JSON."""
    escaped = to_text(value)[1:-1]
    in_urls = (quote(value, safe, errors="replace") for safe in ("/", ""))
    return [value, *in_urls, escaped, to_text(escaped)[1:-1]]


def _longest_first(labels: dict[str, str]) -> dict[str, str]:
    return dict(sorted(labels.items(), key=lambda item: -len(item[0])))
