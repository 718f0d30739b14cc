"""Settings for the proxy in front of a model."""

from pydantic import BaseModel, Field, PositiveInt, SecretStr


class ProxySettings(BaseModel, use_attribute_docstrings=True):
    """Where `/openai/v1` sends its requests, and what it lets through."""

    proxy_url: str | None = Field(None, pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")
    """An OpenAI-compatible base URL, such as `https://api.openai.com/v1`. It turns the proxy on."""
    proxy_api_key: SecretStr | None = None
    """The key for `proxy_url`."""
    proxy_timeout_seconds: float = Field(600, gt=0, le=86_400)
    """How long the model may stay silent."""
    proxy_recall_tokens: PositiveInt = 1000
    """The most tokens of recalled memories that the proxy adds to a prompt."""
    proxy_pass_uninspected: bool = False
    """Send images, audio and files to the model as they are, with any personal data in them."""
