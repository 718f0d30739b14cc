"""The smallest valid request for any route, made from its schema, so that a new route needs no new
test.
"""

from contextlib import suppress
from itertools import combinations

from memwarden.errors import Invalid
from memwarden.gateway.core.fields import parse
from memwarden.gateway.pipeline import actions

_NESTED = ("text", "subject")  # the optional fields that are most often needed


def smallest_request(route, memory_id):
    model = actions()[route].request
    schema = model.model_json_schema()
    definitions = schema.get("$defs", {})
    fields = _example(schema, definitions, nested=False)
    fields |= {"id": memory_id} if fields.get("id") else {}
    if "session" in fields and "subject" in schema["properties"]:
        fields["subject"] = "u1"  # only a bound credential may leave it out
    optional = {
        name: _example(one, definitions)
        for name, one in schema["properties"].items()
        if name not in fields
    }
    optional = {name: optional[name] for name in _NESTED if name in optional} | optional
    for count in range(3):  # some routes need one or two of their optional fields
        for chosen in combinations(optional.items(), count):
            with suppress(Invalid):
                parse(model, fields | dict(chosen), max_depth=32)
                return fields | dict(chosen)
    raise AssertionError(f"no valid request was found for {route}")


def _example(schema, definitions, nested=True):
    if "$ref" in schema:
        return _example(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _example(schema["anyOf"][0], definitions)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        wanted = [*schema.get("required", []), *(_NESTED if nested else ())]
        return {
            name: _example(properties[name], definitions) for name in wanted if name in properties
        }
    if schema.get("type") == "array":
        return [_example(schema.get("items", {}), definitions)]
    formats = {"date-time": "2026-07-01T00:00:00Z", "date": "2026-07-01"}
    return {"integer": 1, "number": 1, "boolean": True}.get(
        schema.get("type"), formats.get(schema.get("format"), "u1")
    )
