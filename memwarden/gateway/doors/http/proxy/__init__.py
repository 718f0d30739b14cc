"""The proxy for OpenAI's Chat Completions: the model reads tokens, and the application values."""

from memwarden.gateway.doors.http.proxy.endpoints import Proxy

__all__ = ["Proxy"]
