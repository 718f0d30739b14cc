"""A sweep that processes share, and an export that does not read the whole store."""

from contextlib import closing

import pytest

from memwarden.errors import Unavailable
from memwarden.gateway.actions.compliance import (
    erasure_state,
    erasure_sweep,
    erasure_worker,
    exports,
    sweep_sharing,
)
from memwarden.gateway.core.tables import sweep_ranges
from memwarden.stores import reading
from tests.compliance import helpers as h
from tests.support.gateway import Site


@pytest.fixture(params=["sqlite", "postgresql"])
def replicas(request, tmp_path):
    settings = {}
    if request.param == "postgresql":
        server = request.getfixturevalue("postgres")
        settings = {"database_url": server.new_database(), "vault_url": server.new_database()}
    with closing(Site(tmp_path, **settings)) as first, closing(Site(tmp_path, **settings)) as other:
        yield first, other


def test_a_helper_searches_part_and_a_dead_helper_loses_nothing(replicas, monkeypatch):
    site, helper = replicas
    monkeypatch.setattr(reading, "PAGE", 2)
    ids = [h.write_undetected(site, monkeypatch, f"Saw {h.HANDLE}", "bob") for _ in range(11)]
    begun = h.erase(site, None, h.HANDLE, wait=0)
    database = site.services.database
    erasure_worker.drive(
        site.services, lambda: erasure_state.load(database, begun["id"]).step == "sweep"
    )

    searched = []
    search_records = erasure_sweep.search_records

    def search_or_die(access, jobs, rows):
        if len(searched) == 4 and deaths:
            raise deaths.pop()
        searched.extend(row.id for row in rows)
        return search_records(access, jobs, rows)

    deaths = [Unavailable("killed")]
    monkeypatch.setattr(erasure_sweep, "search_records", search_or_die)
    with pytest.raises(Unavailable):
        sweep_sharing.help_to_sweep(helper.services, 500)
    with database.exclusive("erasures"):  # as while the first drives
        erasure_worker.finish_erasures(helper.services)
    assert searched == [*ids[9:], *ids[7:9], *ids[3:5]]

    erasure_worker.finish_erasures(site.services)
    assert sorted(searched) == ids
    assert h.counts(h.receipt(site, begun)) == {"missed_mentions": 11}
    assert h.HANDLE not in h.all_that_opens(site)
    assert sweep_ranges.lowest_id(database, begun["id"]) is None


def test_an_export_from_a_large_store_asks_the_index_and_says_so(site, monkeypatch):
    h.write(site, "Likes tea", "u1")
    detected = h.write(site, f"Write to {h.EMAIL}", "bob")
    missed = h.write_undetected(site, monkeypatch, f"Ask {h.EMAIL}", "bob")

    def export(**fields):
        found = site.officer.export("u1", identifiers=[h.EMAIL], **fields)
        is_noted = any("full search" in notice for notice in found["notices"])
        return [mention["id"] for mention in found["mentions"]], is_noted

    assert export() == ([detected, missed], False)
    monkeypatch.setattr(exports, "SMALL_STORE", 2)
    assert export(full_search=True) == ([detected, missed], False)
    monkeypatch.setattr(reading, "page", None)
    assert export() == ([detected], True)
    page = site.officer.call("POST /v1/exports", subject="u1", identifiers=[h.EMAIL], format="html")
    assert "in an index" in str(page)
