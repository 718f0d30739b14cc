"""What an admin and the local operator do: the policy, the log, root keys and backups."""
