"""Every route and every job, with two tenants that use the same names for everything.

A tenant does the same things twice: alone, and beside a neighbour that has just done them too. Its
answers and errors must be the same, and the neighbour's rows must not change. Routes and jobs come
from the registry, so a new one is walked without being listed here.
"""

import re
from contextlib import closing, suppress

import orjson
import pytest

from memwarden.database import MEMORY, VAULT
from memwarden.errors import Denied, MemwardenError
from memwarden.gateway.core.registry import jobs, proxy_steps
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.pipeline import actions
from tests.client import walk
from tests.support.gateway import Site
from tests.support.requests import smallest_request
from tests.tenants.support import Tenant, run_every_job

ROLES = ("trusted", "compliance", "admin")
NEIGHBOURS_WORD = "zanzibar"
# Random ids, secrets, hashes and signatures.
RANDOM = re.compile(r"mwt?1?_[\w-]+|[0-9a-f]{16,}|[A-Za-z0-9+/_-]{40,}=*|\b[0-9a-f]{8}\b")
# All tenants share one Merkle tree, so an entry's place in it, and the proof of that, do differ.
OF_THE_TREE = {"index", "log", "checkpoint", "proof", "size", "new_size", "next_cursor"}
INDEX_IN_LEAF = re.compile(r'"index":\d+')
SHARED_TABLES = {
    *("audit_bundles", "audit_bundle_leaves", "audit_postings", "audit_callers", "audit_archived"),
    *("audit_entries", "audit_waiting", "audit_by_memory", "audit_by_subject"),
    *("audit_head", "audit_checkpoints", "last_shipment", "policies", "tenants"),
    *("outbox", "job_failures", "retirements", "root_epochs", "unserved_languages"),
}


class Recording(EmbeddedClient):
    def __init__(self, tenant, roles, transcript):
        super().__init__(tenant.pipeline, tenant.caller(*roles, name="-".join(roles)))
        self.transcript = transcript

    def _send(self, call):
        try:
            answer = super()._send(call._replace(read=lambda answer: answer))
        except MemwardenError as error:
            self.transcript.append((call.route, f"{error.status} {error}"))
            raise
        self.transcript.append((call.route, answer))
        return call.read(answer)


def comparable(answer):
    """Lists are sorted, because some are in the order of random handles."""
    if isinstance(answer, dict):
        kept = [pair for pair in answer.items() if pair[0] not in OF_THE_TREE]
        return sorted((comparable(list(pair)) for pair in kept), key=str)
    if isinstance(answer, list | tuple):
        return sorted(map(comparable, answer), key=str)
    if isinstance(answer, str):
        return RANDOM.sub("*", INDEX_IN_LEAF.sub("", answer))
    return answer


def use_everything(tenant, word):
    """Returns each call's route and its answer or error, and the ids that the tenant now has."""
    transcript = []
    trusted, officer, admin = (Recording(tenant, [role], transcript) for role in ROLES)
    everyone = Recording(tenant, ROLES, transcript)
    walk.memories(trusted)
    walk.upkeep(trusted, officer, admin)
    walk.one_person(trusted, officer)
    walk.requests(officer)

    # What stays behind for the other tenant to stumble over.
    shared = {"scope": "organization", "key": "plan", "idempotency_key": "once"}
    memory = trusted.remember(f"John Smith likes {word}", subjects=["u1"], **shared)
    trusted.remember(f"The desk likes {word}", subjects=[], scope="team", team="desk")
    trusted.remember(f"John Smith recommended {word}", subjects=["u5"], session="chat")
    trusted.remember(word, subjects=["t0"], kind="working", session="chat", task="t1")
    officer.register_identifiers("u1", ["John Smith"])
    ids = [
        memory.id,
        officer.place_hold("t1", word)["id"],
        officer.place_restriction("t2")["id"],
        officer.add_request("access", subject="u1", reference="DSR-2")["id"],
        officer.erase("u404")["id"],
        admin.create_key("bot", roles=["agent"])["id"],
    ]
    admin.call("POST /v1/housekeeping", enabled=True)

    spare = everyone.remember("A note", subjects=["u3"])
    own_entry = tenant.officer.read_audit(limit=1)["entries"][0]
    for route in sorted(actions().keys() - {route for route, _ in transcript}):
        if not actions()[route].installation:
            fields = smallest_request(route, spare.id)
            if "index" in fields:
                fields["index"] = own_entry["index"]
            with suppress(MemwardenError):
                everyone.call(route, **fields)
    return transcript, ids


def after_the_jobs(site, tenant):
    run_every_job(site)
    transcript = []
    everyone = Recording(tenant, ROLES, transcript)
    everyone.call("POST /v1/memories/export")
    entries = everyone.call("GET /v1/audit", limit=1000)["entries"]
    transcript[-1:] = [("GET /v1/audit", entry) for entry in entries]  # so that a failure names one
    everyone.call("GET /v1/audit/activity")
    return transcript


