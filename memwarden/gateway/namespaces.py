"""What the LangGraph store and an erasure both need to know about a namespace."""

import re

from memwarden.redaction.lexicon import is_ordinary

SIGNPOSTS = "langgraph.namespaces"  # LangGraph refuses a period, so this is no item's subject

_JARGON = frozenset(["prefs", "memory", "episodic", "semantic", "procedural", "triples", "todos"])


def is_label(part: str) -> bool:
    """Whether a part of a namespace says what is kept there, as "memories" does, and not whose."""
    words = re.split(r"[ _-]", part.lower())
    return all(word in _JARGON or (len(word) > 2 and is_ordinary(word)) for word in words)
