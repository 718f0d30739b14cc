"""Settings for root keys and checkpoints."""

from typing import Self

from pydantic import BaseModel, Field, SecretStr, model_validator


class CustodySettings(BaseModel, use_attribute_docstrings=True):
    """The transit engine, and where checkpoints are shipped."""

    transit_url: str | None = Field(None, pattern=r"^https?://[^\s@]+$")
    """The address of Vault or OpenBao, whose transit engine then keeps the root keys. Default:
    files in `keys/`."""
    transit_token: SecretStr | None = None
    """The token for the transit engine."""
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
    checkpoint_destination: str | None = Field(None, min_length=1)
    """A folder, or `s3://BUCKET/PREFIX` with object lock, to which a server ships audit
    checkpoints."""
    checkpoint_seconds: int = Field(3600, ge=10, le=366 * 86400)
    """How often a checkpoint is shipped."""
    checkpoint_retain_days: int = Field(365, ge=1, le=36_500)
    """How long S3 locks a shipped checkpoint."""

    @model_validator(mode="after")
    def _transit_is_whole(self) -> Self:
        given = [self.transit_url, self.transit_token, self.transit_key]
        if any(given) and not all(given):
            raise ValueError("`transit_url`, `transit_token` and `transit_key` go together")
        return self
