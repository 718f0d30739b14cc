"""The routes that only one kind of memory has. Each kind's pure rules are in `memwarden.stores`."""
