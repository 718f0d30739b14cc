"""An entry, and the leaf that it becomes (format 1). No I/O.

A leaf is one line of ASCII JSON. It opens with its index and the hash of the leaf before it, so
that an export alone shows where it was changed. The rest, the body, is fixed when the entry is
appended.

A leaf's hash is SHA-256 of a zero byte and the line without its newline. Its fields:

- `v`, `index`, `previous`: 1, its place, and the hash before it in hex (zeros for the first).
- `id`, `timestamp`: 32 hex digits, and RFC 3339 in UTC.
- `agent_id`, `roles`, `credential`: who asked.
- `operation`, `action`: the policy's operation, and the call that needed it.
- `policy_evaluation`: `allowed`, `policy_id`, `policy_version` and `denied_reason`.
- `memory_type`, `memory_ids`, `subjects`, `result_count`: what was touched. Subjects are handles.
- `checks`: the questions put to the policy, for replay.
- `facts`: small values that are not personal. `justified` says that a justification was given.
  `shown` says of which memories the answer held words: true, false or their ids.
  `sent_to_embedder` names the remote model that got text, even if the call then failed.
- `commitment`: HMAC-SHA-256 of the sealed detail, keyed with a random salt.
"""

import hmac
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson

from memwarden.audit.merkle import HASH_BYTES
from memwarden.errors import Invalid, TooLarge
from memwarden.model import DEFAULT_TENANT, Json, rfc3339

MAX_LEAF_BYTES = 16 * 1024 * 1024
MIN_SALT_BYTES = 16
NO_LEAF = bytes(HASH_BYTES)  # stands before the first entry
OPENING = b'{"v":1,"index":%d,"previous":"%b",'
OPENING_PATTERN = re.compile(rb'\{"v":1,"index":(0|[1-9][0-9]{0,18}),"previous":"([0-9a-f]{64})",')

_MAX_BODY_BYTES = MAX_LEAF_BYTES - 128
_ID = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One decided request.

    It is kept for ever, so nothing in it may be personal: that goes in the sealed detail.
    """

    id: str
    at: int
    agent_id: str
    roles: Sequence[str] = ()
    credential: str | None = None
    operation: str
    action: str
    memory_type: str | None = None
    memory_ids: Sequence[str] = ()
    subjects: Sequence[str] = ()
    result_count: int = 0
    allowed: bool
    policy_id: str
    policy_version: int
    denied_reason: str | None = None
    checks: Sequence[str] = ()
    commitment: str | None = None
    facts: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Selects the entries that match every field given.

    `subject` is a handle. Times are in microseconds, and `since <= time < until`.
    """

    id: str | None = None
    index: int | None = None
    agent_id: str | None = None
    subject: str | None = None
    memory_id: str | None = None
    operation: str | None = None
    action: str | None = None
    allowed: bool | None = None
    since: int | None = None
    until: int | None = None


def commit_to(salt: bytes, detail: bytes) -> str:
    """Return the HMAC-SHA-256 of a detail under a random salt.

    Once the salt is shredded, no guess at the detail can be tested.
    """
    if len(salt) < MIN_SALT_BYTES:
        raise Invalid(f"A commitment needs a random salt of at least {MIN_SALT_BYTES} bytes.")
    return hmac.digest(salt, detail, "sha256").hex()


def body_of(entry: Entry, tenant: str = DEFAULT_TENANT) -> bytes:
    """Serialize an entry.

    Whatever could not be indexed is refused now. Later, it would hold up every entry behind it.
    """
    names = (
        entry.id,
        entry.agent_id,
        entry.operation,
        entry.action,
        *entry.memory_ids,
        *entry.subjects,
    )
    if not all(isinstance(name, str) for name in names) or not _ID.fullmatch(entry.id):
        raise Invalid(
            "An audit entry needs an id of 32 hexadecimal digits, and text for its "
            "names and handles."
        )
    try:
        fields = _fields(entry)
        if tenant != DEFAULT_TENANT:
            fields["tenant"] = tenant
        body = orjson.dumps(fields)
    except (orjson.JSONEncodeError, OverflowError):
        raise Invalid(
            "An audit entry needs valid Unicode, plain JSON facts and a time before the year 10000."
        ) from None
    if not body.isascii():
        # Escaped, it survives any code page, and no reader finds a line break in it.
        body = json.dumps(orjson.loads(body), separators=(",", ":")).encode()
    if len(body) > _MAX_BODY_BYTES:
        raise TooLarge(
            f"An audit entry may take {MAX_LEAF_BYTES} bytes. Touch fewer memories in one call."
        )
    return body


def tenant_of(entry: Json) -> str:
    """The id of the tenant whose entry a parsed leaf is. A leaf of `default` names none."""
    tenant: str = entry.get("tenant", DEFAULT_TENANT)
    return tenant


def _fields(entry: Entry) -> Json:
    return {
        "id": entry.id,
        "timestamp": rfc3339(entry.at),
        "agent_id": entry.agent_id,
        "operation": entry.operation,
        "action": entry.action,
        "policy_evaluation": {
            "allowed": bool(entry.allowed),
            "policy_id": entry.policy_id,
            "policy_version": entry.policy_version,
            "denied_reason": entry.denied_reason,
        },
        "roles": list(entry.roles),
        "credential": entry.credential,
        "memory_type": entry.memory_type,
        "memory_ids": list(entry.memory_ids),
        "subjects": list(entry.subjects),
        "result_count": entry.result_count,
        "checks": list(entry.checks),
        "commitment": entry.commitment,
        "facts": entry.facts,
    }
