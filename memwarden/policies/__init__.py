"""May this principal do this? A YAML policy enforced by Casbin, an OPA veto, and tools that explain both."""

from memwarden.policies.opa import Veto
from memwarden.policies.policy import POLICY_SCHEMA, STARTER_POLICY, Policy
from memwarden.policies.rights import Decision, Rights

__all__ = ["POLICY_SCHEMA", "STARTER_POLICY", "Decision", "Policy", "Rights", "Veto"]
