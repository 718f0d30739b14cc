"""Temporary: the old path."""

from memwarden.gateway.actions.memories.fact_merging import merge_fact  # noqa: F401
