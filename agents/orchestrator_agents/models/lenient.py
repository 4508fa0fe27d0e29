"""A JSON parser that also takes the slips which have only one possible meaning, and names each."""

import json
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.canonical import clean_text, digest, one_line

MAX_DEPTH = 64
MAX_DIGITS = 300

_FULL_WIDTH = dict(zip("｛｝［］：，", "{}[]:,", strict=True))
_SPACE = re.compile(r"\s*")
# `10 // 3` is arithmetic, and not 10 with a comment.
_COMMENT = re.compile(r"(?://(?!\s*\d)|#\s)[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_WORD = re.compile(r"[\w.+-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_STRINGS = {
    opening: re.compile(rf"(?:[^{closing}\\]++|\\.)*+(?={closing})", re.DOTALL)
    for opening, closing in ('""', "''", "“”", "””", "‘’", "＂＂")
}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|U0010[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))
_UNPAIRED_QUOTE = re.compile(r'[“‘]|(?<!\\)"\s*[,:}]')
# "C:\temp\new" is valid JSON, for a tab and a line break that nobody meant.
_MANGLED_PATH = re.compile(r"[C-H]:(?:[\b\f\n\r\t][a-z][\w.-]++)+")
_END = re.compile(r"\s*+(?:```\s*+)?\Z")
_PYTHON_QUOTES = "read single quotes as double quotes"


class Unreadable(Exception):
    """Worded for the model, so that it can correct itself."""

    def __init__(self, message: str, *, cut_off: bool = False) -> None:
        super().__init__(clean_text(message))
        self.cut_off = cut_off
        """The reply is empty or unfinished, so a higher token limit may help."""


def cut_off(where: str) -> Unreadable:
    return Unreadable(f"The reply was cut off {where}. Send the whole JSON object again, shorter.", cut_off=True)


def _distinct(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key")
    return members


def _number(word: str) -> int | float:
    if len(word) <= MAX_DIGITS and (match := _NUMBER.fullmatch(word)):
        number = float(word) if match.lastindex else int(word)
        if math.isfinite(number):
            return number
    raise ValueError("not a finite number")


_STRICT = json.JSONDecoder(object_pairs_hook=_distinct, parse_int=_number, parse_float=_number, parse_constant=_number)


class Parser:
    """Reads one value from `position`, in one pass, and leaves `position` where it stopped.

    The outermost closing brace may be missing only after a whole object or list under one of `last_keys`.
    """

    def __init__(self, text: str, position: int = 0, last_keys: Collection[str] = ()) -> None:
        self.text = text
        self.position = position
        self.repairs: dict[str, None] = {}
        self._last_keys = last_keys

    def value(self, depth: int = 0) -> Json:
        if depth > MAX_DEPTH:
            raise Unreadable(f"The JSON is nested more than {MAX_DEPTH} levels deep. Send a flatter object.")
        if depth == 0 and (flawless := self._flawless()) is not None:
            return flawless
        mark = self._peek()
        if mark == "{":
            return self._object(depth)
        if mark == "[":
            return [self.value(depth + 1) for _ in self._members("]")]
        return self._string() if mark in _STRINGS else self._literal()

    def _flawless(self) -> Json:
        """The rest of the text, by the far quicker standard decoder, if it is an object with nothing to doubt."""
        text = self.text[self.position :]
        if not text.startswith("{") or "\\" in text or text.count("{") + text.count("[") > MAX_DEPTH:
            return None
        try:
            value: Json = _STRICT.decode(text)
        except ValueError:
            return None
        if clean_text(text) != text:
            return None
        self.position = len(text.rstrip()) + self.position
        return value

    def _object(self, depth: int) -> JsonObject:
        result: JsonObject = {}
        for _ in self._members("}"):
            key = self._key()
            value = self.value(depth + 1)
            if key in result:
                if digest(result[key]) != digest(value):
                    raise Unreadable(
                        f'The key "{one_line(key, 60)}" appears twice, with different values. Give it once.'
                    )
                self._note("dropped a repeated key")
            result[key] = value
            may_end = depth == 0 and key in self._last_keys and isinstance(value, dict | list)
            if may_end and _END.match(self.text, self.position):
                self._note("added the last closing brace")
                break
        return result

    def _members(self, closing: str) -> Iterator[None]:
        """Step over the brackets and commas, stopping at each member."""
        self.position += 1
        while self._peek() != closing:
            yield
            if self._peek() == closing:
                break
            self._expect(",", f"',' or '{closing}' (escape quotes inside text, and write numbers as plain values)")
            if self._peek() == closing:
                self._note("dropped a trailing comma")
        self.position += 1

    def _key(self) -> str:
        if self._peek() in _STRINGS:
            key = self._string()
        else:
            key = self._word("a key in double quotes")
            self._note("quoted a bare key")
        self._expect(":", "':' after a key (escape quotes inside text)")
        return key

    def _literal(self) -> Json:
        word = self._word("a value")
        if word in _CONSTANTS:
            if word.istitle():
                self._note("read Python's True, False or None as JSON")
            return _CONSTANTS[word]
        with suppress(ValueError):
            return _number(word)
        if self.position == len(self.text):
            raise cut_off("inside a value")
        raise Unreadable(f"{one_line(word, 40)} is not a JSON value. Write a finite number, or text in double quotes.")

    def _word(self, wanted: str) -> str:
        match = _WORD.match(self.text, self.position)
        if not match:
            raise self._unexpected(wanted)
        self.position = match.end()
        return match[0]

    def _string(self) -> str:
        quote = self.text[self.position]
        match = _STRINGS[quote].match(self.text, self.position + 1)
        if not match:
            self.position = len(self.text)
            raise cut_off("inside a string, or a quote is unpaired")
        self.position = match.end() + 1
        raw = match[0]
        if quote == "'":
            self._note(_PYTHON_QUOTES)
        elif quote != '"':
            if _UNPAIRED_QUOTE.search(raw):
                raise Unreadable('Curly quotes leave it unclear where a string ends. Use straight quotes (").')
            self._note("read curly quotes as straight quotes")
        if any(character in raw for character in "\n\r\t"):
            self._note("escaped a line break or tab in a string")
        text = self._unescape(raw) if "\\" in raw else raw
        if (cleaned := clean_text(text)) != text:
            self._note("replaced a NUL or half a surrogate pair")
        return cleaned

    def _unescape(self, raw: str) -> str:
        codes = set(_ESCAPE.findall(raw))
        numeric = "uxU" if _PYTHON_QUOTES in self.repairs else "u"
        stray = {code for code in codes if code not in _ESCAPED and not (len(code) > 1 and code[0] in numeric)}
        if not stray:
            if "'" in codes and _PYTHON_QUOTES not in self.repairs:
                self._note("dropped a backslash before an apostrophe")
            text = _ESCAPE.sub(lambda match: _ESCAPED.get(match[1]) or chr(int(match[1][1:], 16)), raw)
            if not _MANGLED_PATH.fullmatch(text):
                return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # Joins the pairs.
        # Beside a stray backslash, \n may be a line break or two characters. And \_ may be Markdown's.
        elif codes - stray <= {'"'} and not stray & {"_", "\n"}:
            self._note("kept backslashes that start no escape")
            return raw.replace('\\"', '"')
        raise Unreadable(f'The backslashes in "{one_line(raw, 60)}" are ambiguous. Write each literal one as \\\\.')

    def _peek(self) -> str:
        """The next mark that is not space or a comment."""
        while True:
            mark = self.text[self.position : self.position + 1]
            if not mark:
                raise cut_off("before its JSON was closed")
            if mark.isspace() and (space := _SPACE.match(self.text, self.position)):
                self.position = space.end()
            elif mark in "/#" and (comment := _COMMENT.match(self.text, self.position)):
                self._note("dropped a comment")
                self.position = comment.end()
            elif mark in _FULL_WIDTH:
                self._note("read full-width punctuation as ASCII")
                return _FULL_WIDTH[mark]
            else:
                return mark

    def _expect(self, mark: str, wanted: str) -> None:
        if self._peek() != mark:
            raise self._unexpected(wanted)
        self.position += 1

    def _unexpected(self, wanted: str) -> Unreadable:
        before = self.text[max(self.position - 30, 0) : self.position]
        found = self.text[self.position : self.position + 15]
        return Unreadable(one_line(f"Invalid JSON after `{before}`: found `{found}`, but expected {wanted}."))

    def _note(self, repair: str) -> None:
        self.repairs[repair] = None
