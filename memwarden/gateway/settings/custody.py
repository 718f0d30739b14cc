"""Settings for root keys and checkpoints."""

from typing import Self

from pydantic import BaseModel, Field, SecretStr, model_validator

_SERVICE_ACCOUNT_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/token"


class CustodySettings(BaseModel, use_attribute_docstrings=True):
    """The transit engine or KMS, and where checkpoints are shipped."""

    transit_url: str | None = Field(None, pattern=r"^https?://[^\s@]+$")
    """The address of Vault or OpenBao, whose transit engine then keeps the root keys. Default:
    files in `keys/`."""
    transit_token: SecretStr | None = None
    """The token for the transit engine. It is renewed, if it can be."""
    transit_token_file: str | None = None
    """A file with that token, such as Vault Agent keeps. It is read again when the token ends."""
    transit_role_id: str | None = None
    """Log in to the transit engine with this AppRole."""
    transit_secret_id: SecretStr | None = None
    """The AppRole's secret id."""
    transit_kubernetes_role: str | None = None
    """Log in to the transit engine as this role, with the pod's service account."""
    transit_kubernetes_token_file: str = _SERVICE_ACCOUNT_FILE
    """Where the service account's token lies."""
    transit_auth_mount: str | None = Field(None, pattern=r"^\w[\w-]*(/\w[\w-]*)*$")
    """Where the login method is mounted. Default: `approle` or `kubernetes`."""
    transit_key: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    """The transit key's name. Nothing else may use that key: `vault retire` destroys its older
    versions."""
    transit_mount: str = Field("transit", pattern=r"^\w[\w-]*(/\w[\w-]*)*$")
    """Where the transit engine is mounted."""
    transit_namespace: str | None = None
    """The namespace of the transit engine, if it is in one."""
    transit_ca_file: str | None = None
    """A PEM file with the authority that signed the transit server's certificate. Default: the
    public ones."""
    kms_alias: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,200}$")
    """Keep the root keys in AWS KMS, under the aliases `alias/NAME/epoch-N`. Give each
    installation a name of its own."""
    checkpoint_destination: str | None = Field(None, min_length=1)
    """A folder, or `s3://BUCKET/PREFIX` with object lock, to which a server ships audit
    checkpoints. A relative path starts at the current directory, not at the data folder."""
    checkpoint_seconds: int = Field(3600, ge=10, le=366 * 86400)
    """How often a checkpoint is shipped."""
    checkpoint_retain_days: int = Field(365, ge=1, le=36_500)
    """How long S3 locks a shipped checkpoint, and what `audit archive` writes."""
    audit_archive: str | None = Field(None, min_length=1)
    """A folder, or `s3://BUCKET/PREFIX` with object lock, to which `audit archive` moves old
    entries. Every replica reads them there. A relative path starts at the data folder."""
    audit_detail_days: int | None = Field(None, ge=1, le=36_500)
    """Shred the sealed details of audit entries (query, justification) after this many days,
    except under a legal hold or a restriction. Default: keep them."""

    @model_validator(mode="after")
    def _transit_is_whole(self) -> Self:
        logins = [
            self.transit_token,
            self.transit_token_file,
            self.transit_role_id,
            self.transit_kubernetes_role,
        ]
        given = [self.transit_url, any(logins), self.transit_key]
        if any(given) and not all(given):
            raise ValueError(
                "`transit_url`, `transit_key` and a login, such as `transit_token`, go together"
            )
        if sum(map(bool, logins)) > 1:
            raise ValueError("give the transit engine only one way to log in")
        if bool(self.transit_role_id) != bool(self.transit_secret_id):
            raise ValueError("`transit_role_id` and `transit_secret_id` go together")
        if self.transit_url and self.kms_alias:
            raise ValueError("the root keys can be in a transit engine or in KMS, not in both")
        return self
