"""Temporary: the old path."""

from memwarden.gateway.actions.memories.placing import Placer, check_place  # noqa: F401
