"""In memwarden-client, this package holds only word lists."""
