"""Who is calling: credentials, and the actions that issue and revoke them."""
