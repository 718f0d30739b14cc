"""Find what a write stored, by its idempotency key. That is how an id from another store lasts."""

from typing import Annotated

from pydantic import Field

from memwarden.gateway.actions.memories.idempotency import key_digest
from memwarden.gateway.actions.memories.requests import IdempotencyKey
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.stores import reading


class FindWrites(Request):
    idempotency_keys: Annotated[list[IdempotencyKey], Field(max_length=1000, fail_fast=True)]


@action("POST /v1/writes/find")
def find_writes(access: Access, request: FindWrites) -> Json:
    """The ids of the memories that this credential stored under these keys, if they still exist."""
    access.require("read", "write")
    caller = access.caller
    keys = {}
    for key in request.idempotency_keys:
        keys[key_digest(access.vault, caller.principal.name, caller.subject, key)] = key
    ids = {}
    for digest, (memory_id, _, _) in reading.replayed(access.database, set(keys)).items():
        ids[keys[digest]] = memory_id
    return {"ids": ids}
