import socket
import subprocess
from datetime import UTC, datetime

import httpx
import pytest

from memwarden.errors import Invalid, Unavailable
from memwarden.model import Cell, Principal
from memwarden.policies import STARTER_POLICY, Policy, Veto
from tests.support.servers import ROOT, free_port, program, running

REGO = ROOT / "examples" / "policies" / "veto.rego"
MONDAY = datetime(2026, 3, 2, 10, tzinfo=UTC)
STARTER = Policy.parse(STARTER_POLICY)
AGENT = Principal("bot", frozenset(["agent"]))
ODD = """package odd
text := "true"
always := true
of_acme if input.principal.tenant == "acme"
conflict := true if input.operation
conflict := false if input.operation
"""


@pytest.fixture(scope="module")
def url():
    port = free_port()
    with running(
        [
            program("opa"),
            "run",
            "--server",
            "--skip-version-check",
            "-a",
            f"127.0.0.1:{port}",
            REGO,
        ],
        port,
    ):
        httpx.put(f"http://127.0.0.1:{port}/v1/policies/odd", content=ODD).raise_for_status()
        yield f"http://127.0.0.1:{port}"


def narrow(veto, principal=AGENT, operation="search", at=MONDAY):
    return veto.narrow(STARTER.rights(principal, operation, at), principal, operation, at)


def test_the_example_passes_its_rego_tests():
    result = subprocess.run(
        [program("opa"), "test", REGO, REGO.with_name("veto_test.rego")], capture_output=True
    )
    assert result.returncode == 0, result.stdout


def test_the_veto_is_part_of_the_search_filter(url):
    veto, contractor = (
        Veto(url, timeout=10),
        Principal('x" }', AGENT.roles, frozenset(["contractors"])),
    )
    veto.ping()
    rights = narrow(veto, contractor)
    assert (
        rights.cells
        == {cell for cell in narrow(veto).cells if cell.classification != "confidential"}
        != set()
    )
    assert rights.decide(Cell("team", "confidential", "episodic", "user")).rule == "opa"
    assert narrow(veto, contractor) is rights


def test_an_operation_that_is_not_on_memories(url):
    veto, officer = Veto(url, timeout=10), Principal("o", frozenset(["compliance"]))
    assert narrow(veto, officer, "export").decide().allowed
    sunday = narrow(veto, officer, "export", MONDAY.replace(day=1)).decide()
    assert (sunday.allowed, sunday.rule) == (False, "opa")


def test_a_rule_can_tell_tenants_apart(url):
    veto = Veto(url, path="odd/of_acme", timeout=5)
    for tenant, allowed in (("acme", True), ("globex", False), ("default", False)):
        principal = Principal("helper", frozenset({"agent"}), tenant=tenant)
        assert narrow(veto, principal).any.allowed == allowed


def test_opa_cannot_widen(url):
    assert narrow(Veto(url, path="odd/always", timeout=10)) is STARTER.rights(
        AGENT, "search", MONDAY
    )


@pytest.mark.parametrize("path", ["absent/allow", "odd/undefined", "odd/text"])
def test_only_true_allows(url, path):
    rights = narrow(Veto(url, path=path, timeout=10))
    assert (rights.cells, rights.any.allowed, rights.any.rule) == (frozenset(), False, "opa")


def test_failing_slow_and_down_are_unavailable(url):
    with pytest.raises(Unavailable, match="HTTP 500"):
        narrow(Veto(url, path="odd/conflict", timeout=10))
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        veto = Veto(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
        with pytest.raises(Unavailable):
            veto.ping()
        silent.listen()
        with pytest.raises(Unavailable):
            narrow(veto)


def test_bad_settings(url):
    for address, path in [
        (url + "/v1/data", "a/b"),
        (url.removeprefix("http://"), "a/b"),
        (url, "a; true"),
    ]:
        with pytest.raises(Invalid):
            Veto(address, path=path)
