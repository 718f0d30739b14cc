"""Access policy: a YAML file enforced by Casbin, an OPA veto, and tools that explain both."""

from memwarden.policies.cases import run_cases
from memwarden.policies.compare import diff
from memwarden.policies.lint import check
from memwarden.policies.opa import Veto
from memwarden.policies.outline import outline
from memwarden.policies.policy import POLICY_SCHEMA, STARTER_POLICY, Policy
from memwarden.policies.processing import retention_rules, rules_by_purpose, who_may_see
from memwarden.policies.purposes import CLOSED_PREFIX, MEMORY, Choices, check_known, opted_out
from memwarden.policies.questions import can_manage, explain, matrix, who_can
from memwarden.policies.reader import suggest
from memwarden.policies.recorded import Recorded, replay
from memwarden.policies.rights import OPTED_OUT, Decision, Rights
from memwarden.policies.text import (
    cases_text,
    check_text,
    diff_text,
    explain_text,
    replay_text,
    who_can_text,
)

__all__ = [
    "CLOSED_PREFIX",
    "MEMORY",
    "OPTED_OUT",
    "POLICY_SCHEMA",
    "STARTER_POLICY",
    "Choices",
    "Decision",
    "Policy",
    "Recorded",
    "Rights",
    "Veto",
    "can_manage",
    "cases_text",
    "check",
    "check_known",
    "check_text",
    "diff",
    "diff_text",
    "explain",
    "explain_text",
    "matrix",
    "opted_out",
    "outline",
    "replay",
    "replay_text",
    "retention_rules",
    "rules_by_purpose",
    "run_cases",
    "suggest",
    "who_can",
    "who_can_text",
    "who_may_see",
]
