"""Settings for who may call, and how often."""

from pydantic import BaseModel, PositiveFloat, SecretStr


class IdentitySettings(BaseModel, use_attribute_docstrings=True):
    opa_url: str | None = None
    """An OPA server that may veto what the policy allows."""
    opa_path: str = "memwarden/allow"
    """The Rego rule to ask."""
    opa_timeout_seconds: PositiveFloat = 0.5
    """How long to wait for OPA before answering 503."""
    opa_token: SecretStr | None = None
    """A bearer token for OPA."""
