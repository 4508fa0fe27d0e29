import copy

import jsonschema
import pytest

from orchestrator_agents.models.schemas import reduce_schema


def closed(required=None, **properties):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def test_strict_schemas_are_closed_and_typed_with_optional_properties_nullable():
    schema = {
        "type": "object",
        "title": "Call",
        "properties": {
            "action": {"const": "search"},
            "pattern": {"type": "string", "pattern": "^a$", "default": "a"},
            "limit": {"oneOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
            "shelf": {"allOf": [{"$ref": "#/$defs/Shelf"}], "description": "Where"},
        },
        "required": ["action", "shelf"],
        "$defs": {
            "Shelf": {"properties": {"in": {"type": "array", "items": {"$ref": "#/$defs/Shelf"}}}, "required": ["in"]}
        },
    }
    original = copy.deepcopy(schema)
    reduced = reduce_schema(schema, "strict")
    assert reduced == closed(
        action={"type": "string", "enum": ["search"]},
        pattern={"anyOf": [{"type": "string"}, {"type": "null"}]},
        limit={"anyOf": [{"type": "integer"}, {"type": "null"}]},
        shelf={"$ref": "#/$defs/Shelf"},
    ) | {"$defs": {"Shelf": closed(**{"in": {"type": "array", "items": {"$ref": "#/$defs/Shelf"}}})}}
    jsonschema.validate({"action": "search", "pattern": None, "limit": 2, "shelf": {"in": [{"in": []}]}}, reduced)
    assert schema == original


@pytest.mark.parametrize(
    "open_dict",
    [
        {"type": "object"},
        {"type": ["object", "null"]},
        {"type": "object", "additionalProperties": {"type": "integer"}},
        {"type": "object", "properties": {}, "patternProperties": {"^a": {}}},
    ],
)
def test_an_open_dict_is_sent_only_where_it_stays_open(open_dict):
    schema = closed(params=open_dict)
    assert (reduce_schema(schema, "strict"), reduce_schema(schema, "closed")) == (None, None)
    assert reduce_schema(schema, "open")["properties"]["params"]["additionalProperties"]


@pytest.mark.parametrize("schema", [closed(answer={}), closed(rows={"type": "array"}), {"anyOf": [closed()]}])
def test_untyped_values_and_a_union_at_the_root_are_not_strict(schema):
    assert reduce_schema(schema, "strict") is None
    assert reduce_schema(schema, "closed") is not None


def test_only_a_guided_model_keeps_bounds_and_only_those_a_grammar_takes():
    steering = {"type": "array", "maxItems": 3, "items": {"type": "string", "pattern": "^a+$", "maxLength": 80}}
    schema = closed(a=steering, b={"type": "string", "pattern": "a", "maxLength": 5000, "format": "path"})
    assert reduce_schema(schema, "open", guided=True) == closed(a=steering, b={"type": "string"})
    assert reduce_schema(schema, "open") == closed(
        a={"type": "array", "items": {"type": "string"}}, b={"type": "string"}
    )
