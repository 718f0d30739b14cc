"""Idempotency keys: how one is stored, and what a repeated write is answered with.

A key is stored as a digest, with a summary of its request. An erasure computes the same digests.
"""

from collections.abc import Sequence

import orjson

from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.marking import map_free_text
from memwarden.gateway.actions.memories.requests import Write
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened, spelled
from memwarden.keyvault import Value, Vault
from memwarden.model import Json
from memwarden.stores import reading
from memwarden.stores.content import FREE_TEXT, Content
from memwarden.stores.record import Record

_WITHOUT_DROPPED = "2:"  # starts the summary of a write from which the policy dropped a value
_DEFAULTS = {name: field.default for name, field in Write.model_fields.items()}


def key_digest(vault: Vault, principal: str, bound_subject: str | None, key: str) -> str:
    """An idempotency key as it is stored. It belongs to one principal and binding."""
    return vault.fingerprint("idempotency", orjson.dumps([principal, bound_subject, key]).decode())


def digest_of(access: Access, write: Write) -> str | None:
    """The digest of a write's idempotency key, if it has one."""
    if write.idempotency_key is None:
        return None
    caller = access.caller
    return key_digest(access.vault, caller.principal.name, caller.subject, write.idempotency_key)


def with_batch_key(writes: Sequence[Write], batch_key: str | None) -> Sequence[Write]:
    """Give each write that has no key of its own the batch's key, with a running number."""
    if batch_key is None:
        return writes
    keyed = []
    number = 0
    for write in writes:
        key = write.idempotency_key
        if key is None:
            key = f"{batch_key}\0{number}"
            number += 1
        keyed.append(write.model_copy(update={"idempotency_key": key}))
    return keyed


def replay(access: Access, memory_id: str, version: int) -> Opened:
    """The version that a write was answered with before, if the caller may still see it."""
    newest = access.records.current([memory_id]).get(memory_id)
    row = reading.version(access.database, memory_id, version)
    opened = []
    if row is not None:
        opened = access.records.open([row])
    closed = (
        "The memory that this idempotency key stored is restricted, or is being erased, "
        "or is quarantined."
    )
    if newest is None or not opened or newest.withheld:
        raise Conflict(closed)
    answered = opened[0]
    if access.people.closed({*newest.record.subjects, *answered.record.subjects}):
        raise Conflict(closed)

    if may_hold_others_words(access, answered.record):
        if why_hidden(access, newest):
            raise Conflict(
                "The memory that this idempotency key stored has expired, or waits for review."
            )
        access.require_on("read", newest.record.label, newest.record.subjects)
    return answered


def may_hold_others_words(access: Access, record: Record) -> bool:
    """Only the first version of the caller's own memory is sure to hold nothing but their words."""
    return record.version > 1 or record.label.owner != access.caller.principal.name


def summary_of(access: Access, write: Write, redacted: Json | None) -> str:
    """A digest of a write. `redacted` is its free text less dropped values, if it had any."""
    fields = {name: getattr(write, name) for name in _DEFAULTS}
    if redacted is None:
        return _digest(access, write, fields)
    for name in FREE_TEXT:
        if name in fields:
            fields[name] = redacted.get(name)
    return _WITHOUT_DROPPED + _digest(access, write, fields)


def matches_older_summary(summary: str, stored: Opened | None, redacted: Json | None) -> bool:
    """A summary of the first format covers dropped values, so the memory itself is compared."""
    if stored is None or redacted is None or summary.startswith(_WITHOUT_DROPPED):
        return False
    return redacted == without_dropped(stored.record.content, stored.values)


def has_dropped(values: Sequence[Value]) -> bool:
    """Whether the policy dropped one of these values."""
    return any(value.spelling is None for value in values)


def without_dropped(content: Content, values: Sequence[Value]) -> Json:
    """A memory's free text as it was written, but with only its type for each dropped value."""

    def spell(item: str | int) -> str | int:
        if isinstance(item, int):
            return item
        return spelled(item, values)

    fields = content.public_fields()
    present = {name: fields[name] for name in FREE_TEXT if fields.get(name)}
    return map_free_text(present, spell)


def _digest(access: Access, write: Write, fields: Json) -> str:
    """Keyed by the subject, so that no guess at the request can be tested after their erasure."""
    given = {name: value for name, value in fields.items() if value != _DEFAULTS[name]}
    request = orjson.dumps(given, option=orjson.OPT_SORT_KEYS)
    if write.subjects:
        subject = access.people.find(write.subjects[0])
        if subject is not None:
            return subject.digest("request", request)
    return access.vault.fingerprint("request", request.decode())
