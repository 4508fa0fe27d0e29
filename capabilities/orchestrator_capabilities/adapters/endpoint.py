"""An HTTP endpoint: each param goes to its place in the request, and stays there."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, quote, urlencode

import httpx

from orchestrator_capabilities.adapters.environment import Environment, fits_header
from orchestrator_capabilities.adapters.fetching import fetch, origin
from orchestrator_capabilities.adapters.offers import Offer, Remote, RemoteError
from orchestrator_capabilities.adapters.schemas import standalone
from orchestrator_capabilities.adapters.settings import HttpSettings
from orchestrator_capabilities.capability import Output
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.calls import Source
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import CapabilityError, InputError

READS = ("GET", "HEAD")
FORM = "application/x-www-form-urlencoded"
SLOT = re.compile(r"\{([^{}]+)\}")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class ParamPlace:
    """Where a param goes: `path`, `query`, `header`, `body` as one of its fields, or `whole` as all of the body."""

    part: str
    name: str
    style: str = "form"
    explode: bool = True

    def styled(self, value: Any) -> Any:
        """In OpenAPI's styles, an object that is not spread over several params is a list."""
        if self.style == "json":
            return None if value is None else to_text(value)
        if isinstance(value, dict) and self.style != "deepObject" and not self.explode:
            return [part for pair in value.items() for part in pair]
        if isinstance(value, dict) and self.style == "simple":
            return [f"{key}={_text(item)}" for key, item in value.items()]
        return value


@dataclass(frozen=True)
class Endpoint:
    method: str
    url: str
    headers: dict[str, str]
    places: dict[str, ParamPlace]
    """A param that has none is a field of the body."""
    timeout: float
    environment: Environment
    media_type: str = ""
    """Of the body. One that is made of fields is sent even if no param fills it."""
    defaults: JsonObject = field(default_factory=dict)

    def remote(self, schema: Schema) -> Remote:
        address = re.sub(r"//[^/?]*@|\?.*", "", self.url)  # without the places where credentials go
        return Remote(schema, self._call, self._prepare, address=f"{self.method} {address}")

    def _prepare(self, params: JsonObject) -> JsonObject:
        self._request(params := self.defaults | params)
        return params

    async def _call(self, params: JsonObject, name: str, idempotency_key: str | None) -> Output:
        url, request = self._request(params)
        if idempotency_key:
            request.headers["Idempotency-Key"] = idempotency_key
        place = f"{self.method} {re.sub(r'//[^/?]*@', '//', self.environment.secrets.clean_error(url), count=1)}"
        try:
            reply = await fetch(request, self.timeout)
        except (CapabilityError, RemoteError) as error:
            raise type(error)(f"{place[:150]}: {error}") from None
        return Output(_value(reply), [Source(name=name, place=place)])

    def _request(self, params: JsonObject) -> tuple[str, httpx.Request]:
        parts: dict[str, dict[ParamPlace, Any]] = {part: {} for part in ("path", "query", "header", "body", "whole")}
        for name, value in params.items():
            place = self.places.get(name, ParamPlace("body", name))
            parts[place.part][place] = place.styled(value)
        url = self._url({place.name: value for place, value in parts["path"].items()}, parts["query"])
        headers = httpx.Headers({"Accept": "application/json, */*;q=0.5"})
        headers.update({at.name: _header(at, value) for at, value in parts["header"].items() if value is not None})
        content = None
        has_fields = self.media_type and all(place.part != "whole" for place in self.places.values())
        if parts["whole"] or parts["body"] or has_fields:
            body = next(iter(parts["whole"].values()), {place.name: value for place, value in parts["body"].items()})
            headers["Content-Type"] = self.media_type or "application/json"
            if self.media_type == FORM:
                content = urlencode(_pairs({ParamPlace("body", name, "deepObject"): body[name] for name in body}))
            else:
                content = to_text(body)
        headers.update(self.headers)
        try:
            return url, httpx.Request(self.method, url, headers=headers, content=content)
        except httpx.InvalidURL as error:
            raise CapabilityError(f"the params make no valid URL: {error}") from None

    def _url(self, slots: JsonObject, query: dict[ParamPlace, Any]) -> str:
        path, _, fixed = self.url.partition("#")[0].partition("?")
        path = SLOT.sub(lambda slot: _segment(slot[1], slots.get(slot[1])), path)
        fixed = SLOT.sub(lambda slot: quote(_text(slots.get(slot[1])), safe=""), fixed)
        pairs = _pairs(query)
        for name in fixed_query(self.url) & {name for name, _ in pairs}:
            raise CapabilityError(f"{name}: is set by the configuration")
        return f"{path}?{'&'.join(filter(None, [fixed, urlencode(pairs, quote_via=quote)]))}".removesuffix("?")


