"""Temporary: the old path."""

from memwarden.gateway.actions.memories.workspace import Workspace  # noqa: F401
