"""Jobs that learn from memories and keep them few, with the archive, the review queue and re-embedding."""