def of_the_tree(route, answer):
    """This prints the places of entries in the shared tree."""
    return route == "GET /v1/audit/export" and not str(answer).startswith("403")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def back_end(request):
    return request.param


def new_site(request, back_end):
    settings = {}
    if back_end == "postgresql":
        postgres = request.getfixturevalue("postgres")
        settings = {"database_url": postgres.new_database(), "vault_url": postgres.new_database()}
    folder = request.getfixturevalue("tmp_path_factory").mktemp("walk")
    return closing(Site(folder / "data", **settings))


@pytest.fixture(scope="module")
def alone(request, back_end):
    with new_site(request, back_end) as site:
        acme = Tenant(site, "acme")
        transcript, _ = use_everything(acme, "tea")
        return transcript + after_the_jobs(site, acme)


@pytest.fixture(scope="module")
def beside(request, back_end):
    with new_site(request, back_end) as site:
        site.neighbour = Tenant(site, "default" if back_end == "sqlite" else "globex")
        _, site.neighbours_ids = use_everything(site.neighbour, NEIGHBOURS_WORD)
        site.acme = Tenant(site, "acme")
        site.rows_before = site.neighbour.rows()
        site.transcript, site.acmes_ids = use_everything(site.acme, "tea")
        for job in jobs():
            if not job.installation:
                job.run(site.acme.services)
        site.rows_after = site.neighbour.rows()
        site.transcript += after_the_jobs(site, site.acme)
        yield site


def test_every_route_was_walked(alone):
    of_tenants = {route for route, action in actions().items() if not action.installation}
    assert {route for route, _ in alone} == of_tenants


def test_no_answer_error_or_count_depends_on_the_neighbour(alone, beside):
    assert NEIGHBOURS_WORD.encode() not in orjson.dumps(beside.transcript)
    for (route, expected), (same_route, answer) in zip(alone, beside.transcript, strict=True):
        assert route == same_route
        if not of_the_tree(route, answer):
            assert comparable(answer) == comparable(expected), route


def test_no_route_or_job_changes_a_row_of_the_neighbour(beside):
    filled = {name for name, rows in beside.rows_before.items() if rows}
    assert filled >= {"records", "holds", "requests", "erasures", "api_keys", "blind_index"}
    changed = [name for name, rows in beside.rows_after.items() if rows != beside.rows_before[name]]
    assert changed == []


@pytest.mark.parametrize("asker", ["acme", "neighbour"])
def test_the_others_things_are_absent_and_never_forbidden(beside, asker):
    others_ids = beside.neighbours_ids if asker == "acme" else beside.acmes_ids
    everyone = getattr(beside, asker).client(*ROLES)

    def outcome(route, some_id):
        try:
            return comparable(everyone.call(route, **smallest_request(route, some_id)))
        except MemwardenError as error:
            return error.status, comparable(str(error))

    for route in actions():
        if "{id}" in route:
            expected = outcome(route, "0" * 32)
            for other in others_ids:
                assert outcome(route, other) == expected, route


def test_a_tenant_has_the_proofs_of_its_own_entries_and_no_others(beside):
    own = beside.acme.officer.read_audit(limit=1)["entries"][0]
    other = beside.neighbour.officer.read_audit(limit=1)["entries"][0]
    for route in ("GET /v1/audit/inclusion", "GET /v1/audit/{index}/explain"):
        assert beside.acme.officer.call(route, index=own["index"])["index"] == own["index"]
        with pytest.raises(MemwardenError) as refusal:
            beside.acme.officer.call(route, index=other["index"])
        assert refusal.value.status == 404
    assert beside.acme.officer.read_audit(index=other["index"])["entries"] == []
    assert other["id"] not in beside.acme.officer.call("GET /v1/audit/export", format="csv")
    assert beside.officer.call("POST /v1/audit/verify", indexes=True)["ok"]


def test_what_concerns_everyone_is_refused_to_a_tenant(beside):
    everyone = beside.acme.client(*ROLES)
    refused = [route for route, action in actions().items() if action.installation]
    assert {"POST /v1/policy", "POST /v1/vault/rotate", "POST /v1/tenants/erase"} <= set(refused)
    for route in (*refused, "GET /v1/audit/export"):
        with pytest.raises(Denied, match="tenant `default`"):
            everyone.call(route, **smallest_request(route, "0" * 32))
    assert not any(step.installation for step in proxy_steps().values())


def test_every_table_is_a_tenants_own_unless_it_is_listed_here():
    actions()
    tables = [*MEMORY.tables.values(), *VAULT.tables.values()]
    shared = {table.name for table in tables if not table.info.get("per_tenant")}
    assert shared == SHARED_TABLES, "declare a new table with `tenant_table`"
    for table in tables:
        if table.name not in shared:
            assert table.primary_key.columns.keys()[0] == "tenant"
