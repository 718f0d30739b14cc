"""Answers about credentials, root keys and the vector index."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class Identity(TypedDict):
    """A credential's principal. A `bound` credential reaches one subject alone."""

    name: str
    roles: list[str]
    teams: list[str]
    bound: bool
    expires_at: str | None
    tenant: NotRequired[str]  # absent in `default`


class WhoAmI(Identity):
    """The caller, and the operations that it may do now on some memory at least."""

    operations: list[str]
    subject: str | None
    has_tenants: NotRequired[bool]  # only for an admin of `default`, once there are others


class SubjectToken(TypedDict):
    """A short-lived bearer token for one subject."""

    token: str
    expires_at: str


class IssuedKey(Identity):
    """A new API key. `key` is never shown again."""

    id: str
    key: str


class RotatedKey(IssuedKey):
    """A new API key, and when the one that it replaces stops."""

    replaces: str
    old_key_ends_at: str


class ApiKey(Identity):
    """An API key, without its secret."""

    id: str
    status: Literal["active", "expired", "revoked"]
    replaced_by: str | None
    created_at: str
    revoked_at: str | None
    last_used_at: str | None


class KeyList(TypedDict):
    """API keys, oldest first."""

    keys: list[ApiKey]
    roles: NotRequired[list[str]]  # those that a new key can have


class VaultStatus(TypedDict):
    """The root epochs, and how far a rotation has come."""

    epoch: int
    custody: Literal["file", "transit", "kms"]
    unretired_epochs: list[int]
    rows_behind: int
    backed_up: bool


class RotatedVault(VaultStatus):
    """The vault after a rotation."""

    resumed: bool
    rows_moved: int


class IndexStatus(TypedDict):
    """How many partitions the vector index follows, and for how many it is behind."""

    partitions: int
    behind: int
    deletes_wait: bool
