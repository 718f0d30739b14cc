"""Actions and jobs for admins: the policy, the audit log, root keys, backups, Redis and vector indexes."""
