"""An idempotency key as it is stored. A write looks it up, and an erasure must arrive at the very same digest."""

from collections.abc import Sequence

import orjson

from memwarden.gateway.actions.memories.marking import map_free_text
from memwarden.gateway.actions.memories.requests import FREE_TEXT
from memwarden.gateway.core.sealer import spelled
from memwarden.keyvault import Value, Vault
from memwarden.model import Json


def key_digest(vault: Vault, principal: str, bound_subject: str | None, key: str) -> str:
    return vault.fingerprint("idempotency", orjson.dumps([principal, bound_subject, key]).decode())


def has_dropped(values: Sequence[Value]) -> bool:
    """Whether the policy dropped one of these values."""
    return any(value.spelling is None for value in values)


def without_dropped(content: Json, values: Sequence[Value]) -> Json:
    """A memory's free text as it was written, but with only its type for each dropped value."""

    def spell(item: str | int) -> str | int:
        if isinstance(item, int):
            return item
        return spelled(item, values)

    return map_free_text({name: content[name] for name in FREE_TEXT if content.get(name)}, spell)
