"""The smallest valid request for any route, made from its schema, so that a new route needs no new test."""

from memwarden.errors import Invalid
from memwarden.gateway.core.fields import parse
from memwarden.gateway.pipeline import actions

# Optional fields, of which some routes need at least one.
_ONE_OF = {"text": "x", "subject": "u1", "importance": 0.5, "roles": ["agent"], "operation": "read", "reason": "x"}
_ONE_OF |= {"add_tags": ["x"]}


def smallest_request(route, memory_id):
    model = actions()[route].request
    schema = model.model_json_schema()
    fields = _example(schema, schema.get("$defs", {}))
    fields |= {"id": memory_id} if fields.get("id") else {}
    extras = {name: value for name, value in _ONE_OF.items() if name in model.model_fields}
    for extra in ({}, *({name: value} for name, value in extras.items()), extras):
        try:
            parse(model, extra | fields, max_depth=32)
        except Invalid:
            continue
        return extra | fields
    raise AssertionError(f"no valid request for {route}: add the field that it needs to _ONE_OF")


def _example(schema, definitions):
    if "$ref" in schema:
        return _example(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _example(schema["anyOf"][0], definitions)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        wanted = [*schema.get("required", []), *(["text"] if "subjects" in schema.get("required", []) else [])]
        return {name: _example(properties[name], definitions) for name in wanted if name in properties}
    if schema.get("type") == "array":
        return [_example(schema["items"], definitions)]
    formats = {"date-time": "2026-07-01T00:00:00Z", "date": "2026-07-01"}
    return {"integer": 1, "number": 1, "boolean": True}.get(schema.get("type"), formats.get(schema.get("format"), "u1"))
