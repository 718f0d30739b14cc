"""Temporary: the old path."""

from memwarden.gateway.actions.memories.gathering import About, best, everything, select  # noqa: F401
