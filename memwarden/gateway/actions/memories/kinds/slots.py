"""Temporary: the old path."""

from memwarden.gateway.actions.memories.slots import occupants, slot_of, words  # noqa: F401
