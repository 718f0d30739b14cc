"""Principals and their API keys. A key is stored as a hash, and names its subject by handle."""

from typing import NamedTuple

import orjson
from sqlalchemy import BigInteger, Column, Index, Text, bindparam, func, insert, or_, select, update

from memwarden.database import MEMORY, Reader, Row, Transaction, all_tenants, tenant_table
from memwarden.model import Principal, tenant_name

PRINCIPALS = tenant_table(
    "principals",
    MEMORY,
    Column("name", Text, primary_key=True),
    Column("roles", Text, nullable=False),
    Column("teams", Text, nullable=False),
)
API_KEYS = tenant_table(
    "api_keys",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False),
    Column("principal", Text, nullable=False),
    Column("subject", Text, index=True),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("revoked_at", BigInteger),
    Column("last_used_at", BigInteger),
    Column("replaced_by", Text),
)
Index("api_keys_by_id", all_tenants(API_KEYS).c.id)  # a key is found before its tenant is known


class ApiKey(NamedTuple):
    """An API key's row, with its principal."""

    principal: Principal
    id: str
    hash: str
    subject: str | None  # a handle
    created_at: int
    expires_at: int | None
    revoked_at: int | None = None
    last_used_at: int | None = None
    replaced_by: str | None = None

    def has_expired(self, now: int) -> bool:
        """Whether the key's time is up."""
        return self.expires_at is not None and self.expires_at <= now


_K = API_KEYS.c
_P = PRINCIPALS.c
_KEY_COLUMNS = [_K[name] for name in ApiKey._fields[1:]]
_KEYS = select(_P.name, _P.roles, _P.teams, *_KEY_COLUMNS).join_from(
    API_KEYS, PRINCIPALS, _P.name == _K.principal
)
_KEYS_BY_AGE = _KEYS.order_by(_K.created_at, _K.id)
_KEY = _KEYS.where(_K.id == bindparam("key"))
_ANY_K = all_tenants(API_KEYS).c
_ANY_P = all_tenants(PRINCIPALS).c
_KEYS_ANYWHERE = select(
    _ANY_K.tenant, _ANY_P.name, _ANY_P.roles, _ANY_P.teams, *_ANY_K[ApiKey._fields[1:]]
).where(_ANY_P.tenant == _ANY_K.tenant, _ANY_P.name == _ANY_K.principal)
_KEY_ANYWHERE = _KEYS_ANYWHERE.where(_ANY_K.id == bindparam("key"))
_USED = (
    update(API_KEYS)
    .where(_K.id == bindparam("key"), func.coalesce(_K.last_used_at, 0) < bindparam("now"))
    .values(last_used_at=bindparam("now"))
)


def principal(reader: Reader, name: str) -> Principal | None:
    """The stored principal of this name."""
    row = reader.first(select(_P.name, _P.roles, _P.teams).where(_P.name == name))
    if row is None:
        return None
    return _principal(reader.tenant, *row)


def principal_row(stored: Principal) -> dict[str, str]:
    """A principal as its row, and the ledger's event, hold it."""
    return {
        "name": stored.name,
        "roles": orjson.dumps(sorted(stored.roles)).decode(),
        "teams": orjson.dumps(sorted(stored.teams)).decode(),
    }


def add_principal(tx: Transaction, new: Principal) -> None:
    """Raises `Stale` if the name has been taken meanwhile."""
    tx.run(insert(PRINCIPALS), **principal_row(new))


def change_principal(tx: Transaction, row: dict[str, str]) -> None:
    """Set the roles and teams of a `principal_row`."""
    named = update(PRINCIPALS).where(_P.name == row["name"])
    tx.run(named.values(roles=row["roles"], teams=row["teams"]))


def key(reader: Reader, key_id: str) -> ApiKey | None:
    """The key with this id."""
    row = reader.first(_KEY, key=key_id)
    if row is None:
        return None
    return _api_key(reader.tenant, row)


def key_of_any_tenant(reader: Reader, key_id: str) -> tuple[str, ApiKey] | None:
    """For authentication: the id of the tenant that has a key with this id, and the key."""
    row = reader.first(_KEY_ANYWHERE, key=key_id)
    if row is None:
        return None
    return row[0], _api_key(row[0], row[1:])


def keys(reader: Reader, principal_name: str | None = None) -> list[ApiKey]:
    """Every key, or every key of one principal, oldest first."""
    query = _KEYS_BY_AGE
    if principal_name is not None:
        query = query.where(_P.name == principal_name)
    return [_api_key(reader.tenant, row) for row in reader.all(query)]


def working_keys_of_all_tenants(reader: Reader, now: int) -> list[ApiKey]:
    """Every key that is neither revoked nor expired. The policy concerns them all."""
    rows = reader.all(_KEYS_ANYWHERE.where(_ANY_K.revoked_at.is_(None)))
    unrevoked = [_api_key(row[0], row[1:]) for row in rows]
    return [key for key in unrevoked if not key.has_expired(now)]


def any_keys(reader: Reader) -> bool:
    """Whether a key was ever issued, in any tenant."""
    return reader.first(select(_ANY_K.id).limit(1)) is not None


def add_key(tx: Transaction, new: ApiKey) -> None:
    """Store a key of a principal that exists."""
    row = new._asdict() | {"principal": new.principal.name}
    tx.run(insert(API_KEYS), **row)


def note_use(tx: Transaction, key_id: str, now: int) -> None:
    """Move a key's last use forward."""
    tx.run(_USED, key=key_id, now=now)


def replace(tx: Transaction, key_id: str, successor: str) -> bool:
    """Name a key's successor. False if it has been revoked or replaced already."""
    unchanged = (_K.id == key_id, _K.revoked_at.is_(None), _K.replaced_by.is_(None))
    return bool(tx.run(update(API_KEYS).where(*unchanged).values(replaced_by=successor)))


def end_by(tx: Transaction, key_id: str, at: int) -> None:
    """Let a key expire at this time, unless it does so sooner."""
    ends_later = or_(_K.expires_at.is_(None), _K.expires_at > at)
    tx.run(update(API_KEYS).where(_K.id == key_id, ends_later).values(expires_at=at))


def revoke(tx: Transaction, key_id: str, now: int) -> None:
    """Revoke one key."""
    unrevoked = update(API_KEYS).where(_K.id == key_id, _K.revoked_at.is_(None))
    tx.run(unrevoked.values(revoked_at=now))


def revoke_bound_to(tx: Transaction, handle: str, now: int) -> int:
    """Revoke the keys that are bound to a subject, and return how many there were."""
    unrevoked = update(API_KEYS).where(_K.subject == handle, _K.revoked_at.is_(None))
    return tx.run(unrevoked.values(revoked_at=now))


def revoke_all(tx: Transaction, now: int) -> int:
    """Revoke every key of the tenant, and return how many there were."""
    return tx.run(update(API_KEYS).where(_K.revoked_at.is_(None)).values(revoked_at=now))


def _principal(tenant: str, name: str, roles: str, teams: str) -> Principal:
    return Principal(
        name, frozenset(orjson.loads(roles)), frozenset(orjson.loads(teams)), tenant_name(tenant)
    )


def _api_key(tenant: str, row: Row) -> ApiKey:
    return ApiKey(_principal(tenant, *row[:3]), *row[3:])
