"""Settings for the server."""

import ipaddress
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator


class ServingSettings(BaseModel, use_attribute_docstrings=True):
    """The address, TLS, proxies, logs and traces."""

    host: str = Field("127.0.0.1", pattern=r"^\S+$")  # an empty one would mean every interface
    """The address to serve on."""
    port: int = Field(8420, ge=0, le=65535)
    """The port to serve on."""
    public_url: str | None = Field(None, pattern=r"^https?://[^\s/@]+/?$")
    """Where browsers reach the gateway, if through a proxy. The console's cookies and sign-in need
    it."""
    tls_cert_file: str | None = None
    """A PEM certificate chain. With `tls_key_file`, the gateway serves HTTPS."""
    tls_key_file: str | None = None
    """The certificate's private key, without a passphrase."""
    trusted_proxies: str | None = None
    """Addresses or networks, separated by commas, whose `X-Forwarded-Proto` and `X-Forwarded-For`
    are believed."""
    drain_seconds: int = Field(0, ge=0, le=600)
    """After SIGTERM, how long to go on serving with `/readyz` failing, so that a load balancer can
    move away."""
    log_level: Literal["info", "warning", "error"] = "info"
    """`info` adds a line for each request."""
    metrics_by_tenant: bool = False
    """Add each tenant's calls and size to `/metrics`, under its name."""
    otlp_url: str | None = Field(None, pattern=r"^https?://\S+$")
    """An OpenTelemetry collector for traces, such as `http://127.0.0.1:4318/v1/traces`. It needs
    the `otel` extra."""

    @model_validator(mode="after")
    def _check_serving(self) -> Self:
        if (self.tls_cert_file is None) != (self.tls_key_file is None):
            raise ValueError("`tls_cert_file` and `tls_key_file` go together")
        if not self.trusted_proxies:
            return self
        try:
            for network in self.trusted_proxies.split(","):
                ipaddress.ip_network(network.strip())
        except ValueError:
            raise ValueError(
                "`trusted_proxies` takes addresses or networks, such as 10.0.0.0/8"
            ) from None
        return self
