"""The web console: static pages, sign-in, and the pipeline's actions behind a cookie."""

from memwarden.gateway.doors.http.console.routes import mount

__all__ = ["mount"]
