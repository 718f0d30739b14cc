"""Settings for the server."""

from pydantic import BaseModel, Field


class ServingSettings(BaseModel, use_attribute_docstrings=True):
    host: str = "127.0.0.1"
    """The address to serve on."""
    port: int = Field(8420, ge=0, le=65535)
    """The port to serve on."""
