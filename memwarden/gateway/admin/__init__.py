"""Actions on the policy, the audit log and the vault."""
