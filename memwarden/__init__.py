"""A governance and privacy gateway in front of the memory of AI agents."""
