"""Actions on memories: write, read, search, change, reveal."""
