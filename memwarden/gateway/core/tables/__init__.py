"""The gateway's own tables, each with the statements that read and change it."""
