"""Temporary: the old path."""

from memwarden.gateway.actions.memories.guards import Guards, queue  # noqa: F401
