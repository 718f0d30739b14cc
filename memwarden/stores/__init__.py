"""Sealed records of all four kinds: their format, their tables, and the cache that makes them searchable.

This package never sees a detected value or a key's bytes. It stores only what has been sealed.
"""
