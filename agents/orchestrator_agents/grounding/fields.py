"""Empties each field of a typed answer that nothing supports, and names it."""

import re

from orchestrator_agents.asking.validation import is_judgement
from orchestrator_agents.grounding.evidence import Evidence
from orchestrator_agents.grounding.facts import leaves
from orchestrator_capabilities.params.coercion import branches_in, item_schema
from orchestrator_contracts.base import Json, Schema
from orchestrator_contracts.figures import figures


class FieldCheck:
    """Figures must be in `evidence`, and texts in `seen`. A judgement has no source, so it needs work that is whole."""

    def __init__(self, root: Schema, evidence: Evidence, seen: Json, is_whole: bool) -> None:
        self.gaps: list[str] = []
        self._root, self._evidence, self._is_whole = root, evidence, is_whole
        self._seen = "\n".join(map(_words, leaves(seen)))

    def supported(self, value: Json, schema: Schema, path: str = "") -> Json:
        specs = branches_in(schema, self._root)
        if isinstance(value, dict):
            return self._fields(value, specs, path)
        if isinstance(value, list) and value:
            return [self.supported(item, item_schema(specs, at), f"{path}[]") for at, item in enumerate(value)]
        if why := self._lack(value, specs):
            self.gaps.append(f"The field “{path.lstrip('.')}” is empty, since {why}.")
        return None if why else value

    def _fields(self, value: dict[str, Json], specs: list[Schema], path: str) -> Json:
        forms = [spec["properties"] for spec in specs if "properties" in spec]
        kept: dict[str, Json] = {}
        # One that was left out is empty too, or a default would pass for a finding.
        for name, item in (dict.fromkeys(forms[0] if len(forms) == 1 else ()) | value).items():
            declared = [form[name] for form in forms if name in form]
            if declared or self.supported(name, {}, f"{path}.*"):  # a key that the model chose is data
                options = declared or [spec.get("additionalProperties") for spec in specs]
                kept[name] = self.supported(item, {"anyOf": options}, f"{path}.{name}")
        return kept

    def _lack(self, value: Json, specs: list[Schema]) -> str | None:
        if value is None or (isinstance(value, str) and _words(value).isspace()):
            return "nothing was found for it"
        if isinstance(value, bool | list) or any(is_judgement(s) and value in s.get("enum", [value]) for s in specs):
            return None if self._is_whole else "it is a judgement, and part of the work failed or is in doubt"
        if self._evidence.trace([value]).unsupported:
            return "its figure has no source"
        if not isinstance(value, str) or [figure.text for figure in figures(value)] == [value]:
            return None
        is_allowed = _words(value) in self._seen or any(spec.get("format") == "prose" for spec in specs)
        return None if is_allowed else 'its text is in no evidence (for a model\'s own words, set "format": "prose")'


def _words(text: str) -> str:
    """So that a match is of whole words, whatever their case and punctuation. Other scripts may have no spaces."""
    return " ".join(["", *re.findall(r"[a-z]+|\d+|[^\s.,;:!?'’\"“”()_-]", text.casefold()), ""])
