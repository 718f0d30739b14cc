"""Jobs that learn from memories and keep them few, the archive, review and re-embedding."""
