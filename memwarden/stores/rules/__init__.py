"""The rules of the four kinds of memory, as pure functions: no I/O, no keys, no clock."""
