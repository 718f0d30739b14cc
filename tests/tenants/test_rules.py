"""Rules that name tenants."""

import json

import pytest

from memwarden import policies
from memwarden.errors import Denied, Invalid
from memwarden.policies import STARTER_POLICY, Policy
from tests.tenants.support import Tenant

RULE = "  - {id: acme-is-frozen, effect: deny, tenants: [acme], operations: [write]}\n"
POLICY = STARTER_POLICY.replace("\nrules:\n", f"\nrules:\n{RULE}")


def test_a_rule_holds_in_its_tenants_alone_and_is_explained_there(site, cli):
    site.admin.apply_policy(POLICY)
    site.key("agent", name="bot", tenant="acme")
    acme = Tenant(site, "acme")
    with pytest.raises(Denied, match="acme-is-frozen"):
        acme.trusted.remember("hello", subjects=[])
    site.trusted.remember("hello", subjects=[])
    globex = Tenant(site, "globex")
    globex.trusted.remember("hello", subjects=[])
    with pytest.raises(Denied):
        globex.admin.remember("hello", subjects=[])
    for entry in globex.officer.read_audit(operation="write")["entries"]:
        explained = globex.officer.call("GET /v1/audit/{index}/explain", index=entry["index"])
        assert "acme" not in json.dumps(explained)

    def explain(*flags):
        code, output, error = cli("policy", "explain", "--json", "--data", site.folder, *flags)
        assert code == 0, error
        return json.loads(output)

    write = ("--operation", "write", "--scope", "private", "--classification", "internal")
    write += ("--kind", "episodic", "--source", "user")
    assert explain(*write, "--role", "agent")["allowed"]
    for who in (("--role", "agent"), ("--agent", "bot")):
        [outcome] = explain(*write, *who, "--tenant", "acme")["outcomes"]
        assert outcome["rule"] == "acme-is-frozen"
    [refusal] = acme.officer.read_audit(allowed=False)["entries"]
    assert explain("--entry", refusal["index"], "--tenant", "acme")["decided_by"] == "policy"


def test_a_diff_names_the_tenant_in_which_a_right_changes():
    text = policies.diff_text(policies.diff(Policy.parse(STARTER_POLICY), Policy.parse(POLICY)))
    assert "in tenant acme" in text


@pytest.mark.parametrize("tenants", ["[]", "['acme, globex']", "['*']"])
def test_what_is_no_list_of_tenants_is_refused(tenants):
    with pytest.raises(Invalid, match="tenant"):
        Policy.parse(POLICY.replace("[acme]", tenants))
