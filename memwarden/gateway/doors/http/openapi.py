"""The OpenAPI description, made from the actions' own request models."""

import re
from collections.abc import Collection
from importlib.metadata import version

from pydantic import TypeAdapter
from pydantic.json_schema import models_json_schema

from memwarden.client.memory import Memory
from memwarden.gateway.doors.http.problems import MEDIA_TYPE
from memwarden.gateway.doors.http.requests import takes_query
from memwarden.gateway.pipeline import Action
from memwarden.model import Json

_REFERENCE = "#/components/schemas/{model}"
_MEMORY = {"$ref": _REFERENCE.format(model="Memory")}
_MEMORIES = {"type": "array", "items": _MEMORY}
_ANSWERS: dict[str, Json] = {
    **dict.fromkeys(("remember", "get", "update"), _MEMORY),
    "remember_batch": {"type": "object", "properties": {"memories": _MEMORIES}},
    "recall": {"type": "object", "properties": {"results": _MEMORIES}},
    "list_memories": {
        "type": "object",
        "properties": {"memories": _MEMORIES, "next_cursor": {"type": ["string", "null"]}},
    },
}
_PROBLEM = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {name: {"type": "string"} for name in ("type", "title", "detail")}
    | {"status": {"type": "integer"}},
}


def describe(actions: Collection[Action]) -> Json:
    references, found = models_json_schema(
        [(one.request, "validation") for one in actions], ref_template=_REFERENCE
    )
    schemas: Json = found["$defs"]
    paths: Json = {}
    for action in actions:
        verb, path = action.route.split(" ")
        request = schemas[references[action.request, "validation"]["$ref"].rpartition("/")[2]]
        paths.setdefault(path, {})[verb.lower()] = _operation(action, path, request)
    memory = TypeAdapter(Memory).json_schema()
    del memory["properties"]["raw"]
    schemas |= {
        "Memory": memory | {"description": "A memory. Some kinds have more fields."},
        "Problem": _PROBLEM,
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "memwarden", "version": version("memwarden")},
        "paths": paths,
        "security": [{"bearer": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(action: Action, path: str, request: Json) -> Json:
    fields, required = dict(request["properties"]), request.get("required", [])
    in_path = re.findall(r"\{(\w+)\}", path)
    parameters = [_parameter(name, "path", fields.pop(name), True) for name in in_path]
    parameters += [_parameter(name, "header", {"type": "string"}, False) for name in action.headers]
    success: Json = {"description": "Done"}
    if action.status != 204:
        success["content"] = {
            "application/json": {"schema": _ANSWERS.get(action.name, {"type": "object"})}
        }
        success["content"] |= {media_type: {} for media_type in action.documents}
    problem = {"content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}}
    operation: Json = {
        "operationId": action.name,
        "tags": [path.split("/")[2]],
        "description": action.summary,
        "parameters": parameters,
        "responses": {
            str(action.status): success,
            "default": {"description": "An RFC 9457 problem", **problem},
        },
    }
    if takes_query(action):
        parameters += [
            _parameter(name, "query", schema, name in required) for name, schema in fields.items()
        ]
    else:
        body = request | {
            "properties": fields,
            "required": [name for name in required if name in fields],
        }
        operation["requestBody"] = {
            "required": True,
            "content": {"application/json": {"schema": body}},
        }
    return operation


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    present = next(
        (choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}), schema
    )
    return {
        "name": name,
        "in": place,
        "required": required,
        "description": schema.get("description", ""),
        "schema": present,
    }
