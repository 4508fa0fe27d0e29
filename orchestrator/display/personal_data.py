"""Masks personal data, on request."""

import re

_PERSONAL = {
    "[email]": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "[number]": r"(?<![\dA-Za-z_.])(?:\d{3}-\d\d-\d{4}|\d{17}[\dXx]|\d{4}(?:[ -]?\d{4}){3}"
    r"|[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?)(?![\dA-Za-z])",
    "[phone]": r"(?<![\dA-Za-z_.-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}\)?[ .-]\d{3,4}[ .-]\d{4}"
    r"|0\d(?:[ .-]?\d){8,9}|1[3-9]\d{9})(?![\dA-Za-z])",
}


def mask(text: str) -> str:
    """Hide e-mail addresses, and phone, card, account and identity numbers, by their shape. Names are not found."""
    for label, pattern in _PERSONAL.items():
        text = re.sub(pattern, label, text)
    return text
