"""The wall in Redis, pgvector and Qdrant, and through a move to PostgreSQL."""

import json
from contextlib import closing

import pytest

from tests.backends import stack
from tests.backends.test_vector_index import TOPICS, indexed
from tests.support.gateway import Site
from tests.tenants.support import Tenant, run_every_job, texts

NAMES = ("default", "acme", "globex")


@pytest.mark.parametrize("index", ["pgvector", "qdrant"])
def test_each_tenant_has_its_own_part_of_a_vector_index(request, tmp_path, cli, monkeypatch, index):
    settings = {"vector_index_threshold": 10, "vector_index": index}
    if index == "pgvector":
        postgres = request.getfixturevalue("postgres")
        settings["pgvector_url"] = postgres.new_vector_database()
        settings |= {"database_url": postgres.new_database(), "vault_url": postgres.new_database()}
    else:
        settings["qdrant_url"] = (tmp_path / "qdrant").as_uri()
    ids = {}
    with closing(Site(tmp_path / "data", **settings)) as site:
        tenants = {name: Tenant(site, name) for name in (*NAMES, "initech")}
        for name, tenant in tenants.items():
            rows = [{"text": f"enjoys {topic}", "subjects": ["1001"]} for topic in TOPICS]
            ids[name] = sorted(stack.ids(tenant.trusted.remember_batch(rows)))
            tenant.trusted.recall("tea", subject="1001")
        run_every_job(site)
        assert len(indexed(site)) == 40
        for name, tenant in tenants.items():
            found = tenant.trusted.recall("tea", subject="1001", limit=50, min_relevance=-1.0)
            assert sorted(stack.ids(found)) == ids[name]

        assert tenants["initech"].officer.erase("1001")["status"] == "erased"
        site.admin.call("POST /v1/tenants/erase", tenant="globex")
        site.admin.call("POST /v1/index/rebuild")
        assert indexed(site) == sorted(ids["default"] + ids["acme"])

    for name, value in settings.items():
        monkeypatch.setenv(f"MEMWARDEN_{name.upper()}", str(value))

    def partitions(*flags):
        output = cli("index", "status", "--json", "--data", site.folder, *flags)[1]
        return json.loads(output)["partitions"]

    assert (partitions(), partitions("--tenant", "acme")) == (3, 1)  # one is empty by now
    assert cli("index", "drop", "--yes", "--data", site.folder)[0] == 0
    with closing(Site(tmp_path / "data", **settings)) as site:
        assert indexed(site) == []


def test_each_tenant_has_its_own_bodies_in_redis(tmp_path):
    with (
        stack.valkey(tmp_path) as valkey,
        closing(Site(tmp_path / "data", redis_url=valkey.url)) as site,
    ):
        tenants = {name: Tenant(site, name) for name in NAMES}
        for name, tenant in tenants.items():
            for subjects in (["1001"], []):
                tenant.trusted.remember(f"of {name}", subjects=subjects, kind="working", key="k")
        bodies = valkey.client.keys("*{*")
        assert len(bodies) == 6
        assert not [key for key in valkey.client.keys("*") if b"acme" in key]

        tenants["acme"].officer.erase("1001")
        run_every_job(site)
        assert len(set(bodies) & set(valkey.client.keys())) == 5
        receipt = site.admin.call("POST /v1/tenants/erase", tenant="acme")
        assert any("Redis" in sentence for sentence in receipt["not_done"])
        for name in ("default", "globex"):
            assert texts(tenants[name].trusted) == [f"of {name}"] * 2


def test_tenants_move_to_postgresql(site, cli, postgres):
    for name in NAMES:
        Tenant(site, name).trusted.remember(f"write to {name}@example.org", subjects=["1001"])
    receipt = site.admin.call("POST /v1/tenants/erase", tenant="globex")
    site.close()
    urls = {name: postgres.new_database() for name in ("database_url", "vault_url")}
    flags = ("--database-url", urls["database_url"], "--vault-url", urls["vault_url"])
    code, _, error = cli("move", "--yes", "--data", site.folder, *flags)
    assert code == 0, error
    site.settings = urls
    site.open()
    for name in ("default", "acme"):
        assert texts(Tenant(site, name).trusted) == [f"write to {name}@example.org"]
    assert site.admin.call("POST /v1/tenants/erase", tenant="globex") == receipt
    assert site.officer.call("POST /v1/audit/verify", indexes=True)["ok"]
