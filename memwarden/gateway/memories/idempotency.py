"""An idempotency key as it is stored. A write looks it up, and an erasure must arrive at the very same digest."""

import orjson

from memwarden.keyvault import Vault


def key_digest(vault: Vault, principal: str, bound_subject: str | None, key: str) -> str:
    return vault.fingerprint("idempotency", orjson.dumps([principal, bound_subject, key]).decode())
