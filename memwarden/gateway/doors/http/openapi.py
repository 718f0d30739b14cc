"""The OpenAPI description, made from the actions' request models and the types of their answers."""

import re
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from memwarden.gateway.doors.http.answer_types import ANSWER_TYPES
from memwarden.gateway.doors.http.problems import MEDIA_TYPE
from memwarden.gateway.doors.http.requests import takes_query
from memwarden.gateway.pipeline import Action
from memwarden.model import Json

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        "type": {"type": "string"},
        "title": {"type": "string"},
        "detail": {"type": "string"},
        "status": {"type": "integer"},
    },
}
_PROBLEM_RESPONSE = {
    "description": "An RFC 9457 problem",
    "content": {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}},
}


def describe(actions: Collection[Action]) -> Json:
    """The OpenAPI 3.1 document for these actions."""
    inputs: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = []
    for action in actions:
        inputs.append((action.route, "validation", TypeAdapter(action.request)))
        answer_type = ANSWER_TYPES.get(action.route)
        if answer_type is not None:
            inputs.append((action.route, "serialization", TypeAdapter(answer_type)))
    references, shared = TypeAdapter.json_schemas(inputs, ref_template=_SCHEMAS + "{model}")
    schemas: Json = shared["$defs"]

    paths: Json = {}
    for action in actions:
        verb, path = action.route.split(" ")
        request_name = references[action.route, "validation"]["$ref"].removeprefix(_SCHEMAS)
        answer = references.get((action.route, "serialization"))
        operation = _operation(action, path, schemas[request_name], answer)
        paths.setdefault(path, {})[verb.lower()] = operation

    return {
        "openapi": "3.1.0",
        "info": {"title": "memwarden", "version": version("memwarden")},
        "paths": paths,
        "security": [{"bearer": []}],
        "components": {
            "schemas": schemas | {"Problem": _PROBLEM},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(action: Action, path: str, request: Json, answer: Json | None) -> Json:
    fields = dict(request["properties"])
    required = request.get("required", [])
    parameters = []
    for name in re.findall(r"\{(\w+)\}", path):
        parameters.append(_parameter(name, "path", fields.pop(name), required=True))
    for name in action.headers:
        parameters.append(_parameter(name, "header", {"type": "string"}, required=False))

    operation: Json = {
        "operationId": action.name,
        "tags": [path.split("/")[2]],
        "description": action.summary,
        "parameters": parameters,
        "responses": {str(action.status): _success(action, answer), "default": _PROBLEM_RESPONSE},
    }
    if takes_query(action):
        for name, schema in fields.items():
            parameters.append(_parameter(name, "query", schema, required=name in required))
    else:
        required_in_body = [name for name in required if name in fields]
        body = request | {"properties": fields, "required": required_in_body}
        operation["requestBody"] = {
            "required": True,
            "content": {"application/json": {"schema": body}},
        }
    return operation


def _success(action: Action, answer: Json | None) -> Json:
    content: Json = {}
    if answer is not None:
        content["application/json"] = {"schema": answer}
    for media_type in action.documents:
        content[media_type] = {}
    if not content:
        return {"description": "Done"}
    return {"description": "Done", "content": content}


def _parameter(name: str, place: str, schema: Json, *, required: bool) -> Json:
    return {
        "name": name,
        "in": place,
        "required": required,
        "description": schema.get("description", ""),
        "schema": _without_null(schema),
    }


def _without_null(schema: Json) -> Json:
    """A parameter cannot be null. It is left out instead."""
    choices: list[Json] = schema.get("anyOf", [])
    for choice in choices:
        if choice != {"type": "null"}:
            return choice
    return schema
