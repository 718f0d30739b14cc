"""A governance and privacy gateway in front of the memory of AI agents.

The public surface is these names, `memwarden.errors`, and the modules of
`memwarden.client.answers` and `memwarden.gateway.integrations`.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from memwarden.errors import MemwardenError

if TYPE_CHECKING:
    from memwarden.client.http import AsyncClient, Client
    from memwarden.client.memory import Memory
    from memwarden.gateway.doors.embedded import Gateway

__all__ = ["AsyncClient", "Client", "Gateway", "Memory", "MemwardenError"]

_HOMES = {
    "AsyncClient": "memwarden.client.http",
    "Client": "memwarden.client.http",
    "Gateway": "memwarden.gateway.doors.embedded",
    "Memory": "memwarden.client.memory",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a `Client` alone loads no database library and no model."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "Gateway" and importlib.util.find_spec("memwarden.gateway.doors") is None:
        raise ImportError(
            "memwarden-client has no gateway of its own. Use `Client` or MEMWARDEN_URL to reach "
            "one that is served, or install memwarden in its place."
        )
    return getattr(importlib.import_module(_HOMES[name]), name)
