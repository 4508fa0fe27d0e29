"""Keeps keys out of the journal and the log, and masks personal data on request."""

import os
import re

from orchestrator_contracts.canonical import clean_text, to_text
from orchestrator_contracts.model import ModelSettings

SECRET = "[secret]"
_SECRET_NAME = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_LONG = 20
_PERSONAL = {
    "[email]": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "[number]": r"(?<![\dA-Za-z_.])(?:\d{3}-\d\d-\d{4}|\d{17}[\dXx]|\d{4}(?:[ -]?\d{4}){3}"
    r"|[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?)(?![\dA-Za-z])",
    "[phone]": r"(?<![\dA-Za-z_.-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}\)?[ .-]\d{3,4}[ .-]\d{4}"
    r"|0\d(?:[ .-]?\d){8,9}|1[3-9]\d{9})(?![\dA-Za-z])",
}


class Secrets:
    """The values of variables that are named as secrets are, and the models' and adapters' credentials."""

    def __init__(self) -> None:
        self._values: list[str] = []
        self.add_environment()

    def add_environment(self) -> None:
        for name, value in os.environ.items():
            # PRIMARY_KEY=order_id is no secret.
            if _SECRET_NAME.search(name) or (name.upper().endswith("KEY") and len(value) >= _LONG):
                self.add(value)

    def add(self, *values: str) -> None:
        # Placeholders such as "ollama" or "password" are ordinary words, which must survive in data.
        real = {value for value in map(str.strip, values) if len(value) >= (16 if value.isalpha() else 8)}
        self._values = sorted({*self._values, *_spellings(*real)}, key=len, reverse=True)

    def add_model(self, model: ModelSettings) -> None:
        self.add(os.environ.get(model.api_key_env, ""))
        if password := re.search(r"//[^/:@]*(:[^/]+@)", model.base_url or ""):
            self._values = [*self._values, *_spellings(password[1]).difference(self._values)]

    def clean(self, text: str) -> str:
        for value in self._values:
            if value[:8] in text:
                text = text.replace(value, f":{SECRET}@" if value.endswith("@") else SECRET)
                for length in range(8, len(value)) if "…" in text else ():  # cut short on its way here
                    text = text.replace(f"{value[:length]}…", f"{SECRET}…")
        return clean_text(text)


def _spellings(*values: str) -> set[str]:
    """As they are, as JSON escapes them in a reply, and as that is stored: a payload is searched whole, as JSON."""
    once = [to_text(value)[1:-1] for value in values]
    return {*values, *once, *(to_text(value)[1:-1] for value in once)}


def mask(text: str) -> str:
    """Hide e-mail addresses, and phone, card, account and identity numbers, by their shape. Names are not found."""
    for label, pattern in _PERSONAL.items():
        text = re.sub(pattern, label, text)
    return text
