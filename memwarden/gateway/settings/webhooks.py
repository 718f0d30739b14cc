"""Settings for the other systems that are told of erasures, corrections and choices."""

import base64
import binascii
import json
from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    StringConstraints,
)

from memwarden.gateway.settings.identity import trusted_url
from memwarden.model import DEFAULT_TENANT, TENANT_NAME

EventType = Literal[
    "subject.erased",
    "subject.rectified",
    "restriction.placed",
    "restriction.lifted",
    "choice.changed",
]

_SHORTEST_SECRET_BYTES = 24  # as Standard Webhooks asks
_Name = Annotated[str, StringConstraints(pattern=f"^{TENANT_NAME.pattern}$")]


def _check_secret(secret: SecretStr) -> SecretStr:
    encoded = secret.get_secret_value().removeprefix("whsec_")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < _SHORTEST_SECRET_BYTES:
        raise ValueError(
            f"must be `whsec_` and then at least {_SHORTEST_SECRET_BYTES} random bytes in base64, "
            "as from `openssl rand -base64 32`"
        )
    return secret


def _from_json(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError:
        raise ValueError("must be a JSON object, with a name for each receiver") from None


class Receiver(BaseModel, extra="forbid", frozen=True):
    """One system that gets webhooks."""

    url: Annotated[str, AfterValidator(trusted_url), Field(repr=False)]
    secret: Annotated[SecretStr, AfterValidator(_check_secret)]
    tenants: tuple[_Name | Literal["*"], ...] = Field((DEFAULT_TENANT,), min_length=1)
    events: tuple[EventType, ...] = Field(get_args(EventType), min_length=1)


class WebhookSettings(BaseModel, use_attribute_docstrings=True):
    """Where webhooks go."""

    webhooks: Annotated[dict[_Name, Receiver], BeforeValidator(_from_json)] = {}
    """The systems to tell, by name. Each has a `url` and a `secret`, and may have `tenants` and
    `events`. In a variable, as JSON."""

    def webhooks_of(self, tenant: str) -> dict[str, Receiver]:
        """The receivers that are told of what happens in the tenant of this name."""
        found = {}
        for name, receiver in self.webhooks.items():
            if tenant in receiver.tenants or "*" in receiver.tenants:
                found[name] = receiver
        return found
