"""Actions on memories of all four kinds: write, read, search, change, reveal and share."""
