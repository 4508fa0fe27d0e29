import copy
import json

import jsonschema
import pytest

from orchestrator_agents.models.reading import Unreadable, read_object
from orchestrator_agents.models.schemas import AS_TEXT, OPTIONAL, reduce_schema
from tests.strict import spelled


def closed(required=None, **properties):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def test_strict_schemas_are_closed_and_typed_with_optional_properties_in_a_list():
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
    optional = reduced["properties"].pop(OPTIONAL)
    assert optional["items"]["anyOf"] == [
        closed(pattern={"type": "string"}),
        closed(limit={"anyOf": [{"type": "integer"}, {"type": "null"}]}),
    ]
    assert reduced["properties"]["action"] == {"type": "string", "enum": ["search"]}
    jsonschema.validate(spelled({"in": [{"in": [{"in": []}]}]}, shelf := reduced["properties"]["shelf"]), shelf)
    assert AS_TEXT in json.dumps(shelf)  # where it recurs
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
def test_an_open_dict_is_text_where_it_would_not_stay_open(open_dict):
    schema = closed(params=open_dict)
    for subset in ("strict", "closed"):
        assert reduce_schema(schema, subset)["properties"]["params"]["required"] == [AS_TEXT]
        assert reduce_schema(open_dict, subset) is None
    assert reduce_schema(schema, "open")["properties"]["params"]["additionalProperties"]


def test_untyped_values_are_text_and_a_union_at_the_root_is_not_strict():
    fields = reduce_schema(closed(answer={}, rows={"type": "array"}), "strict")["properties"]
    assert fields["answer"]["required"] == fields["rows"]["items"]["required"] == [AS_TEXT]
    assert reduce_schema({"anyOf": [closed()]}, "strict") is None
    assert reduce_schema({"anyOf": [closed()]}, "closed") is not None


def test_references_that_multiply_stay_within_the_limits():
    parts = {f"P{n}": closed(**{name: {"$ref": f"#/$defs/P{(n + 1) % 30}"} for name in "abcdefgh"}) for n in range(30)}
    reduced = reduce_schema(closed(a={"$ref": "#/$defs/P0"}) | {"$defs": parts}, "strict")

    def count(schema):
        return sum(1 + count(inner) for inner in schema.get("properties", {}).values())

    assert 1000 < count(reduced) <= 5000


@pytest.mark.parametrize("params", [{AS_TEXT: '{"a": '}, {OPTIONAL: [{"a": 1}, {"a": 2}]}, {OPTIONAL: ["a"]}])
def test_a_misused_form_is_asked_for_again(params):
    with pytest.raises(Unreadable, match=next(iter(params))):
        read_object(json.dumps({"params": params}), ["params"])


def test_only_a_guided_model_keeps_bounds_and_only_those_a_grammar_takes():
    steering = {"type": "array", "maxItems": 3, "items": {"type": "string", "pattern": "^a+$", "maxLength": 80}}
    schema = closed(a=steering, b={"type": "string", "pattern": "a", "maxLength": 5000, "format": "path"})
    assert reduce_schema(schema, "open", guided=True) == closed(a=steering, b={"type": "string"})
    assert reduce_schema(schema, "open") == closed(
        a={"type": "array", "items": {"type": "string"}}, b={"type": "string"}
    )
