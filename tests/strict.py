"""A provider that enforces its rules on a schema, and a model that says what it means within that schema."""

import json

from jsonschema import Draft202012Validator

from orchestrator_agents.models.schemas import AS_TEXT, OPTIONAL


def spelled(value, schema, root=None):
    """Raises LookupError if the schema leaves no way to say it."""
    root = root or schema
    if "$ref" in schema:
        return spelled(value, root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    for branch in schema.get("anyOf", ()):
        try:
            return spelled(value, branch, root)
        except LookupError:
            continue
    fields, said = schema.get("properties", {}), value
    if AS_TEXT in fields:
        said = {AS_TEXT: json.dumps(value)}
    elif isinstance(value, list):
        said = [spelled(item, schema.get("items", {}), root) for item in value]
    elif isinstance(value, dict) and fields:
        listed = [key for key in value if key not in fields and OPTIONAL in fields]
        said = {key: spelled(item, fields.get(key, {}), root) for key, item in value.items() if key not in listed}
        if OPTIONAL in fields:
            said[OPTIONAL] = spelled([{key: value[key]} for key in listed], fields[OPTIONAL], root)
    if not Draft202012Validator({"$defs": root.get("$defs", {})} | schema).is_valid(said):
        raise LookupError(f"{value!r} can't be said")
    return said


def obeying(meant):
    """A handler. A request that has lost its schema fails."""
    return lambda body: spelled(meant(body), body["response_format"]["json_schema"]["schema"])


def nodes(schema, level=0):
    level += "properties" in schema or "items" in schema
    yield schema, level
    inside = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for inner in [*inside, *([schema["items"]] if "items" in schema else [])]:
        yield from nodes(inner, level)


def assert_taken(schema, profile):
    """The rules that OpenAI, Anthropic and Gemini document, or are reported to apply."""
    if profile.schemas != "open":
        assert not any(node.get("additionalProperties") for node, _ in nodes(schema))
    if profile.schemas != "strict":
        return
    for node, level in nodes(schema):
        assert ("type" in node) != ("anyOf" in node)
        assert level <= 10
        assert set(node.get("required", ())) == set(node.get("properties", ()))
        firsts = [next(iter(each["properties"].items())) for each in node.get("anyOf", ()) if each.get("properties")]
        assert len({(name, str(spec.get("enum"))) for name, spec in firsts}) == len(firsts)
    if profile.name == "anthropic":
        assert sum("anyOf" in node or isinstance(node["type"], list) for node, _ in nodes(schema)) <= 16
