"""The compliance officer's actions. They alone cross scopes."""