def fixed_query(url: str) -> set[str]:
    return set(parse_qs(url.partition("?")[2]))


def _text(value: Any, separator: str = ",") -> str:
    if isinstance(value, list):
        return separator.join(map(_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else "" if value is None else to_text(value)


def _segment(name: str, value: Any) -> str:
    # Escaping a slash is not enough: many servers decode the path before they route it.
    if (text := _text(value)) in ("", ".", "..") or "/" in text or "\\" in text:
        raise CapabilityError(f"{name}: is part of a path, so it can't be empty, '.' or '..', or hold a slash")
    return quote(text, safe=",")


def _header(place: ParamPlace, value: Any) -> str:
    if not fits_header(text := _text(value)):
        raise CapabilityError(f"{place.name}: is a header, so it must be one line of ASCII text")
    return text.strip()


def _pairs(values: dict[ParamPlace, Any]) -> list[tuple[str, str]]:
    pairs = []
    for place, value in values.items():
        if isinstance(value, dict) and place.style == "deepObject":
            pairs += _pairs({ParamPlace("query", f"{place.name}[{key}]", place.style): value[key] for key in value})
        elif isinstance(value, dict) and place.explode:
            pairs += [(key, _text(item)) for key, item in value.items()]
        elif isinstance(value, list) and place.explode:
            pairs += [(place.name, _text(item)) for item in value]
        elif value is not None:
            pairs.append((place.name, _text(value, _SEPARATORS.get(place.style, ","))))
    return pairs


def _value(reply: httpx.Response) -> object:
    kind = reply.headers.get("content-type", "").lower()
    if not reply.content:
        return {"status": reply.status_code}
    if "json" in kind:
        with suppress(ValueError, RecursionError):
            return reply.json()
    if kind.startswith("text/") or "charset" in kind or "\ufffd" not in reply.text:
        return reply.text
    return f"[{len(reply.content):,} bytes of {kind or 'data'}, not shown]"


def endpoint_offer(name: str, settings: HttpSettings, environment: Environment) -> Offer:
    """From an [http.NAME] table."""
    url = environment.expand(settings.url)
    if SLOT.search(url.partition("//")[2].partition("/")[0].partition("?")[0]):
        raise InputError("a {param} can't be part of the url's host.")
    origin(url)
    slots = SLOT.findall(url)
    usual = "query" if settings.method in (*READS, "DELETE") else "body"
    properties, places, required = {}, {}, []
    for param, given in {**dict.fromkeys(slots, "string"), **settings.params}.items():
        spec: Schema = {"type": given} if isinstance(given, str) else dict(given)
        if (part := spec.pop("in", usual)) not in ("query", "header", "body"):
            raise InputError(f"params.{param}.in must be query, header or body.")
        if "default" not in spec and (param in slots or spec.get("required") is not False):
            required.append(param)
        properties[param], places[param] = spec, ParamPlace("path" if param in slots else part, param)
    defaults = {param: spec["default"] for param, spec in properties.items() if "default" in spec}
    media_type = "application/json" if any(place.part == "body" for place in places.values()) else ""
    headers = environment.headers(settings)
    endpoint = Endpoint(settings.method, url, headers, places, settings.timeout, environment, media_type, defaults)
    schema = {"properties": properties, "required": required, "additionalProperties": False}
    return Offer(name, settings.description, settings.method in READS, lambda: endpoint.remote(standalone(schema, {})))
