"""An OpenAPI 3.0 or 3.1 document's operations, as endpoints on the configured host."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import httpx
import yaml

from orchestrator_capabilities.adapters.endpoint import FORM, READS, SLOT, Endpoint, ParamPlace, fixed_query
from orchestrator_capabilities.adapters.environment import Environment
from orchestrator_capabilities.adapters.fetching import fetch, origin
from orchestrator_capabilities.adapters.offers import Offer, Remote, RemoteError
from orchestrator_capabilities.adapters.schemas import erasable, standalone
from orchestrator_capabilities.adapters.settings import OpenApiSettings
from orchestrator_capabilities.params.references import resolved
from orchestrator_capabilities.params.shapes import shape
from orchestrator_contracts.base import Schema
from orchestrator_contracts.errors import CapabilityError, InputError

_METHODS = ("get", "head", "post", "put", "patch", "delete")
_OUR_HEADERS = {"accept", "accept-encoding", "authorization", "connection", "content-length", "content-type"}
_OUR_HEADERS |= {"cookie", "host", "idempotency-key", "transfer-encoding"}
_JSON = "application/json"
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class _Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):  # type: ignore[misc]
    """OpenAPI is YAML 1.2, in which NO, 12:30, = and 2024-01-31 are text, 012 is twelve and 1e6 is a number."""


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, n: int(n.value, 0 if n.value[1:2].isalpha() else 10))
_Loader.add_constructor("tag:yaml.org,2002:merge", lambda _, node: node.value)  # where it is no key


def operation_offers(settings: OpenApiSettings, environment: Environment, root: Path) -> list[Offer]:
    location, base_url = environment.expand(settings.document), environment.expand(settings.base_url)
    headers = environment.headers(settings)
    document = _parsed(_read(location, base_url, headers, settings.timeout, root))
    offers = []
    try:
        origin(base_url := base_url or _own_server(document, location))
        base, mark, query = base_url.partition("?")
        locate = partial(_base_for, base.rstrip("/"), location if "://" in location else base, document)
        for path, item in document.get("paths", {}).items():
            # Any other key is an extension, or would change the host.
            if not path.startswith("/"):
                continue
            try:
                item = resolved(item, document)
            except InputError:
                offers.append(Offer(path, "", False, partial(resolved, item, document)))  # reported unless excluded
                continue
            for method in (method for method in _METHODS if method in item):
                operation = item[method]
                url = path.partition("#")[0] + mark + query
                endpoint = Endpoint(method.upper(), url, headers, {}, settings.timeout, environment)
                name = operation.get("operationId") or method + re.sub(r"\W+", "_", path)
                told = (str(operation[key]).strip(". \n") for key in ("summary", "description") if operation.get(key))
                build = partial(_remote, endpoint, locate, item, operation, document)
                offers.append(Offer(str(name), ". ".join(dict.fromkeys(told)), endpoint.method in READS, build))
    except _MALFORMED as error:
        raise InputError(f"the document's servers or paths are malformed ({error}). Correct them.") from None
    return offers


def _read(location: str, base_url: str, headers: dict[str, str], seconds: float, root: Path) -> bytes:
    try:
        if "://" not in location:
            return (root / Path(location).expanduser()).read_bytes()
        # The headers are the API's, and a document may be kept elsewhere.
        at_home = origin(base_url or location) == origin(location)
        request = httpx.Request("GET", location, headers=headers if at_home else {})
        return asyncio.run(asyncio.wait_for(fetch(request, seconds), seconds)).content
    except (OSError, CapabilityError, RemoteError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "timed out"
        raise InputError(f"check the document {location}, which can't be read: {cause}.") from None


def _parsed(content: bytes) -> Schema:
    try:
        try:
            document = json.loads(content)
        except ValueError:
            document = yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"the document is neither JSON nor YAML: {error}.") from None
    if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3."):
        raise InputError("the document is not OpenAPI 3.0 or 3.1. If it is Swagger 2, convert it first.")
    return document


def _own_server(document: Schema, location: str) -> str:
    """A document may choose a path on the host that it came from, and never another host."""
    named = _address((document.get("servers") or [{"url": "/"}])[0])
    if "://" in location and origin(url := urljoin(location, named)) == origin(location):
        return url
    hint = f" The document names {named}." if "://" in named else ""
    raise InputError(f"set base_url to the API's address, as only configured hosts are reached.{hint}")


def _address(server: Schema) -> str:
    return SLOT.sub(lambda slot: str(server["variables"][slot[1]]["default"]), server["url"])


def _base_for(base: str, location: str, document: Schema, servers: list[Schema] | None) -> str:
    """For a path or an operation with servers of its own. `base` stands for the document's, and its host is kept."""
    if not servers:
        return base
    usual = urljoin(location, _address((document.get("servers") or [{"url": "/"}])[0])).rstrip("/")
    for named in map(_address, servers):
        if (own := urljoin(location, named).rstrip("/")) == usual:
            return base
        if not urlsplit(named).netloc or origin(own) in (origin(usual), origin(base)):
            tail = urlsplit(usual).path
            behind_gateway = base.endswith(tail) and not ("://" in named and origin(own) == origin(base))
            return base.removesuffix(tail if behind_gateway else urlsplit(base).path) + urlsplit(own).path
    raise InputError(
        f"it is served by {named}, and only configured hosts are reached. Set base_url to that in a second table"
    )


def _remote(
    endpoint: Endpoint, locate: Callable[..., str], item: Schema, operation: Schema, document: Schema
) -> Remote:
    try:
        endpoint = replace(endpoint, url=locate(operation.get("servers") or item.get("servers")) + endpoint.url)
        schema, places = _parameters(
            endpoint, [*item.get("parameters", ()), *operation.get("parameters", ())], document
        )
        body = resolved(operation.get("requestBody", {}), document)
        usable = (
            kind for kind in body.get("content", ()) if re.search(rf"[/+]json\b|^{FORM}$|^(\*|application)/\*", kind)
        )
        media_type = min(usable, key=lambda kind: ("*" in kind, kind == FORM, kind != _JSON), default="")
        if media_type:
            schema = _with_body(schema, places, body, media_type, document)
        elif body.get("content"):
            raise InputError(f"a body of {', '.join(body['content'])} is not supported")
    except _MALFORMED as error:
        raise InputError(f"it is malformed ({type(error).__name__}: {error})") from None
    schema = erasable(standalone(schema, document)) if "merge-patch" in media_type else standalone(schema, document)
    remote = replace(endpoint, places=places, media_type=_JSON if "*" in media_type else media_type).remote(schema)
    with suppress(InputError, *_MALFORMED):
        successes = [reply for code, reply in operation["responses"].items() if str(code).startswith("2")]
        content = resolved(successes[0], document)["content"]
        remote = replace(remote, returns=shape((content.get(_JSON) or content["*/*"])["schema"], document))
    return remote


def _parameters(endpoint: Endpoint, listed: list[Schema], document: Schema) -> tuple[Schema, dict[str, ParamPlace]]:
    if {".", ".."} & set(unquote(endpoint.url).split("/")):
        raise InputError("its path leads out of base_url")
    implied = [{"in": "path", "name": name, "schema": {"type": "string"}} for name in SLOT.findall(endpoint.url)]
    declared = {(each["in"], each["name"]): each for each in (resolved(node, document) for node in implied + listed)}
    configured = {("header", name.lower()) for name in (*_OUR_HEADERS, *endpoint.headers)}
    configured |= {("query", name.lower()) for name in fixed_query(endpoint.url)}
    schema: Schema = {"properties": {}, "required": [], "additionalProperties": False}
    places: dict[str, ParamPlace] = {}
    for (part, name), parameter in declared.items():
        if part not in ("path", "query", "header") or (part, name.lower()) in configured:
            continue
        param = f"{part}_{name}" if name in places else name
        is_json = any("json" in kind for kind in parameter.get("content", ()))
        style = "json" if is_json else parameter.get("style", "form" if part == "query" else "simple")
        places[param] = ParamPlace(part, name, style, parameter.get("explode", style in ("form", "deepObject")))
        spec = next(iter(parameter.get("content", {}).values()), parameter).get("schema", {})
        schema["properties"][param] = resolved(spec, document) | _described(parameter) | {"readOnly": False}
        if part == "path" or parameter.get("required"):
            schema["required"].append(param)
    return schema, places


def _with_body(
    schema: Schema, places: dict[str, ParamPlace], body: Schema, media_type: str, document: Schema
) -> Schema:
    """A plain object's fields stand beside the other params, which small models manage better than nesting."""
    spec: Schema = resolved((body["content"][media_type] or {}).get("schema", {}), document)
    if "*" in media_type and spec.get("format") == "binary":
        raise InputError("a body that is a file is not supported")
    fields = spec.get("properties", {})
    entangled = {"allOf", "anyOf", "oneOf", "minProperties", "maxProperties", "propertyNames"} & spec.keys()
    if fields and not entangled and not fields.keys() & places.keys():
        required = [*schema["required"], *spec.get("required", ())]
        return spec | {"properties": schema["properties"] | fields, "required": required, "nullable": False}
    param = "request_body" if "body" in places else "body"
    places[param] = ParamPlace("whole", param)
    typed = {"type": "object"} if media_type == FORM else {}
    required = [*schema["required"], param] if body.get("required") else schema["required"]
    return schema | {
        "properties": schema["properties"] | {param: spec | typed | _described(body)},
        "required": required,
    }


def _described(node: Schema) -> Schema:
    return {"description": node["description"]} if node.get("description") else {}
